import { isIPv6 } from "node:net";

/** `host` is normalised, and no later step uses another name, so the host that is checked is the one dialled. */
export interface Target {
  host: string;
  port: number;
  tls: boolean;
}

const MAX_NAME_LENGTH = 253;
const LABELS = /^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;

/** Gives each host one form: lower case, punycode, no trailing dot, dotted-decimal IPv4, IPv6 without brackets. */
export function normalizeHost(text: string): string | undefined {
  const bare = text.replace(/^\[(.*)\]$/, "$1");
  if (isIPv6(bare)) return URL.parse(`http://[${bare}]`)?.hostname.slice(1, -1);
  if (/[\s\p{Cc}/\\?#@:%]/u.test(text)) return undefined;
  const name = URL.parse(`http://${text}`)?.hostname.replace(/\.$/, "");
  return name && name.length <= MAX_NAME_LENGTH && LABELS.test(name) ? name : undefined;
}

/** Reads `host`, `host:port` or `[v6]:port`. */
export function parseHostPort(text: string): { host: string; port?: number } | undefined {
  const [, name = text, digits] = (!isIPv6(text) && /^(.*):(\d{1,5})$/.exec(text)) || [];
  const host = normalizeHost(name);
  if (host === undefined) return undefined;
  if (digits === undefined) return { host };
  const port = Number(digits);
  return port > 0 && port < 65_536 ? { host, port } : undefined;
}

export function defaultPort(tls: boolean): number {
  return tls ? 443 : 80;
}

export function bracketed(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}

export function hostHeaderOf({ host, port, tls }: Target): string {
  return port === defaultPort(tls) ? bracketed(host) : `${bracketed(host)}:${port}`;
}

/** Returns undefined unless the URL is http:// or https://, and has a valid host. */
export function targetOfUrl({ protocol, hostname, port }: URL): Target | undefined {
  const host = /^https?:$/.test(protocol) ? normalizeHost(hostname) : undefined;
  const tls = protocol === "https:";
  return host ? { host, port: port ? Number(port) : defaultPort(tls), tls } : undefined;
}
