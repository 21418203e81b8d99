import { randomBytes } from "node:crypto";
import { CHUNK_BYTES, parentOf } from "../protocol/file-state.ts";
import { Draft, hashOf, OWN_OBJECT_BYTES } from "./draft.ts";
import { ABSENT, type Chunk, type Entry, type Totals } from "./entry.ts";
import { damaged, type Objects } from "./objects.ts";
import * as tree from "./tree.ts";

/** Nothing takes this long between making an object and holding it, or reads a pinned snapshot for so long. */
const ABANDONED_MS = 24 * 3_600_000;
const PIN = "pin:";

/** What a path was, and what it became. Either may be the base image's, whose files have no chunks. */
export type Change = [path: string, from: Entry, to: Entry];

/**
 * States of a sandbox's files, each as all that differs from the base image. A snapshot never changes, is named by
 * an id, and lasts while something holds it.
 */
export class Snapshots {
  constructor(readonly objects: Objects) {}

  find(snapshot: string, path: string): Promise<Entry | undefined> {
    return tree.find(this.objects.page, snapshot, path);
  }

  async *entries(snapshot: string, from?: string): AsyncGenerator<[string, Entry]> {
    for await (const item of tree.entries(this.objects.page, snapshot, from)) if (isPath(item[0])) yield item;
  }

  /** Passes over each folder that `isSkipped`, without reading what is in it. */
  async *entriesOutside(snapshot: string, isSkipped: (path: string) => boolean): AsyncGenerator<[string, Entry]> {
    for (let from: string | undefined = ""; from !== undefined; ) {
      const entries = this.entries(snapshot, from);
      from = undefined;
      for await (const [path, entry] of entries) {
        if (!isSkipped(path)) yield [path, entry];
        else if (isSkipped(parentOf(path))) {
          // The character after the slash is the digit 0.
          from = `${parentOf(path)}0`;
          break;
        }
      }
    }
  }

  async totals(snapshot: string): Promise<Totals> {
    return tree.totalsOfPage(await this.objects.page(snapshot));
  }

  /** In the order of their paths. It takes time in proportion to the changes, not to the snapshots. */
  async *compare(from: string, to: string): AsyncGenerator<Change> {
    for await (const [path, old, now] of tree.differences(this.objects.page, from, to)) {
      if (isPath(path)) yield [path, old ?? now?.base ?? ABSENT, now ?? old?.base ?? ABSENT];
    }
  }

  /** A file's content. A number stands for a hole of that many bytes. */
  async *chunks({ chunks = [] }: Entry): AsyncGenerator<Buffer | number> {
    const ahead: Promise<Buffer | number>[] = [];
    for (const chunk of chunks) {
      const reading = this.readChunk(chunk);
      // Its failure is thrown when its turn comes.
      reading.catch(() => {});
      if (ahead.push(reading) > this.objects.blobs.concurrency) yield await (ahead.shift() ?? reading);
    }
    yield* ahead;
  }

  /** A file's content, with zeros for its holes. */
  async *read(entry: Entry): AsyncGenerator<Buffer> {
    for await (const chunk of this.chunks(entry)) {
      if (typeof chunk !== "number") yield chunk;
      else for (let left = chunk; left > 0; left -= CHUNK_BYTES) yield Buffer.alloc(Math.min(left, CHUNK_BYTES));
    }
  }

  /** Makes a snapshot from another. `edit` must end with `draft.finish()` and have the result held. */
  async draft<T>(base: string, edit: (draft: Draft) => Promise<T>): Promise<T> {
    const draft = new Draft(this.objects, base);
    try {
      return await edit(draft);
    } finally {
      void draft.close();
    }
  }

  /** Replaces what a holder holds. What nothing needs any longer is deleted. */
  async hold(holder: string, snapshots: string[]): Promise<void> {
    await this.objects.collect(await this.objects.rows.hold(holder, snapshots));
  }

  /** Holds snapshots while they are read. Resolves with the function that ends the hold, which never rejects. */
  async pin(...snapshots: string[]): Promise<() => Promise<void>> {
    const holder = `${PIN}${Date.now()}:${randomBytes(6).toString("hex")}`;
    await this.hold(holder, snapshots);
    return () => this.hold(holder, []).catch(() => {});
  }

  /** Deletes what killed processes left. */
  async sweep(): Promise<void> {
    const { rows } = this.objects;
    const time = Date.now() - ABANDONED_MS;
    for (const pin of await rows.holders(PIN)) if (Number(pin.split(":")[1]) < time) await this.hold(pin, []);
    await this.objects.collect(await rows.unheldSince(time));
  }

  private async readChunk([hash, length, id, offset]: Chunk): Promise<Buffer | number> {
    if (!hash) return length;
    const body = await (length < OWN_OBJECT_BYTES ? this.objects.pack(id) : this.objects.read(id));
    const bytes = body.subarray(offset, offset + length);
    if (hashOf(bytes) !== hash) throw damaged(id);
    return bytes;
  }
}

/** The one other key names a baseline. */
function isPath(key: string): boolean {
  return key.startsWith("/");
}
