import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync, readSync } from "node:fs";
import { type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import { hasCode } from "../protocol/errors.ts";

/** The most that an unprivileged process can make a pipe hold. */
const MAX_PIPE_BYTES = 1024 * 1024;
const buffer = Buffer.allocUnsafe(64 * 1024);
/** Descriptors of pipes that nobody writes to. Each is opened anew through /proc for every use. */
const idle: number[] = [];
let making: Promise<void> | undefined;

/** A real pipe for a command's output. Node's own are sockets, on which `echo failed >/dev/stderr` fails. */
export class OutputPipe {
  readonly writeEnd: number;
  private readonly readEnd: number;
  private readonly reader: Socket;
  private readonly closed: Promise<void>;

  /** `receive` must copy what it keeps. */
  static async open(receive: (chunk: Buffer) => void): Promise<OutputPipe> {
    for (;;) {
      const pipe = idle.pop();
      if (pipe !== undefined) return new OutputPipe(pipe, receive);
      await makePipes();
    }
  }

  private constructor(
    pipe: number,
    private receive: (chunk: Buffer) => void,
  ) {
    this.writeEnd = openSync(`/proc/self/fd/${pipe}`, constants.O_WRONLY);
    this.readEnd = openSync(`/proc/self/fd/${pipe}`, constants.O_RDONLY | constants.O_NONBLOCK);
    const callback = (size: number): boolean => {
      this.receive(buffer.subarray(0, size));
      return true;
    };
    const options: SocketConstructorOpts & { onread: OnReadOpts } = {
      fd: this.readEnd,
      writable: false,
      onread: { buffer, callback },
    };
    this.reader = new Socket(options).on("error", () => {});
    this.reader.on("end", () => idle.push(pipe)).resume();
    this.closed = new Promise((resolve) => this.reader.on("close", () => resolve()));
  }

  /** Delivers what has been written so far. What background processes write later is read and dropped. */
  async finish(lingerMs: number): Promise<void> {
    closeSync(this.writeEnd);
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, lingerMs);
      void this.closed.then(() => clearTimeout(timer)).then(resolve);
    });
    if (!this.reader.destroyed) this.drain();
    this.receive = () => {};
  }

  private drain(): void {
    try {
      for (let total = 0, size = -1; size !== 0 && total < MAX_PIPE_BYTES; total += size) {
        size = readSync(this.readEnd, buffer);
        this.receive(buffer.subarray(0, size));
      }
    } catch (error) {
      if (!hasCode(error, "EAGAIN")) throw error;
    }
  }
}

/** Enough for one command. */
export function makePipes(): Promise<void> {
  making ??= takeFromShell().finally(() => (making = undefined));
  return making;
}

/** Node cannot call pipe(2), so a shell does, and the guest opens the pipes while the shell waits. */
async function takeFromShell(): Promise<void> {
  const shell = spawn("/bin/bash", ["--norc", "-pc", "exec 3< <(:) 4< <(:); echo; read"], {
    stdio: ["pipe", "pipe", "ignore"],
  });
  await once(shell, "spawn");
  try {
    await once(shell.stdout, "readable");
    for (const descriptor of [3, 4]) idle.push(openSync(`/proc/${shell.pid}/fd/${descriptor}`, constants.O_RDONLY));
  } finally {
    shell.stdin.destroy();
    shell.stdout.destroy();
  }
}
