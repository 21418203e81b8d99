import * as z from "zod";
import type { OAuthFields } from "../../protocol/credential.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { type Fetch, readText } from "../../protocol/fetch.ts";
import type { AccessToken } from "../../store/credential-store.ts";

export const TIMEOUT_MS = 20_000;
export const MAX_ANSWER_BYTES = 256 * 1024;
/** For servers that do not say. */
const ASSUMED_LIFE_SECONDS = 300;
const RENEW_EARLY_SECONDS = 60;
const CLIENT_REFUSALS = ["invalid_client", "unauthorized_client", "invalid_request", "HTTP 401"];

const GrantSchema = z.object({
  access_token: z.string().regex(/^[\x20-\x7e]+$/),
  expires_in: z
    .union([z.number(), z.string().min(1).transform(Number)])
    .pipe(z.number().nonnegative())
    .catch(ASSUMED_LIFE_SECONDS),
  refresh_token: z.string().min(1).optional().catch(undefined),
});
/** Only the standard codes are passed on: a server's own words may quote the secret. */
const RefusalSchema = z.object({
  error: z.enum([
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
  ]),
});

export interface Grant {
  access: AccessToken;
  /** Differs from the one that was sent where the server rotates them. */
  refreshToken: string;
}

/** Trades a refresh token for an access token (RFC 6749, section 6). */
export async function refreshGrant(fields: OAuthFields, fetch: Fetch): Promise<Grant> {
  const { client_id, client_secret, refresh_token, scopes, token_url } = fields;
  const form = { grant_type: "refresh_token", refresh_token, ...(scopes?.length && { scope: scopes.join(" ") }) };
  const failure = (cause: string): BerthError =>
    new BerthError("failed_precondition", `${new URL(token_url).host} gave no access token: ${cause}`);

  async function ask(body: Record<string, string>, headers?: Record<string, string>) {
    const response = await fetch(token_url, {
      method: "POST",
      headers: { accept: "application/json", "content-type": "application/x-www-form-urlencoded", ...headers },
      body: String(new URLSearchParams(body)),
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((error) => Promise.reject(failure(messageOf(error))));
    const answer: unknown = await readText(response, MAX_ANSWER_BYTES)
      .then(JSON.parse)
      // The parser's words may quote a secret.
      .catch((error) =>
        response.ok && !(error instanceof SyntaxError)
          ? Promise.reject(failure(`${messageOf(error)} Check token_url.`))
          : undefined,
      );
    const grant = response.ok ? GrantSchema.safeParse(answer).data : undefined;
    return { grant, code: RefusalSchema.safeParse(answer).data?.error ?? `HTTP ${response.status}` };
  }

  let { grant, code } = await ask({ ...form, client_id, client_secret });
  // Most servers take the client's login in the form, but only Basic is required of them (section 2.3.1).
  if (CLIENT_REFUSALS.includes(code)) {
    const login = btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(client_secret)}`);
    ({ grant, code } = await ask(form, { authorization: `Basic ${login}` }));
  }
  if (!grant) throw failure(`${code}. Check token_url, the client's id and secret, and the refresh token.`);
  const life = grant.expires_in - Math.min(RENEW_EARLY_SECONDS, grant.expires_in / 2);
  return {
    access: { token: grant.access_token, expiresAt: Date.now() + life * 1000 },
    refreshToken: grant.refresh_token ?? refresh_token,
  };
}
