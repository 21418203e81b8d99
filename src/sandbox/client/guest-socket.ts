import type { ClientHttp2Stream } from "node:http2";
import { Duplex } from "node:stream";
import { SandboxError } from "../sandbox.ts";

/** What gathers while one write is under way goes out as the next. Fewer, larger writes are quicker. */
const WRITE_BUFFER_BYTES = 128 * 1024;

/** One connection from the sandbox, which behaves as a TCP socket does. Destroying it never resets its stream. */
export class GuestSocket extends Duplex {
  constructor(
    private readonly stream: ClientHttp2Stream,
    private readonly hangUp: (reset: boolean) => void,
  ) {
    super({ writableHighWaterMark: WRITE_BUFFER_BYTES });
    // Whoever uses the socket gets its errors. One that nobody has taken up must not bring the process down.
    this.on("error", () => {});
    stream.on("data", (chunk: Buffer) => {
      if (!this.destroyed && !this.push(chunk)) stream.pause();
    });
    stream.on("end", () => {
      if (!stream.rstCode) this.push(null);
    });
    stream.on("close", () => {
      if (stream.rstCode || stream.aborted) this.reset();
    });
  }

  reset(): void {
    this.destroy(new SandboxError("ECONNRESET", "The sandbox hung up."));
  }

  override _read(): void {
    this.stream.resume();
  }

  override _writev(pieces: { chunk: Buffer }[], done: (error?: Error | null) => void): void {
    this.stream.write(Buffer.concat(pieces.map(({ chunk }) => chunk)), done);
  }

  override _final(done: () => void): void {
    this.stream.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    const isComplete = this.readableEnded && this.writableFinished;
    if (!isComplete && !this.stream.closed) this.hangUp(error !== null);
    this.stream.resume();
    done(error);
  }
}
