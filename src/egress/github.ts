import { type Header, headerValue, transformOf } from "./headers.ts";
import type { Policy } from "./policy.ts";

const GIT_PATH = /\/(info\/refs|git-upload-pack|git-receive-pack)$|\/info\/lfs\//;

/** GitHub's API takes a token as Bearer, but its git service only as a Basic password. */
export function forGitHub([name, value]: Header, host: string, path: string): Header {
  const token = /^(?:bearer|token) +(\S+)$/i.exec(value)?.[1];
  if (!token || host !== "github.com" || name.toLowerCase() !== "authorization" || !GIT_PATH.test(path)) {
    return [name, value];
  }
  return [name, `Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`];
}

/** `gh` sends nothing until it has a token. The proxy replaces the header that it makes from this one. */
export function gitHubVariables(policy: Policy): Record<string, string> {
  const rules = policy.matching("api.github.com");
  const signedIn = rules.some((rule) => rule.credential || headerValue(transformOf(rule), "authorization"));
  return signedIn ? { GH_TOKEN: "placeholder-replaced-by-berth" } : {};
}
