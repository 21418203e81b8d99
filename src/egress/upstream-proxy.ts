import { once } from "node:events";
import { request } from "node:http";
import { isIP, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import ipaddr from "ipaddr.js";
import { BerthError } from "../protocol/errors.ts";
import type { Header } from "./headers.ts";
import { bracketed, parseHostPort, type Target, targetOfUrl } from "./target.ts";

/** These are the values of HTTP_PROXY, HTTPS_PROXY and NO_PROXY. */
export interface UpstreamProxySettings {
  http?: string;
  https?: string;
  bypass?: string;
}

export interface UpstreamProxy extends Target {
  headers: Header[];
}

/** A bad URL fails only the requests that need it, since these variables are often set for other programs. */
export function proxyFor(
  target: Target,
  { http, https, bypass = "" }: UpstreamProxySettings,
): UpstreamProxy | undefined {
  const text = target.tls ? https : http;
  if (!text || bypass.split(/[\s,]+/).some((entry) => bypasses(entry, target))) return undefined;
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  const proxy = url && targetOfUrl(url);
  if (!proxy) {
    const fix = `${target.tls ? "HTTPS_PROXY" : "HTTP_PROXY"} must be an http:// or https:// URL.`;
    throw new BerthError("failed_precondition", `Could not reach ${target.host}: the server's ${fix}`);
  }
  const login = Buffer.from(`${percentDecode(url.username)}:${percentDecode(url.password)}`).toString("base64");
  const headers: Header[] = url.username || url.password ? [["Proxy-Authorization", `Basic ${login}`]] : [];
  return { ...proxy, headers };
}

/** Turns a connection to the proxy into one to the target. */
export async function connectThrough(socket: Socket, proxy: UpstreamProxy, target: Target, signal: AbortSignal) {
  const path = `${bracketed(target.host)}:${target.port}`;
  const headers = { Host: path, ...Object.fromEntries(proxy.headers) };
  const connecting = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  connecting.on("error", () => {});
  const [response, , head] = await once(connecting, "connect", { signal });
  if (response.statusCode !== 200) throw new Error(`the upstream proxy answered ${response.statusCode}`);
  socket.unshift(head);
}

/** Reads NO_PROXY as curl does: `*`, a name with all below it, an address or a range. A port narrows an entry. */
function bypasses(entry: string, { host, port }: Target): boolean {
  if (entry === "*") return true;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return isIP(host) !== 0 && ipaddr.parse(host).kind() === range[0].kind() && ipaddr.parse(host).match(range);
  }
  const listed = parseHostPort(entry.replace(/^\*?\./, ""));
  return listed !== undefined && (listed.port ?? port) === port && `.${host}`.endsWith(`.${listed.host}`);
}
