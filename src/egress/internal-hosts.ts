import { BerthError } from "../protocol/errors.ts";
import { normalizeHost, parseHostPort } from "./target.ts";

/** Maps a name to the address to dial in its place. With no `port`, the requested port is used. */
export type InternalHosts = Map<string, { host: string; port?: number }>;

export interface Endpoint {
  host: string;
  port: number;
}

/** SSH, SQL Server, Oracle, MySQL, PostgreSQL, AMQP, Redis, PgBouncer, Cassandra, Kafka, Memcached and MongoDB. */
const SERVICE_PORTS = [22, 1433, 1521, 3306, 5432, 5672, 6379, 6432, 9042, 9092, 11211, 27017];
/** These reach the proxy for every host. */
const WEB_PORTS = [80, 443];

/** The ports that a client may ask an internal host for. One that is declared may stand for a service's usual port. */
export function endpointsOf(hosts: InternalHosts): Endpoint[] {
  return [...hosts].flatMap(([host, { port }]) => {
    if (port && WEB_PORTS.includes(port)) return [];
    const ports = port && SERVICE_PORTS.includes(port) ? [port] : [...SERVICE_PORTS, ...(port ? [port] : [])];
    return ports.map((port) => ({ host, port }));
  });
}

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
