import { Readable } from "node:stream";
import type { BlobStore } from "./blobs.ts";
import type { DiskLocks } from "./locks.ts";
import { type Layer, newId, parseManifest } from "./manifest.ts";

/** Nothing takes this long between marking a layer and naming it in a manifest, or reading it. */
const ABANDONED_MS = 24 * 3_600_000;
const PIN = "pin";

type Layers = Pick<Layer, "id">[];

/** A disk's name among the users of its layers. */
export function userOf(disk: string, id: string): string {
  return `${id}.${disk}`;
}

/**
 * Layers, each with an empty blob for each of its users. One is deleted with its last user. A user is added only while
 * another is known to stay, so no lock is needed.
 */
export class LayerStore {
  constructor(private readonly blobs: BlobStore) {}

  async add(content: Readable, user: string): Promise<string> {
    const id = newId();
    try {
      await this.retain([{ id }], user);
      await this.blobs.put(`layers/${id}`, content);
      return id;
    } catch (error) {
      content.destroy();
      await this.release([{ id }], user);
      throw error;
    }
  }

  read({ id }: Layer): Promise<Readable | undefined> {
    return this.blobs.get(`layers/${id}`);
  }

  async retain(layers: Layers, user: string): Promise<void> {
    await Promise.all(layers.map(({ id }) => this.blobs.put(`uses/${id}/${user}`, Readable.from([]))));
  }

  /** Keeps layers for a short while, whatever becomes of their disk. Resolves with the way to let go. */
  async pin(layers: Layers): Promise<() => Promise<void>> {
    const user = PIN + newId();
    await this.retain(layers, user);
    return () => this.release(layers, user);
  }

  /** Never rejects: what a failure leaves is swept later. */
  async release(layers: Layers, user: string): Promise<void> {
    const releaseOne = async (id: string): Promise<void> => {
      await this.blobs.delete(`uses/${id}/${user}`);
      await this.deleteIfUnused(id);
    };
    await Promise.allSettled(layers.map(({ id }) => releaseOne(id)));
  }

  /** Deletes what crashes left. The layers of a disk that `locks` has never heard of stay: it may be the wrong database. */
  async sweep(locks: DiskLocks): Promise<void> {
    const before = Date.now() - ABANDONED_MS;
    const used = new Set<string>();
    for await (const { key, modifiedMs } of this.blobs.list("uses/")) {
      const [, id = "", user = ""] = key.split("/");
      if (modifiedMs < before && (await isAbandoned(id, user, locks))) await this.release([{ id }], user);
      else used.add(id);
    }
    for await (const { key, modifiedMs } of this.blobs.list("layers/")) {
      const id = key.slice("layers/".length);
      if (modifiedMs < before && !used.has(id)) await this.deleteIfUnused(id);
    }
  }

  private async deleteIfUnused(id: string): Promise<void> {
    for await (const _ of this.blobs.list(`uses/${id}/`)) return;
    await this.blobs.delete(`layers/${id}`);
  }
}

async function isAbandoned(layer: string, user: string, locks: DiskLocks): Promise<boolean> {
  if (user.startsWith(PIN)) return true;
  const disk = user.slice(user.indexOf(".") + 1);
  const text = await locks.read(disk);
  if (text === undefined) return false;
  const manifest = parseManifest(text);
  return !manifest || userOf(disk, manifest.id) !== user || !manifest.layers.some(({ id }) => id === layer);
}
