import type { ClientHttp2Stream } from "node:http2";
import { finished } from "node:stream";
import {
  CONNECTION_PATH,
  encodeSignal,
  LISTENERS,
  MAX_SOCKETS,
  NETWORK_HEADER,
  REQUEST_SIZE_HEADER,
  type Requests,
  readSignals,
} from "../../guest/messages.ts";
import type { Listener, SandboxNetwork } from "../sandbox.ts";
import { NONSENSE, STEP_LIMIT_MS } from "./guest-call.ts";
import type { GuestConnection } from "./guest-connection.ts";
import { GuestSocket } from "./guest-socket.ts";

/** Further connections wait in the sandbox. Each open one can hold a stream window of memory on either side. */
export const MAX_CONNECTIONS = 256;
/** A guest ends its streams when the network closes. One that does not must not pile them up. */
const CLOSE_GRACE_MS = 10_000;

/** The host's end of a `network` call: it opens a stream for each connection that the guest announces. */
export class GuestNetwork {
  private readonly control: ClientHttp2Stream;
  /** A connection counts until both its stream and its socket have closed. */
  private readonly open = new Map<ClientHttp2Stream, GuestSocket>();
  private readonly listeners: Listener[];
  private readonly waiting: Listener[] = [];
  private closed = false;

  constructor(
    private readonly connection: GuestConnection,
    request: Requests["network"],
    private readonly accept: SandboxNetwork["accept"],
    private readonly signal: AbortSignal,
  ) {
    this.listeners = [...LISTENERS.map(({ listener }) => listener), ...request.endpoints];
    const body = Buffer.from(JSON.stringify(request));
    this.control = connection.open({ ":path": "/network", [REQUEST_SIZE_HEADER]: String(body.length) });
    this.control.on("readable", () => this.listen()).on("close", this.close);
    this.control.write(body);
    signal.addEventListener("abort", this.close);
  }

  async ready(): Promise<void> {
    const status = new Promise((resolve) => {
      this.control.on("response", (headers) => resolve(headers[":status"])).on("close", resolve);
    });
    if ((await this.connection.wait(status, STEP_LIMIT_MS)) === 200 || this.signal.aborted) return;
    throw this.connection.lose("The sandbox stopped.");
  }

  private listen(): void {
    for (const signal of readSignals(this.control)) {
      const listener = this.listeners[signal];
      if (signal < 0) this.reset(-signal);
      else if (listener && this.waiting.length < this.listeners.length * MAX_SOCKETS) this.waiting.push(listener);
      else return void this.connection.lose(NONSENSE);
    }
    this.admit();
  }

  private reset(id: number): void {
    for (const [stream, socket] of this.open) if (stream.id === id) socket.reset();
  }

  private admit(): void {
    while (!this.closed && this.connection.isOpen && this.open.size < MAX_CONNECTIONS) {
      const listener = this.waiting.shift();
      if (!listener) return;
      this.carry(listener);
    }
  }

  private carry(listener: Listener): void {
    const stream = this.connection.open({ ":path": CONNECTION_PATH, [NETWORK_HEADER]: String(this.control.id) });
    const socket = new GuestSocket(stream, (reset) => this.hangUp(stream, reset));
    this.open.set(stream, socket);
    void Promise.all([stream, socket].map((end) => new Promise((resolve) => end.on("close", resolve)))).then(() => {
      this.open.delete(stream);
      this.admit();
    });
    try {
      this.accept(socket, listener);
    } catch (error) {
      socket.destroy(error as Error);
    }
  }

  private hangUp(stream: ClientHttp2Stream, reset: boolean): void {
    if (this.closed) return;
    // The stream ends only after the signal has gone out, or a reset would look like a clean end.
    this.control.write(encodeSignal((stream.id ?? 0) * (reset ? -1 : 1)), () => stream.end());
  }

  private readonly close = (): void => {
    if (this.closed) return;
    this.closed = true;
    this.signal.removeEventListener("abort", this.close);
    this.control.removeAllListeners("readable").resume().end();
    finished(this.control, { readable: false }, () => {
      for (const stream of this.open.keys()) stream.end();
    });
    for (const socket of this.open.values()) socket.destroy();
    setTimeout(() => {
      for (const stream of [this.control, ...this.open.keys()]) stream.destroy();
    }, CLOSE_GRACE_MS).unref();
  };
}
