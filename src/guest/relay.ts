import type { ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";

/** Passes bytes between a program's socket and a stream to the host. Each direction ends on its own. */
export class Relay {
  readonly closed: Promise<unknown>;

  constructor(
    private readonly socket: Socket,
    private readonly stream: ServerHttp2Stream,
    onBroken: () => void,
  ) {
    this.closed = Promise.all([socket, stream].map((end) => new Promise((resolve) => end.on("close", resolve))));
    socket.pipe(stream).pipe(socket);
    // The stream stays open until the host, once told, hangs up.
    socket.on("error", () => {
      stream.unpipe(socket).resume();
      onBroken();
    });
    stream.on("error", () => reset(socket));
  }

  /** The host reads no more. What it has sent is still delivered. */
  close(): void {
    this.socket.unpipe(this.stream).resume();
    this.stream.end();
    if (this.socket.writableFinished) this.socket.destroy();
    else this.socket.on("finish", () => this.socket.destroy());
  }

  reset(): void {
    this.socket.unpipe(this.stream);
    this.stream.unpipe(this.socket).end().resume();
    reset(this.socket);
  }
}

/** So that the program cannot take a broken connection for a finished one. */
export function reset(socket: Socket): void {
  // Node cannot reset a socket that it is shutting down.
  if (socket.destroyed || socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}
