import { isIPv6 } from "node:net";
import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import { BerthError } from "../../protocol/errors.ts";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Refuses an unknown host name, to prevent DNS rebinding. */
export function checkHost(context: Context, listed: string[]): void {
  const { hostname } = new URL(context.req.url);
  const reached = (context.env as Partial<HttpBindings> | undefined)?.incoming?.socket.localAddress ?? "";
  const ours = [...listed, reached.replace(/^::ffff:/, "")].map(hostnameOf);
  if (LOOPBACK.test(hostname) || ours.includes(hostname)) return;
  const message = `The console is not served as ${hostname}. If that name is yours, add it to BERTH_CONSOLE_HOSTS.`;
  throw new BerthError("permission_denied", message);
}

/** Requires a header that names the origin, and all such to match. Over plain HTTP, a GET has only Referer. */
export function checkOrigin({ req }: Context): void {
  const site = req.header("sec-fetch-site");
  const source = req.header("origin") ?? req.header("referer");
  const isOurs = (url: string): boolean => URL.parse(url)?.host === req.header("host")?.toLowerCase();
  if ((site || source) && (!site || site === "same-origin") && (!source || isOurs(source))) return;
  const fix = "Programs send an API key. A proxy in front of Berth must pass the Host header on.";
  throw new BerthError("permission_denied", `Only the console's own pages may use a session. ${fix}`);
}

/** Takes a name or an address, with or without a scheme and a port. */
function hostnameOf(host: string): string | undefined {
  return URL.parse(`http://${isIPv6(host) ? `[${host}]` : host.replace(/^https?:\/\//i, "")}`)?.hostname;
}
