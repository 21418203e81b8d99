import { addAbortSignal, type Readable } from "node:stream";
import { BerthError } from "../protocol/errors.ts";
import type { Fetch } from "../protocol/fetch.ts";
import { decompressed } from "./decompress.ts";
import type { EgressFilter } from "./egress-filter.ts";
import { unreachable } from "./errors.ts";
import { type Header, headerValue, isPublicHeader, overriding, without } from "./headers.ts";
import { type Target, targetOfUrl } from "./target.ts";
import type { IncomingResponse } from "./upstream.ts";

export const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const DEFAULT_HEADERS: Header[] = [
  ["Accept", "*/*"],
  ["Accept-Encoding", "gzip, br"],
  ["User-Agent", "Berth"],
];

/** Each redirect goes through the filter as a new request, so that it gets only its own host's secrets. */
export function guardedFetch(filter: EgressFilter): Fetch {
  return async (input, init = {}) => {
    let url = URL.parse(String(input));
    if (!url) throw new BerthError("invalid_request", "That is not a URL. Give one that starts with https://.");
    let target = targetOf(url);
    const signal = init.signal ?? undefined;
    const request = requestOf(url, init);
    let method = request.method.toUpperCase();
    let headers = overriding(DEFAULT_HEADERS, [...request.headers]);
    let body = request.body ? Buffer.from(await request.arrayBuffer()) : undefined;
    for (let hops = 0; ; hops++) {
      const incoming = await filter.send({ target, method, path: url.pathname + url.search, headers, body, signal });
      const location = REDIRECTS.includes(incoming.status) && headerValue(incoming.headers, "location");
      if (!location || init.redirect === "manual") {
        const properties = { url: { value: url.href }, redirected: { value: hops > 0 } };
        return Object.defineProperties(responseOf(incoming, target, method, signal), properties);
      }
      incoming.body.destroy();
      if (init.redirect === "error") throw unreachable(target.host, "it answered with a redirect");
      if (hops === MAX_REDIRECTS) throw unreachable(target.host, `it redirected over ${MAX_REDIRECTS} times`);
      const next = URL.parse(Buffer.from(location, "latin1").toString(), url.href);
      if (!next) throw unreachable(target.host, "it redirected to something that is not a URL");
      if (next.origin !== url.origin) headers = headers.filter(([name]) => isPublicHeader(name));
      if (incoming.status === 303 ? method !== "HEAD" : incoming.status < 303 && method === "POST") {
        [method, body, headers] = ["GET", undefined, without(headers, ["content-type"])];
      }
      [url, target] = [next, targetOf(next)];
    }
  };
}

/** `Request` knows every form that headers and a body can take, but its errors quote header values. */
function requestOf(url: URL, { method, headers, body }: RequestInit): Request {
  try {
    return new Request(url, { method, headers, body, duplex: "half" });
  } catch {
    const fix = "Check its method, and that no header holds a line break or a character outside ASCII.";
    throw new BerthError("invalid_request", `The request to ${url.hostname} is not valid HTTP. ${fix}`);
  }
}

function targetOf(url: URL): Target {
  const target = targetOfUrl(url);
  if (!target) {
    const problem = `Berth fetches only http:// and https:// URLs with a valid host, not ${url.protocol}//${url.host}.`;
    throw new BerthError("invalid_request", problem);
  }
  if (url.username || url.password) {
    throw new BerthError(
      "invalid_request",
      `The URL for ${target.host} holds a login. Send it in a header or a credential.`,
    );
  }
  return target;
}

function responseOf(incoming: IncomingResponse, { host }: Target, method: string, signal?: AbortSignal): Response {
  const { status, statusText, headers, body } = decompressed(incoming) ?? incoming;
  try {
    if (method === "HEAD" || [204, 205, 304].includes(status)) {
      body.resume();
      return new Response(null, { status, statusText, headers });
    }
    return new Response(webStreamOf(signal ? addAbortSignal(signal, body) : body, host, signal), {
      status,
      statusText,
      headers,
    });
  } catch (error) {
    body.destroy();
    throw unreachable(host, error);
  }
}

/** Unlike `Readable.toWeb`, it fails as `fetch` does: with the reason of the signal, or with the name of the host. */
function webStreamOf(body: Readable, host: string, signal?: AbortSignal): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      try {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      } catch (error) {
        controller.error(signal?.aborted ? signal.reason : unreachable(host, error));
      }
    },
    cancel: () => void body.destroy(),
  });
}
