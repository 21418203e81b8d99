import { type Dispatcher, EnvHttpProxyAgent, fetch, type RequestInit } from "undici";
import { ModelError } from "./model.ts";

const dispatchers = new Map<string, Dispatcher>();

/** A `fetch` that obeys the proxy variables, and waits out `silenceMs` where Node's gives up after five minutes. */
export function providerFetch(
  url: string,
  variables: Record<string, string | undefined>,
  silenceMs: number,
): typeof globalThis.fetch {
  const isLocal = ["localhost", "127.0.0.1", "[::1]"].includes(new URL(url).hostname);
  const read = (name: string): string => (isLocal ? "" : variables[name.toLowerCase()] || variables[name] || "");
  // Empty strings, because undici reads the process's own variables in place of undefined.
  const options = {
    httpProxy: proxyUrl("HTTP_PROXY", read("HTTP_PROXY")),
    httpsProxy: proxyUrl("HTTPS_PROXY", read("HTTPS_PROXY")),
    noProxy: read("NO_PROXY"),
    headersTimeout: silenceMs,
    bodyTimeout: silenceMs,
  };
  const key = JSON.stringify(options);
  const dispatcher = dispatchers.get(key) ?? new EnvHttpProxyAgent(options);
  dispatchers.set(key, dispatcher);
  // Following a redirect would hand the key's header to another host.
  const send = (input: string, init: RequestInit): unknown => fetch(input, { ...init, dispatcher, redirect: "manual" });
  return send as typeof globalThis.fetch;
}

function proxyUrl(variable: string, value: string): string {
  const url = value === "" || value.includes("://") ? value : `http://${value}`;
  if (url === "" || URL.canParse(url)) return url;
  throw new ModelError("failed_precondition", `${variable} is not a URL. Write it as http://HOST:PORT, or unset it.`);
}
