import { BerthError } from "../protocol/errors.ts";
import { normalizeHost, parseHostPort } from "./target.ts";

/** Maps a name to the address to dial in its place. With no `port`, the requested port is used. */
export type InternalHosts = Map<string, { host: string; port?: number }>;

export function parseInternalHosts(entries: string[]): InternalHosts {
  const hosts: InternalHosts = new Map();
  for (const entry of entries) {
    const [left = "", right = left, ...rest] = entry.split("=").map((part) => part.trim());
    const [name, place] = [normalizeHost(left), parseHostPort(right)];
    if (name === undefined || place === undefined || rest.length > 0) {
      throw invalid(`${JSON.stringify(entry)} is not valid. Write name=address:port, name=address or name.`);
    }
    const earlier = hosts.get(name);
    if (earlier && (earlier.host !== place.host || earlier.port !== place.port)) {
      throw invalid(`${name} is given two addresses. Keep one.`);
    }
    hosts.set(name, place);
  }
  return hosts;
}

function invalid(problem: string): BerthError {
  return new BerthError("invalid_request", `BERTH_EGRESS_HOSTS: ${problem}`);
}
