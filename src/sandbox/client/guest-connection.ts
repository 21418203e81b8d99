import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { Duplex, type Readable, type Writable } from "node:stream";
import { MAX_SESSION_MEMORY_MB, SESSION_WINDOW_BYTES, STREAM_WINDOW_BYTES } from "../../guest/messages.ts";
import { SandboxError } from "../sandbox.ts";
import { bufferCompactly } from "./guest-buffering.ts";

export interface GuestPipe {
  stdin: Writable;
  stdout: Readable;
}

const STALL_MS = 30_000;
/** Counting beats, not time, forgives a pause of the host itself. */
const MISSED_BEATS = 6;

/** The HTTP/2 session with a guest. Once the guest dies, stalls or breaks the protocol, it is lost for good. */
export class GuestConnection {
  private readonly session: ClientHttp2Session;
  private readonly waiting = new Set<(error: SandboxError) => void>();
  private readonly heartbeat: NodeJS.Timeout;
  private missedBeats = 0;
  private loss?: SandboxError;

  constructor(
    private readonly pipe: GuestPipe,
    /** A guest that shows no sign of life for this long during a call is lost. */
    readonly stallMs = STALL_MS,
  ) {
    const stopped = (): void => void this.lose("The sandbox stopped.");
    pipe.stdin.on("error", stopped);
    pipe.stdout.on("error", stopped).on("end", stopped).on("close", stopped);
    const socket = new Duplex({
      read: (): void => void pipe.stdout.resume(),
      // Frames and their headers come as many small pieces, and one system call for all of them is much quicker.
      writev: (pieces, done): void => void pipe.stdin.write(Buffer.concat(pieces.map(({ chunk }) => chunk)), done),
    }).on("error", stopped);
    pipe.stdout.on("data", (chunk) => socket.push(chunk) || pipe.stdout.pause());
    this.session = connect("http://guest", {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES },
      maxSessionMemory: MAX_SESSION_MEMORY_MB,
    });
    this.session.on("error", stopped).on("close", stopped).on("goaway", stopped);
    this.session.on("connect", () => {
      if (!this.session.destroyed) this.session.setLocalWindowSize(SESSION_WINDOW_BYTES);
    });
    this.heartbeat = setInterval(() => this.beat(), stallMs / MISSED_BEATS).unref();
  }

  get isOpen(): boolean {
    return !(this.session.destroyed || this.session.closed || this.loss);
  }

  open(headers: Record<string, string>): ClientHttp2Stream {
    if (!this.isOpen) throw this.lose("The sandbox stopped.");
    // Errors reach the caller through `wait`.
    return bufferCompactly(this.session.request({ ":method": "POST", ...headers })).on("error", () => {});
  }

  /** Waits for something that the guest owes. If that fails or takes over `limitMs`, the guest is lost. */
  wait<T>(owed: Promise<T>, limitMs: number): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.lose("The sandbox stopped answering."), limitMs);
      const settle = (): void => {
        clearTimeout(timer);
        this.waiting.delete(fail);
      };
      const fail = (error: SandboxError): void => {
        settle();
        reject(error);
      };
      this.waiting.add(fail);
      owed.then(
        (value) => {
          settle();
          resolve(value);
        },
        () => fail(new SandboxError("GUEST_LOST", this.loss?.message ?? "The sandbox stopped.")),
      );
      if (this.loss) fail(this.loss);
    });
  }

  /** Ends the connection and every call on it. The first reason given is the one that callers see. */
  lose(reason: string): SandboxError {
    if (this.loss) return this.loss;
    this.loss = new SandboxError("GUEST_LOST", reason);
    clearInterval(this.heartbeat);
    for (const fail of this.waiting) fail(this.loss);
    this.session.destroy();
    this.pipe.stdin.destroy();
    this.pipe.stdout.destroy();
    return this.loss;
  }

  private beat(): void {
    if (this.missedBeats >= MISSED_BEATS) this.lose("The sandbox stopped answering.");
    else if (this.missedBeats > 0) this.missedBeats++;
    else if (this.waiting.size > 0 && !this.session.destroyed) {
      this.missedBeats = 1;
      this.session.ping(() => {
        this.missedBeats = 0;
      });
    }
  }
}
