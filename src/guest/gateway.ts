import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { GATEWAY_ADDRESS, LISTENERS, MAX_SOCKETS } from "./messages.ts";

const DNS_PORT = 53;

export type Accept = (socket: Socket, listener: number) => void;
/** Gives a name's address. */
export type Resolve = (name: string) => Promise<string>;
type Listen = () => Promise<unknown>;

// The packet library loads with the first query.
const dns = (): Promise<typeof import("./dns.ts")> => import("./dns.ts");

/** The ports that programs reach the network by. They stay bound between leases, so that no program takes one. */
export class Gateway {
  private unbound: Listen[];

  constructor(accept: Accept, resolve: Resolve) {
    this.unbound = [
      ...LISTENERS.map(({ port }, listener) => tcp(port, (socket) => accept(socket, listener))),
      tcp(DNS_PORT, async (socket) => (await dns()).answerStream(socket, resolve)),
      () => udpDns(resolve),
    ];
  }

  /** A port that a program took first is tried again next time, and the others work without it. */
  async listen(): Promise<void> {
    await Promise.all(this.unbound.splice(0).map((listen) => listen().catch(() => this.unbound.push(listen))));
  }
}

export function tcp(
  port: number,
  accept: (socket: Socket) => void,
  host = GATEWAY_ADDRESS,
  signal?: AbortSignal,
): Listen {
  return () => {
    const options = { allowHalfOpen: true, pauseOnConnect: true, noDelay: true };
    const server = createServer(options, (socket) => accept(socket.on("error", () => {}))).on("error", () => {});
    server.maxConnections = MAX_SOCKETS;
    return once(server.listen({ port, host, signal }), "listening", { signal });
  };
}

async function udpDns(resolve: Resolve): Promise<void> {
  const socket = createSocket("udp4").on("error", () => {});
  socket.on("message", async (query, { port, address }) => {
    const answer = await (await dns()).answerQuery(query, resolve);
    if (answer && port > 0) socket.send(answer, port, address);
  });
  await once(socket.bind(DNS_PORT, GATEWAY_ADDRESS), "listening").catch((error: unknown) => {
    socket.close();
    throw error;
  });
}
