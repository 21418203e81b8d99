import type { Socket } from "node:net";
import { Readable, Writable } from "node:stream";
import WebSocket from "ws";
import { type KubernetesApi, KubernetesApiError, REQUEST_TIMEOUT_MS } from "./api.ts";
import { CONTAINER } from "./pod-spec.ts";

/** A message's first byte names its channel. */
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3, close: 255 };
const PROTOCOL = "v5.channel.k8s.io";
const MAX_ERROR_CHARACTERS = 4000;
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
/** Load balancers drop connections that look idle. */
const PING_MS = 20_000;

/**
 * Runs a command in a Pod over the API server's WebSocket, so that the node logs none of its output. The `Exec` of
 * @kubernetes/client-node has no backpressure, so a guest could fill this process's memory through it.
 */
export class PodExec {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly closed: Promise<void>;
  /** This holds the start of the command's stderr, and the cause of its failure. */
  errorOutput = "";
  private socket?: Socket;

  static async open(api: KubernetesApi, pod: string, command: string[]): Promise<PodExec> {
    const query = new URLSearchParams({ container: CONTAINER, stdin: "1", stdout: "1", stderr: "1" });
    for (const word of command) query.append("command", word);
    const ws = new WebSocket(api.url("pods", `/${pod}/exec?${query}`), PROTOCOL, {
      ...(await api.connectionOptions()),
      handshakeTimeout: REQUEST_TIMEOUT_MS,
      maxPayload: MAX_MESSAGE_BYTES,
      perMessageDeflate: false,
    } as WebSocket.ClientOptions);
    const exec = new PodExec(ws);
    await new Promise((resolve, reject) => {
      ws.on("open", resolve).on("error", (error) => reject(api.unreachable(error)));
      ws.on("unexpected-response", (_, response) =>
        KubernetesApiError.of(response)
          .then(reject, reject)
          .finally(() => ws.terminate()),
      );
    });
    return exec;
  }

  private constructor(private readonly ws: WebSocket) {
    const send = (chunks: Uint8Array[], done: (error?: Error) => void): void => ws.send(Buffer.concat(chunks), done);
    this.stdin = new Writable({
      writev: (chunks, done) => send([Uint8Array.of(CHANNEL.stdin), ...chunks.map(({ chunk }) => chunk)], done),
      final: (done) => send([Uint8Array.of(CHANNEL.close, CHANNEL.stdin)], done),
    }).on("error", () => {});
    this.stdout = new Readable({ read: () => ws.resume() }).on("close", () => ws.resume());

    const pings = setInterval(() => ws.readyState === ws.OPEN && ws.ping(), PING_MS).unref();
    ws.on("upgrade", ({ socket }) => {
      this.socket = socket;
    });
    ws.on("message", (message: Buffer) => this.receive(message[0], message.subarray(1)));
    this.closed = new Promise((resolve) =>
      ws.on("close", () => {
        clearInterval(pings);
        this.stdin.destroy();
        this.stdout.push(null);
        resolve();
      }),
    );
  }

  setIdle(idle: boolean): void {
    this.socket?.[idle ? "unref" : "ref"]();
  }

  terminate(): void {
    this.ws.terminate();
    this.stdout.destroy();
  }

  private receive(channel: number | undefined, data: Buffer): void {
    if (data.length === 0) return;
    if (channel === CHANNEL.stdout) {
      if (!this.stdout.destroyed && !this.stdout.push(data)) this.ws.pause();
      return;
    }
    const text = channel === CHANNEL.status ? (/"message":"(.*?)(?<!\\)"/.exec(String(data))?.[1] ?? "") : data;
    this.errorOutput = (this.errorOutput + text).slice(0, MAX_ERROR_CHARACTERS);
  }
}
