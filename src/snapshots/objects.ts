import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { BerthError } from "../protocol/errors.ts";
import type { ObjectPlace, ObjectStore } from "../store/object-store.ts";
import { type BlobStore, blobKey } from "./blobs/blob-store.ts";
import { EMPTY, EMPTY_PAGE, type LoadPage, type Page } from "./tree.ts";

const PAGE_CACHE_BYTES = 16 * 1024 * 1024;
const PACK_CACHE_BYTES = 16 * 1024 * 1024;

/** Reads, writes and deletes the objects of snapshots, wherever each is kept. */
export class Objects {
  private readonly pages = new LRUCache<string, Page>({ maxSize: PAGE_CACHE_BYTES });
  private readonly packs = new LRUCache<string, Buffer>({ maxSize: PACK_CACHE_BYTES });
  private readonly collections = new Set<Promise<void>>();

  constructor(
    readonly rows: ObjectStore,
    readonly blobs: BlobStore,
    private readonly removeLayer: (id: string) => Promise<void>,
  ) {}

  readonly page: LoadPage = async (id) => {
    const cached = id === EMPTY ? EMPTY_PAGE : this.pages.get(id);
    if (cached) return cached;
    const body = await this.read(id);
    const page: Page = JSON.parse(body.toString());
    this.pages.set(id, page, { size: body.length });
    return page;
  };

  encodePage(id: string, page: Page): Buffer {
    const body = Buffer.from(JSON.stringify(page));
    this.pages.set(id, page, { size: body.length });
    return body;
  }

  /** An object that holds many small chunks, which are mostly read one after another. */
  async pack(id: string): Promise<Buffer> {
    const body = this.packs.get(id) ?? (await this.read(id));
    this.packs.set(id, body, { size: body.length });
    return body;
  }

  async read(id: string): Promise<Buffer> {
    const row = await this.rows.read(id);
    const body = row && (row.body ?? (await this.blobs.get(blobKey(id))));
    if (!body) throw damaged(id);
    return body;
  }

  /** The row comes first, so that a sweep finds the blob of a process that died. */
  async putBlob(id: string, body: Buffer): Promise<void> {
    await this.rows.insert([{ id, place: "blob" }]);
    await this.blobs.put(blobKey(id), body);
  }

  /** Resolves with the id of a new layer, whose folder is deleted when nothing holds it. */
  async addLayer(id = randomBytes(7).toString("hex")): Promise<string> {
    await this.rows.insert([{ id, place: "layer" }]);
    return id;
  }

  /** Deletes those that nothing holds. It never rejects, since a sweep finds what a failure leaves. */
  collect(ids: string[]): Promise<void> {
    const remove = (id: string, place: ObjectPlace): Promise<void> =>
      place === "layer" ? this.removeLayer(id) : this.blobs.delete(blobKey(id));
    const collection = this.rows
      .collect(ids, remove, this.blobs.concurrency)
      .catch(() => {})
      .finally(() => this.collections.delete(collection));
    this.collections.add(collection);
    return collection;
  }

  /** Waits for the collections that nobody else waits for. */
  async settled(): Promise<void> {
    while (this.collections.size > 0) await Promise.all(this.collections);
  }
}

export function damaged(id: string): BerthError {
  const fix = "Check that BERTH_DATA_DIR and the bucket are those that it was made with, or start a new environment.";
  return new BerthError(
    "not_found",
    `Part of the environment's files, the object ${id}, is missing or damaged. ${fix}`,
  );
}
