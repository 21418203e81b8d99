import * as z from "zod";
import { BerthError } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { Login } from "./docker-login.ts";
import { checkTransport, type HttpRequest, jsonOf, readBytes, send } from "./http.ts";

const MAX_TOKEN_BYTES = 256 * 1024;
const Token = z
  .string()
  .regex(/^[!-~]*$/)
  .optional();
const TokenAnswerSchema = z.object({ token: Token, access_token: Token });

export interface Challenge {
  scheme: string;
  parameters: Map<string, string>;
}

/** The challenges of a WWW-Authenticate header, with schemes and parameter names in lower case. */
export function parseChallenges(header: string): Challenge[] {
  const challenges: Challenge[] = [];
  for (const [, word = "", quoted, bare] of header.matchAll(/([\w-]+)(?: *= *(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?/g)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) challenges.push({ scheme: word.toLowerCase(), parameters: new Map() });
    else challenges.at(-1)?.parameters.set(word.toLowerCase(), value);
  }
  return challenges;
}

/** The Authorization header that answers a 401, or undefined if this login gets none. */
export async function authorize(
  fetch: Fetch,
  registry: URL,
  header: string,
  scope: string,
  login: Login | undefined,
): Promise<string | undefined> {
  const basic =
    login && "username" in login
      ? `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}`
      : undefined;
  const bearer = parseChallenges(header).find(({ scheme }) => scheme === "bearer");
  const realm = URL.parse(bearer?.parameters.get("realm") ?? "");
  if (!bearer || !realm) return basic;
  checkTransport(realm, registry);

  // The scope is the one that the command needs, so a registry cannot ask for a token to anything else.
  const service = bearer.parameters.get("service");
  const fields = { ...(service && { service }), scope };
  let request: HttpRequest = { authorization: basic };
  if (login && "identityToken" in login) {
    const grant = { grant_type: "refresh_token", refresh_token: login.identityToken, client_id: "berth" };
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    request = { method: "POST", headers, body: String(new URLSearchParams({ ...fields, ...grant })) };
  } else {
    for (const [name, value] of Object.entries(fields)) realm.searchParams.set(name, value);
  }

  const { response } = await send(fetch, realm, realm, request);
  const answer = TokenAnswerSchema.safeParse(jsonOf(await readBytes(response, MAX_TOKEN_BYTES, realm.host))).data;
  const token = answer?.token || answer?.access_token;
  if (response.ok && token) return `Bearer ${token}`;
  if ([400, 401, 403].includes(response.status)) return undefined;
  const message = `The token service at ${realm.host} answered ${response.status} and gave no token. Try again.`;
  throw new BerthError("service_unavailable", message);
}
