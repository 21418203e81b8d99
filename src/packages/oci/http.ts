import type { Dispatcher } from "undici";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import { readBody } from "../../protocol/fetch.ts";
import { tryParseJson } from "../../protocol/json.ts";
import { isLoopback } from "./reference.ts";

export const MAX_REDIRECTS = 10;
export const SILENCE_MS = 60_000;
export const REQUEST_MS = 20 * 60_000;

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
  /** Sent to the origin of `home` alone. */
  authorization?: string;
}

let dispatchers: { direct: Dispatcher; proxied?: Dispatcher } | undefined;

/** For the user's own commands: it obeys HTTPS_PROXY and NO_PROXY, and has no address guard. */
export const userFetch: Fetch = async (url, init) => {
  const { Agent, EnvHttpProxyAgent, fetch } = (await import("undici")).default;
  const limits = { headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS };
  dispatchers ??= { direct: new Agent(limits) };
  const isDirect = isLoopback(new URL(url));
  if (!isDirect) dispatchers.proxied ??= new EnvHttpProxyAgent(limits);
  const dispatcher = isDirect ? dispatchers.direct : dispatchers.proxied;
  return (await fetch(url, { ...(init as object), dispatcher })) as unknown as Response;
};

/** `home` is the server that the user named. It can send a request on to plain HTTP only if both are on loopback. */
export function checkTransport(url: URL, home: URL): void {
  const isSafe = url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url) && isLoopback(home));
  if (isSafe && !url.username && !url.password) return;
  const message = `Refused ${url.protocol}//${url.host} for ${home.host}: away from loopback, a URL must be https:// and hold no login.`;
  throw new BerthError("failed_precondition", message);
}

/** Follows redirects itself, to check each one. `at` is the URL that answered. */
export async function send(
  fetch: Fetch,
  home: URL,
  url: URL,
  { method = "GET", headers, body, authorization }: HttpRequest = {},
): Promise<{ response: Response; at: URL }> {
  const signal = AbortSignal.timeout(REQUEST_MS);
  for (let at = url, hops = 0; hops <= MAX_REDIRECTS; hops++) {
    checkTransport(at, home);
    const own = { ...headers, ...(authorization && at.origin === home.origin && { authorization }) };
    const init = { method, headers: own, body, redirect: "manual", signal } as RequestInit;
    const response = await fetch(at, init).catch((error: unknown) => Promise.reject(unreachable(at.host, error)));
    const location = [301, 302, 303, 307, 308].includes(response.status) && response.headers.get("location");
    const next = location && URL.parse(location, at.href);
    // A body may hold a login, so it is never sent on to another origin.
    if (!next || (body !== undefined && next.origin !== at.origin)) return { response, at };
    await response.body?.cancel();
    at = next;
  }
  throw unreachable(home.host, `it redirected over ${MAX_REDIRECTS} times`);
}

/** Undefined if the body is longer than `maxBytes`. No more than that is read, whatever the headers claim. */
export async function readBytes(response: Response, maxBytes: number, host: string): Promise<Buffer | undefined> {
  const { bytes, cut } = await readBody(response, maxBytes).catch((error) => Promise.reject(unreachable(host, error)));
  return cut ? undefined : bytes;
}

/** Undefined if it is not JSON. */
export function jsonOf(bytes: Uint8Array | undefined): unknown {
  return tryParseJson(new TextDecoder().decode(bytes));
}

function unreachable(host: string, cause: unknown): BerthError {
  if (cause instanceof BerthError) return cause;
  const inner = cause instanceof Error && cause.cause ? cause.cause : cause;
  const reason = (messageOf(inner) || String((inner as { code?: string }).code)).trim();
  const fix = /certificate/i.test(reason)
    ? "To trust a private authority, set NODE_EXTRA_CA_CERTS."
    : "Check the address, the network and HTTPS_PROXY.";
  return new BerthError("service_unavailable", `Could not reach ${host}: ${reason}. ${fix}`, { cause });
}
