import { createHash, randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import type { Lease } from "../../../disks/lease.ts";
import type { EnvironmentFile } from "../../../protocol/environment-files.ts";
import { BerthError, type ErrorCode, messageOf } from "../../../protocol/errors.ts";
import { CHUNK_BYTES } from "../../../protocol/file-state.ts";
import { MB } from "../../../sandbox/driver.ts";
import { type Entry, type Chunk as StoredChunk, sizeOf } from "../../../snapshots/entry.ts";
import { EMPTY } from "../../../snapshots/tree.ts";
import type { LooseDisk, LooseDiskStore } from "../../../store/loose-disk-store.ts";
import { sandboxPath, statIfAny } from "../files/file-entries.ts";
import { LOOSE_DISK_MS } from "../loose-disks.ts";
import { attributesOf } from "./stage-archive.ts";
import { deliver, requireRoomToPlace, type UploadParts, type UploadTarget } from "./upload-delivery.ts";

const NOT_ON_DISK = /^\/(dev|proc|run|sys)(\/|$)/;
/** An upload's own disk has the bytes that came in this file. */
const RECEIVED = "/received";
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

/** An upload in chunks gathers on a disk of its own, and its state is in the store, so that a restart loses nothing. */
export class Uploads {
  constructor(
    private readonly parts: UploadParts,
    private readonly sessions: LooseDiskStore,
  ) {}

  async whole(asked: UploadTarget, bytes: Bytes, size?: number, signal?: AbortSignal): Promise<EnvironmentFile[]> {
    const target = await this.check(asked, size);
    return deliver(this.parts, target, { bytes: this.checked(bytes, 0, size), size }, signal);
  }

  /** Returns the session's token, which is all that its chunks need. */
  async start(asked: UploadTarget, size?: number): Promise<string> {
    const session: Session = { target: await this.check(asked, size), size, received: 0 };
    const token = randomBytes(32).toString("base64url");
    await this.parts.environments.loose.create({ project: asked.project, id: diskOf(token) }, [], session);
    return token;
  }

  async continue(token: string, { content, size, finish }: Chunk): Promise<Progress> {
    const { id, note } = await this.session(token);
    if (hasEnded(note)) return note;
    return this.parts.environments.disks.withLease(id, async (lease) => {
      const session = await this.session(token);
      const { note } = session;
      if (hasEnded(note)) return note;
      note.size ??= size;
      if (size !== undefined && size !== note.size) {
        throw new BerthError("invalid_request", `This upload has ${note.size} bytes, not ${size}.`);
      }
      if (content) await this.append(lease, session, content.offset, content.bytes);
      if (finish === true || (finish && note.received === note.size)) await this.finish(lease, session);
      return note;
    });
  }

  async cancel(token: string): Promise<void> {
    await this.parts.environments.loose.discard(await this.session(token));
  }

  /** Refuses what it can before any byte is sent. */
  private async check(asked: UploadTarget, size: number | undefined): Promise<UploadTarget> {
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
    return { ...asked, environment: id, path };
  }

  private async session(token: string): Promise<LooseDisk<Session>> {
    const session = await this.sessions.find<Session>(diskOf(token));
    if (session?.note) return session;
    throw new BerthError("not_found", "There is no such upload: it was cancelled, or idle for a day. Start it again.");
  }

  /** A chunk may repeat bytes that came already. If the connection breaks, what came of it is kept. */
  private async append(lease: Lease, session: LooseDisk<Session>, offset: number, bytes: Bytes): Promise<void> {
    const { note } = session;
    if (offset > note.received) {
      throw new BerthError("invalid_request", `${note.received} bytes have come so far. Continue at that offset.`);
    }
    const { snapshots } = this.parts.environments.disks;
    const file = await this.received(lease);
    // Every chunk but the last is whole, so only the one at the offset is written again.
    const kept = file.chunks.slice(0, Math.floor(offset / CHUNK_BYTES));
    const cutShort = await buffer(snapshots.read({ ...file, chunks: file.chunks.slice(kept.length, kept.length + 1) }));
    const checked = this.checked(bytes, offset, note.size);
    let failure: unknown;
    async function* content(): AsyncGenerator<Uint8Array> {
      yield cutShort.subarray(0, offset % CHUNK_BYTES);
      try {
        yield* checked;
      } catch (error) {
        failure = error;
      }
    }
    await snapshots.draft(EMPTY, async (draft) => {
      const chunks = [...kept, ...(await draft.writeAll(content()))];
      note.received = sizeOf(chunks);
      await draft.set(RECEIVED, { ...file, size: note.received, chunks });
      await lease.copy.disk.save({ head: await draft.finish() });
    });
    await this.sessions.put(session, Date.now() + LOOSE_DISK_MS);
    if (failure) throw failure;
  }

  /** The answer is kept, for a client that did not get it or that repeats a refused request. */
  private async finish(lease: Lease, session: LooseDisk<Session>): Promise<void> {
    const { note } = session;
    if (note.received < (note.size ?? 0)) {
      throw new BerthError("invalid_request", `Only ${note.received} of ${note.size} bytes have come. Send the rest.`);
    }
    try {
      const stored = await this.received(lease);
      const bytes = this.parts.environments.disks.snapshots.read(stored);
      note.files = await deliver(this.parts, note.target, { bytes, size: stored.size, stored });
    } catch (error) {
      note.refusal = error instanceof BerthError ? { code: error.code, message: error.message } : FAILED;
      throw error;
    } finally {
      await this.sessions.put(session, Date.now() + LOOSE_DISK_MS);
      await lease.copy.disk.save({ head: EMPTY, layers: [] });
    }
  }

  private async received({ copy }: Lease): Promise<Entry & { type: "file"; chunks: StoredChunk[] }> {
    const { chunks = [] } = (await this.parts.environments.disks.snapshots.find(copy.disk.state.head, RECEIVED)) ?? {};
    return { type: "file", size: sizeOf(chunks), chunks, ...attributesOf(0o644) };
  }

  private async *checked(bytes: Bytes, offset: number, stated: number | undefined): AsyncGenerator<Uint8Array> {
    let end = offset;
    try {
      for await (const piece of bytes) {
        end += piece.length;
        this.checkSize(end, stated);
        yield piece;
      }
    } catch (cause) {
      if (cause instanceof BerthError) throw cause;
      throw new BerthError("invalid_request", `The upload broke off: ${messageOf(cause)}.`, { cause });
    }
  }

  private checkSize(size: number, stated = size): void {
    if (size > stated) throw new BerthError("invalid_request", `More came than the ${stated} bytes that were stated.`);
    if (size > this.parts.maxBytes) {
      const message = `The upload is over an environment's ${this.parts.maxBytes / MB} MB. Raise BERTH_SANDBOX_DISK_MB.`;
      throw new BerthError("payload_too_large", message);
    }
    requireRoomToPlace(this.parts, size);
  }
}

/** Throws the refusal of an upload that has failed. */
function hasEnded({ refusal, files }: Session): boolean {
  if (refusal) throw new BerthError(refusal.code, refusal.message);
  return files !== undefined;
}

function diskOf(token: string): string {
  return `upload-${createHash("sha256").update(token).digest("hex")}`;
}
