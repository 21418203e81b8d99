import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import type { EnvironmentFile } from "../../../protocol/environment-files.ts";
import { BerthError, type ErrorCode, messageOf } from "../../../protocol/errors.ts";
import type { LooseDisk, LooseDiskStore } from "../../../store/loose-disk-store.ts";
import { type Disks, LOOSE_DISK_MS, unlessMissing } from "../loose-disks.ts";
import { explain, sandboxPath, statIfAny } from "../files/file-entries.ts";
import { deliver, MB, RECEIVED, type UploadParts, type UploadTarget } from "./upload-delivery.ts";

const NOT_ON_DISK = /^\/(dev|proc|run|sys)(\/|$)/;
const FAILED = { code: "not_found", message: "The upload failed. Start it again." } as const;

type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

interface Session extends Progress {
  target: UploadTarget;
  /** If the client has said. */
  size?: number;
  refusal?: { code: ErrorCode; message: string };
}

export interface Progress {
  received: number;
  /** Once the upload is in place. */
  files?: EnvironmentFile[];
}

export interface Chunk {
  /** Without it, this only asks how far the upload is, or ends it. */
  content?: { offset: number; bytes: Bytes };
  size?: number;
  /** "whenFull" ends the upload once it has its stated size. */
  finish: boolean | "whenFull";
}

/**
 * An upload gathers on a disk of its own, and its state is in the store. So a slow one holds up no run, and a restart
 * loses nothing.
 */
export class Uploads {
  private readonly lastCalls = new Map<string, Promise<unknown>>();

  constructor(
    private readonly parts: UploadParts,
    private readonly sessions: LooseDiskStore,
    private readonly disks: Disks,
  ) {}

  async whole(target: UploadTarget, bytes: Bytes, size?: number, signal?: AbortSignal): Promise<EnvironmentFile[]> {
    const session = await this.session(await this.start(target, size));
    try {
      await this.append(session, 0, bytes);
      return await deliver(this.parts, session.id, session.note.target, signal).catch(explain);
    } finally {
      await this.disks.discard(session);
    }
  }

  /** Refuses what it can before any byte is sent. Returns the session's token, which is all that its chunks need. */
  async start(asked: UploadTarget, size?: number): Promise<string> {
    const { project, extract, overwrite } = asked;
    const path = sandboxPath(asked.path);
    const { id } = await this.parts.environments.get(project, asked.environment);
    if (NOT_ON_DISK.test(path)) {
      throw new BerthError("invalid_request", `A file at ${path} would not last. Choose a place such as /workspace.`);
    }
    if (size !== undefined) this.checkSize(size);
    const { sandbox, leave } = await this.parts.environments.visit(project, id);
    const existing = await statIfAny(sandbox, path).finally(leave);
    if (!extract && (existing?.type === "directory" || asked.path.endsWith("/"))) {
      throw new BerthError("invalid_request", `${path} is a folder. Add a file name, or send a tar with extract=true.`);
    }
    if (!extract && existing && !overwrite) {
      throw new BerthError("aborted", `${path} exists. Send overwrite=true to replace it.`);
    }
    const token = randomBytes(32).toString("base64url");
    const session: Session = { target: { ...asked, environment: id, path }, size, received: 0 };
    await this.disks.create({ project, id: diskOf(token) }, [], session);
    return token;
  }

  continue(token: string, { content, size, finish }: Chunk): Promise<Progress> {
    return this.inOrder(token, async () => {
      const session = await this.session(token);
      const { note } = session;
      if (note.refusal) throw new BerthError(note.refusal.code, note.refusal.message);
      if (note.files) return note;
      note.size ??= size;
      if (size !== undefined && size !== note.size) {
        throw new BerthError("invalid_request", `This upload has ${note.size} bytes, not ${size}.`);
      }
      if (content) await this.append(session, content.offset, content.bytes);
      if (finish === true || (finish && note.received === note.size)) await this.finish(session);
      return note;
    });
  }

  cancel(token: string): Promise<void> {
    return this.inOrder(token, async () => this.disks.discard(await this.session(token)));
  }

  private async session(token: string): Promise<LooseDisk<Session>> {
    const session = await this.sessions.find<Session>(diskOf(token));
    if (session?.note) return session;
    throw new BerthError("not_found", "There is no such upload: it was cancelled, or idle for a day. Start it again.");
  }

  /** A chunk may repeat bytes that came already. If the connection breaks, what came of it is kept. */
  private async append(session: LooseDisk<Session>, offset: number, bytes: Bytes): Promise<void> {
    const { note } = session;
    if (offset > note.received) {
      throw new BerthError("invalid_request", `${note.received} bytes have come so far. Continue at that offset.`);
    }
    let failure: unknown;
    const content = async function* (check: (size: number) => void): AsyncGenerator<Uint8Array> {
      let end = offset;
      try {
        for await (const piece of bytes) {
          end += piece.length;
          check(end);
          yield piece;
        }
      } catch (error) {
        failure = error instanceof BerthError ? error : brokenOff(error);
      }
    };
    const lease = await this.parts.pool.lease(session.id);
    try {
      const source = Readable.from(
        content((end) => this.checkSize(end, note.size)),
        { objectMode: false },
      );
      note.received = await lease.sandbox.append({ path: RECEIVED, offset }, source).catch(explain);
    } finally {
      lease.release();
    }
    await this.sessions.put(session, Date.now() + LOOSE_DISK_MS);
    if (failure) throw failure;
  }

  /** The answer is kept, for a client that did not get it or that repeats a refused request. */
  private async finish(session: LooseDisk<Session>): Promise<void> {
    const { note } = session;
    if (note.received < (note.size ?? 0)) {
      throw new BerthError("invalid_request", `Only ${note.received} of ${note.size} bytes have come. Send the rest.`);
    }
    try {
      if (note.received === 0) await this.append(session, 0, []);
      note.files = await deliver(this.parts, session.id, note.target).catch(explain);
    } catch (error) {
      note.refusal = error instanceof BerthError ? { code: error.code, message: error.message } : FAILED;
      throw error;
    } finally {
      await this.sessions.put(session, Date.now() + LOOSE_DISK_MS);
      await this.parts.pool.remove(session.id).catch(unlessMissing);
    }
  }

  private checkSize(size: number, stated = size): void {
    if (size > stated) throw new BerthError("invalid_request", `More came than the ${stated} bytes that were stated.`);
    if (size > this.parts.maxBytes) {
      const message = `The upload is over an environment's ${this.parts.maxBytes / MB} MB. Raise BERTH_SANDBOX_DISK_MB.`;
      throw new BerthError("payload_too_large", message);
    }
  }

  private inOrder<T>(token: string, work: () => Promise<T>): Promise<T> {
    const result = (this.lastCalls.get(token) ?? Promise.resolve()).then(work);
    const settled: Promise<unknown> = Promise.allSettled([result]).then(
      () => this.lastCalls.get(token) === settled && this.lastCalls.delete(token),
    );
    this.lastCalls.set(token, settled);
    return result;
  }
}

function diskOf(token: string): string {
  return `upload-${createHash("sha256").update(token).digest("hex")}`;
}

function brokenOff(cause: unknown): BerthError {
  return new BerthError("invalid_request", `The upload broke off: ${messageOf(cause)}.`, { cause });
}
