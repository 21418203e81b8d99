import type { NetworkRule } from "../protocol/environment.ts";
import { BerthError } from "../protocol/errors.ts";
import { BlockedError } from "./errors.ts";
import { forGitHub } from "./github.ts";
import { type Header, isPublicHeader, overriding, transformOf } from "./headers.ts";
import type { ReadSecret, Secret } from "./secrets.ts";

/** A user name this long is taken for a token, as in `TOKEN:x-oauth-basic`. */
const MIN_TOKEN_AS_USER = 16;

/** Returns the headers that a rule adds, and the secrets in them. `transform` overrides the credential. */
export async function headersOfRule(rule: NetworkRule, host: string, path: string, readSecret: ReadSecret) {
  const stored: Header[] = [];
  const secrets: string[] = [];
  if (rule.credential) {
    const secret = await readFor(host, rule.credential, readSecret);
    if (secret.kind !== "header") {
      const fix = "Name it in the environment's env, or give the rule a bearer_token or oauth2 credential.";
      throw new BlockedError(host, `credential ${rule.credential} is an environment variable`, fix);
    }
    stored.push([secret.name, secret.prefix ? `${secret.prefix} ${secret.token}` : secret.token]);
    secrets.push(secret.token);
  }
  const headers = overriding(stored, transformOf(rule)).map((header) => forGitHub(header, host, path));
  return { headers, secrets: [...secrets, ...headers.flatMap(secretsIn)] };
}

export async function readFor(host: string, id: string, readSecret: ReadSecret): Promise<Secret> {
  try {
    return await readSecret(id);
  } catch (error) {
    const fix = error instanceof BerthError ? error.message : "The server failed to read it.";
    throw new BlockedError(host, `credential ${id} is not available`, fix);
  }
}

/** A server could echo part of a header alone: a bare token, a Basic password or a cookie's value. */
function secretsIn([name, padded]: Header): string[] {
  if (isPublicHeader(name)) return [];
  const value = padded.trim();
  if (/^cookie$/i.test(name)) return value.split(/; */).map((cookie) => cookie.slice(cookie.indexOf("=") + 1));
  const [, scheme, token] = /^([\w-]+) +(\S+)$/.exec(value) ?? [];
  if (!scheme || !token) return [value];
  // A token that is too short to be masked alone is still masked behind its scheme.
  if (!/^basic$/i.test(scheme)) return token.length < MIN_TOKEN_AS_USER ? [value, token] : [token];
  const [user = "", ...rest] = Buffer.from(token, "base64").toString().split(":");
  const password = rest.join(":");
  return [token, user.length >= MIN_TOKEN_AS_USER ? user : "", password === "x-oauth-basic" ? "" : password];
}
