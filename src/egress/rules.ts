import { isIP } from "node:net";
import { BerthError } from "../protocol/errors.ts";
import { normalizeHost } from "./target.ts";

/** Returns `*`, `*.name` or a host in its normal form, or undefined if the pattern is not valid. */
export function normalizePattern(pattern: string): string | undefined {
  if (pattern === "*") return pattern;
  if (!pattern.startsWith("*.")) return normalizeHost(pattern);
  const parent = normalizeHost(pattern.slice(2));
  return parent === undefined || isIP(parent) ? undefined : `*.${parent}`;
}

export function checkHostPattern(pattern: string): void {
  if (normalizePattern(pattern) !== undefined) return;
  throw new BerthError("invalid_request", `${JSON.stringify(pattern)} is not a host pattern. ${fixFor(pattern)}`);
}

/** `*.example.com` matches names at any depth below example.com, and not example.com itself. */
export function matchesHost(pattern: string, host: string): boolean {
  const [normalPattern, normalHost] = [normalizePattern(pattern), normalizeHost(host)];
  return normalPattern !== undefined && normalHost !== undefined && patternsFor(normalHost).includes(normalPattern);
}

/** Lists every pattern that matches a normalised host, the most specific first. */
export function patternsFor(host: string): string[] {
  const labels = isIP(host) ? [] : host.split(".").slice(1);
  return [host, ...labels.map((_, index) => `*.${labels.slice(index).join(".")}`), "*"];
}

function fixFor(pattern: string): string {
  if (/^[\d.]+\/\d+$|::\/\d+$/.test(pattern)) return "Address ranges are not supported: list each host.";
  const host = normalizePattern(/^(?:\w+:\/\/)?(?:[^/]*@)?([^/:?#]*)/.exec(pattern.trim())?.[1] ?? "");
  if (host !== undefined) return `Write "${host}", with no scheme, port, path or spaces.`;
  return 'Write one host ("api.example.com"), all hosts below a name ("*.example.com"), or "*".';
}
