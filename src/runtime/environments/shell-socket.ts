import { once } from "node:events";
import { mkdir, readdir, rm } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { messageOf } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { Environments } from "./environments.ts";
import { asLines, runSession, type SessionEvent, type ShellSession, valuesOf } from "./shell-session.ts";

/** The system would cut a longer path short, and so put the socket outside its private folder. */
const MAX_PATH_BYTES = 103;

type Opening = Pick<ShellSession, "request"> & { project: string; id: string };
type Answer = SessionEvent | { event_type: "error"; message: string };

/**
 * A sandbox belongs to one process. Others on the same data folder run their sessions through that one's socket: they
 * send an `Opening` and then input, and get `Answer`s, each as a line of JSON.
 */
export class ShellSocket {
  private readonly server = createServer((socket) => this.serve(socket)).unref();
  private readonly connections = new Set<Socket>();
  private listening?: Promise<void>;

  /** Only Berth's own user can enter `folder`. */
  constructor(
    private readonly environments: Environments,
    private readonly folder: string,
  ) {}

  /** If this fails, other processes wait for the sandbox instead. */
  listen(): void {
    this.listening ??= this.bind().catch(() => {});
  }

  async close(): Promise<void> {
    await this.listening;
    this.server.close();
    for (const socket of this.connections) socket.destroy();
  }

  /** Gives nothing if that process does not listen. */
  async join(owner: string, session: ShellSession): Promise<AsyncIterable<SessionEvent> | undefined> {
    const path = this.pathOf(owner);
    const socket = path && connect({ path, signal: session.signal }).on("error", () => {});
    if (socket && (await once(socket, "connect").catch(() => false))) return converse(socket, session);
    return undefined;
  }

  private pathOf(owner: string): string | undefined {
    const path = join(this.folder, sha256(owner).slice(0, 12));
    return Buffer.byteLength(path) <= MAX_PATH_BYTES ? path : undefined;
  }

  private async bind(): Promise<void> {
    const { owners } = this.environments.disks.options;
    const path = this.pathOf(owners.id);
    if (!path) return;
    await Promise.all([mkdir(this.folder, { recursive: true, mode: 0o700 }), owners.announce()]);
    // Listed first, since a process announces itself before it listens.
    const found = (await readdir(this.folder)).map((name) => join(this.folder, name));
    const living = [...(await owners.living())].map((owner) => this.pathOf(owner));
    await Promise.all(found.filter((each) => !living.includes(each)).map((each) => rm(each, { force: true })));
    await once(this.server.on("error", () => {}).listen(path), "listening");
  }

  private serve(socket: Socket): void {
    const { environments, connections } = this;
    const left = new AbortController();
    connections.add(socket);
    socket.on("error", () => {}).on("close", () => connections.delete(socket) && left.abort());
    async function* answers(): AsyncGenerator<Answer> {
      try {
        const values = valuesOf(socket);
        const { project, id, request } = (await values.next()).value as Opening;
        // The socket must stay open for the output when the input has ended.
        const input = { [Symbol.asyncIterator]: () => ({ next: () => values.next() }) } as ShellSession["input"];
        yield* runSession(environments, {
          record: await environments.get(project, id),
          request,
          input,
          signal: left.signal,
        });
      } catch (error) {
        yield { event_type: "error", message: messageOf(error) };
      }
    }
    asLines(answers()).pipe(socket);
  }
}

async function* converse(socket: Socket, { record, request, input }: ShellSession): AsyncGenerator<SessionEvent> {
  socket.write(`${JSON.stringify({ project: record.project, id: record.id, request } satisfies Opening)}\n`);
  asLines(input).pipe(socket, { end: false });
  for await (const answer of valuesOf(socket) as AsyncIterable<Answer>) {
    if (answer.event_type === "error") throw new Error(answer.message);
    yield answer;
    if (answer.event_type === "exit") return;
  }
  throw new Error("The berth command that ran its sandbox has exited.");
}
