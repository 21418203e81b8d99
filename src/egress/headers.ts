import type { NetworkRule } from "../protocol/environment.ts";

/** Headers are kept in a list, so that order, letter case and repeats pass through unchanged. */
export type Header = [name: string, value: string];

/** These describe one connection, so the proxy sets its own on each side. */
export const CONNECTION_HEADERS = [
  "connection",
  "expect",
  "http2-settings",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
];

/** The proxy also sets the host and the framing itself. */
export const RESERVED_HEADERS = [...CONNECTION_HEADERS, "host", "content-length"];

const PUBLIC_HEADER = /^(accept(-.+)?|cache-control|content-type|origin|prefer|referer|user-agent|.+-version)$/i;

/** These headers never hold a secret. Every other one is treated as if it did. */
export function isPublicHeader(name: string): boolean {
  return PUBLIC_HEADER.test(name);
}

export function pairsOf(raw: string[]): Header[] {
  return raw.flatMap((name, index): Header[] => (index % 2 ? [] : [[name, raw[index + 1] ?? ""]]));
}

export function headerValue(headers: Header[], name: string): string | undefined {
  const values = headers.filter(([other]) => other.toLowerCase() === name).map(([, value]) => value);
  return values.length > 0 ? values.join(", ") : undefined;
}

export function without(headers: Header[], names: string[]): Header[] {
  return headers.filter(([name]) => !names.includes(name.toLowerCase()));
}

/** Each of `added` replaces all earlier headers of its name. */
export function overriding(headers: Header[], added: Header[]): Header[] {
  return added.reduce((all, header) => [...without(all, [header[0].toLowerCase()]), header], headers);
}

export function transformOf(rule: NetworkRule): Header[] {
  return [rule.transform ?? []].flat().flatMap((map) => Object.entries(map));
}
