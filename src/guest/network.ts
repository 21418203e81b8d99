import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { PassThrough, type Readable } from "node:stream";
import { installCertificates } from "./certificates.ts";
import { Gateway } from "./gateway.ts";
import { HANG_UP_BYTES, NETWORK_HEADER, type Requests } from "./messages.ts";
import { Relay, reset } from "./relay.ts";

let current: Network | undefined;
const gateway = new Gateway((socket, door) => (current ? current.announce(socket, door) : reset(socket)));

export async function openNetwork(
  { certificates }: Requests["network"],
  control: ServerHttp2Stream,
): Promise<Readable> {
  current?.close();
  const network = new Network(control);
  current = network;
  installCertificates(certificates);
  await gateway.listen();
  return network.announcements;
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
  readonly announcements = new PassThrough();
  private readonly waiting: Socket[] = [];
  private readonly relays = new Map<number | undefined, Relay>();

  constructor(private readonly control: ServerHttp2Stream) {
    this.id = control.id;
    control.on("readable", this.readHangUps).on("end", this.close).on("close", this.close);
    this.readHangUps();
  }

  announce(socket: Socket, door: number): void {
    this.waiting.push(socket);
    this.announcements.write(Buffer.of(door));
  }

  carry(stream: ServerHttp2Stream): void {
    const socket = this.waiting.shift();
    if (!socket) return void stream.end().resume();
    const { id } = stream;
    const relay = new Relay(socket, stream);
    this.relays.set(id, relay);
    void relay.closed.then(() => this.relays.delete(id));
  }

  readonly close = (): void => {
    if (current !== this) return;
    current = undefined;
    for (const socket of this.waiting) reset(socket);
    for (const relay of this.relays.values()) relay.reset();
    this.announcements.end();
  };

  private readonly readHangUps = (): void => {
    for (;;) {
      const message: Buffer | null = this.control.read(HANG_UP_BYTES);
      if (message?.length !== HANG_UP_BYTES) return;
      const id = message.readInt32BE();
      if (id < 0) this.relays.get(-id)?.reset();
      else this.relays.get(id)?.close();
    }
  };
}
