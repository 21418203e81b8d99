import { createHash, randomBytes } from "node:crypto";
import { CHUNK_BYTES } from "../protocol/file-state.ts";
import type { NewObject } from "../store/object-store.ts";
import type { Chunk, Entry } from "./entry.ts";
import type { Objects } from "./objects.ts";
import { byPath, find, linksOf, type Page, update } from "./tree.ts";

/** Smaller chunks share an object, since a bucket or a flush costs about the same for any size. */
export const OWN_OBJECT_BYTES = 128 * 1024;
/** Up to this, an object is kept in the database, which spares a typical step a write to the disk or the bucket. */
const ROW_BYTES = 32 * 1024;
/** These two keep memory flat and transactions short, whatever the size of the change. */
const BATCH_EDITS = 4000;
const MAX_KNOWN_CHUNKS = 200_000;
/** A change of no more rows than this is stored even on a full disk, since it may be the one that cleans up. */
const SMALL_CHANGE_ROWS = 64;

/** A snapshot in the making: another one, with edits. Whoever drafts must keep that other one held meanwhile. */
export class Draft {
  /** It starts with the time, so that the rows of one draft lie together in the database's indexes. */
  private readonly prefix = Date.now().toString(36) + randomBytes(5).toString("hex");
  private readonly made: string[] = [];
  private readonly edits = new Map<string, Entry | undefined>();
  private readonly known = new Map<string, Chunk>();
  private readonly uploads: Promise<void>[] = [];
  private rows: NewObject[] = [];
  private pack?: { id: string; pieces: Buffer[]; size: number };

  constructor(
    private readonly objects: Objects,
    private tree: string,
  ) {}

  async find(path: string): Promise<Entry | undefined> {
    return this.edits.has(path) ? this.edits.get(path) : find(this.objects.page, this.tree, path);
  }

  async set(path: string, entry: Entry | undefined): Promise<void> {
    this.edits.set(path, entry);
    if (this.edits.size >= BATCH_EDITS) await this.storeBatch();
  }

  /** Content that equals one of this entry's chunks is not stored again, as after a rename or a change of mode. */
  reuse(entry: Entry | undefined): void {
    for (const chunk of entry?.chunks ?? []) this.remember(chunk);
  }

  /** Stores up to `CHUNK_BYTES`. */
  async write(bytes: Buffer): Promise<Chunk> {
    const hash = hashOf(bytes);
    const known = this.known.get(hash);
    if (known) return known;
    if (bytes.length >= OWN_OBJECT_BYTES) {
      const id = this.newId();
      await this.store(id, bytes);
      return this.remember([hash, bytes.length, id, 0]);
    }
    if (this.pack && this.pack.size + bytes.length > CHUNK_BYTES) await this.closePack();
    this.pack ??= { id: this.newId(), pieces: [], size: 0 };
    const chunk: Chunk = [hash, bytes.length, this.pack.id, this.pack.size];
    this.pack.pieces.push(bytes);
    this.pack.size += bytes.length;
    return this.remember(chunk);
  }

  /** Stores a file's content, in the same pieces as the guest would send it. */
  async writeAll(content: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    let [pieces, size]: [Uint8Array[], number] = [[], 0];
    for await (let piece of content) {
      while (size + piece.length >= CHUNK_BYTES) {
        chunks.push(await this.write(Buffer.concat([...pieces, piece], CHUNK_BYTES)));
        [piece, pieces, size] = [piece.subarray(CHUNK_BYTES - size), [], 0];
      }
      pieces.push(piece);
      size += piece.length;
    }
    if (size > 0) chunks.push(await this.write(Buffer.concat(pieces)));
    return chunks;
  }

  /** Resolves with the snapshot's id. Hold it before `close`. */
  async finish(): Promise<string> {
    await this.storeBatch();
    return this.tree;
  }

  /** Deletes whatever this has made that nothing holds. */
  async close(): Promise<void> {
    await Promise.allSettled(this.uploads);
    await this.objects.collect(this.made);
  }

  private async storeBatch(): Promise<void> {
    await this.closePack();
    await Promise.all(this.uploads);
    const add = (page: Page): string => {
      const id = this.newId();
      this.rows.push({ id, place: "row", body: this.objects.encodePage(id, page), links: linksOf(page) });
      return id;
    };
    const tree = await update(this.objects.page, add, this.tree, [...this.edits].sort(byPath));
    if (this.rows.length > SMALL_CHANGE_ROWS) this.objects.blobs.requireSpace?.();
    if (this.rows.length > 0) await this.objects.rows.insert(this.rows);
    this.tree = tree;
    this.rows = [];
    this.edits.clear();
  }

  private async closePack(): Promise<void> {
    const { pack } = this;
    this.pack = undefined;
    if (pack) await this.store(pack.id, Buffer.concat(pack.pieces));
  }

  private async store(id: string, body: Buffer): Promise<void> {
    if (body.length <= ROW_BYTES) return void this.rows.push({ id, place: "row", body });
    if (this.uploads.length >= this.objects.blobs.concurrency) await this.uploads.shift();
    const upload = this.objects.putBlob(id, body);
    // Its failure is thrown when it is next awaited.
    upload.catch(() => {});
    this.uploads.push(upload);
  }

  private remember(chunk: Chunk): Chunk {
    if (this.known.size < MAX_KNOWN_CHUNKS) this.known.set(chunk[0], chunk);
    return chunk;
  }

  private newId(): string {
    const id = this.prefix + this.made.length.toString(16).padStart(2, "0");
    this.made.push(id);
    return id;
  }
}

/** 128 bits of SHA-256. Chunks are compared only within one environment's history. */
export function hashOf(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("base64url").slice(0, 22);
}
