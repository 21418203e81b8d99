import { setMaxListeners } from "node:events";
import { type Accept, tcp } from "./gateway.ts";
import { type Endpoint, GATEWAY_ADDRESS, LISTENERS } from "./messages.ts";

/** A program may remember an address from an earlier lease, so none is ever given to a second host. */
const addresses = new Map<string, string>();

function addressOf(host: string): string {
  const number = addresses.size + 1;
  const address = addresses.get(host) ?? `127.1.${number >> 8}.${number & 255}`;
  addresses.set(host, address);
  return address;
}

/**
 * A database's protocol does not name the host, so each internal host gets an address of its own. Its ports are bound
 * only once it is looked up, since the agent's servers then cannot have them on 0.0.0.0.
 */
export class HostListeners {
  private readonly closed = new AbortController();
  private readonly bound = new Map<string, Promise<unknown>>();

  constructor(
    private readonly endpoints: Endpoint[],
    private readonly accept: Accept,
  ) {
    setMaxListeners(0, this.closed.signal);
  }

  async resolve(name: string): Promise<string> {
    const host = name.toLowerCase();
    if (!this.endpoints.some((endpoint) => endpoint.host === host)) return GATEWAY_ADDRESS;
    if (!this.bound.has(host)) this.bound.set(host, this.bind(host));
    await this.bound.get(host);
    return addressOf(host);
  }

  close(): void {
    this.closed.abort();
  }

  private bind(host: string): Promise<unknown> {
    const listening = [...LISTENERS, ...this.endpoints].map((each, listener) => {
      if ("host" in each && each.host !== host) return undefined;
      return tcp(each.port, (socket) => this.accept(socket, listener), addressOf(host), this.closed.signal)();
    });
    // The other ports work without one that a program took first.
    return Promise.allSettled(listening);
  }
}
