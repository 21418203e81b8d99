import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { PassThrough, type Readable } from "node:stream";
import { installCertificates } from "./certificates.ts";
import { Gateway } from "./gateway.ts";
import { HostListeners } from "./host-listeners.ts";
import {
  type Endpoint,
  encodeSignal,
  GATEWAY_ADDRESS,
  NETWORK_HEADER,
  type Requests,
  readSignals,
} from "./messages.ts";
import { Relay, reset } from "./relay.ts";

let current: Network | undefined;
const gateway = new Gateway(
  (socket, listener) => (current ? current.announce(socket, listener) : reset(socket)),
  async (name) => current?.hosts.resolve(name) ?? GATEWAY_ADDRESS,
);

export async function openNetwork(
  { certificates, endpoints }: Requests["network"],
  control: ServerHttp2Stream,
): Promise<Readable> {
  current?.close();
  const network = new Network(control, endpoints);
  current = network;
  installCertificates(certificates);
  await gateway.listen();
  return network.signals;
}

export function serveConnection(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
  stream.on("error", () => {});
  if (stream.closed) return;
  stream.respond({ ":status": 200 });
  if (current?.id === Number(headers[NETWORK_HEADER])) current.carry(stream);
  else stream.end().resume();
}

/** The connections of one lease. */
class Network {
  readonly id?: number;
  readonly signals = new PassThrough();
  readonly hosts: HostListeners;
  private readonly waiting: Socket[] = [];
  private readonly relays = new Map<number, Relay>();

  constructor(
    private readonly control: ServerHttp2Stream,
    endpoints: Endpoint[],
  ) {
    this.id = control.id;
    this.hosts = new HostListeners(endpoints, (socket, listener) => this.announce(socket, listener));
    control.on("readable", this.readHangUps).on("end", this.close).on("close", this.close);
    this.readHangUps();
  }

  announce(socket: Socket, listener: number): void {
    this.waiting.push(socket);
    this.signals.write(encodeSignal(listener));
  }

  carry(stream: ServerHttp2Stream): void {
    const socket = this.waiting.shift();
    if (!socket) return void stream.end().resume();
    const { id = 0 } = stream;
    const relay = new Relay(socket, stream, () => current === this && this.signals.write(encodeSignal(-id)));
    this.relays.set(id, relay);
    void relay.closed.then(() => this.relays.delete(id));
  }

  readonly close = (): void => {
    if (current !== this) return;
    current = undefined;
    this.hosts.close();
    for (const socket of this.waiting) reset(socket);
    for (const relay of this.relays.values()) relay.reset();
    this.signals.end();
  };

  private readonly readHangUps = (): void => {
    for (const id of readSignals(this.control)) {
      if (id < 0) this.relays.get(-id)?.reset();
      else this.relays.get(id)?.close();
    }
  };
}
