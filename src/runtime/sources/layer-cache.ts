import { randomBytes } from "node:crypto";
import type { Disks } from "../../disks/disks.ts";
import type { Lease } from "../../disks/lease.ts";
import { unlessMissing } from "../../protocol/errors.ts";
import type { CacheKey, SourceCacheStore } from "../../store/source-cache-store.ts";
import type { KeptFile } from "../agents/bundles.ts";

export const LIMITS = { layers: 100, bytes: 10 * 1024 ** 3 };
/** Longer than any request can take to fetch its sources. */
const ABANDONED_AFTER_MS = 24 * 3_600_000;

export interface Layer {
  disk: string;
  /** Its part of the agent's bundle. */
  agentFiles: KeptFile[];
}

/** The disks of one request. */
export interface Scratch {
  create(from?: (string | Lease)[]): Promise<string>;
}

/**
 * Frozen layers of sources and of setup scripts. A request works only on forks of its own, which copy nothing, so the
 * cache may drop an entry at any time, from any process.
 */
export class LayerCache {
  private readonly filling = new Map<string, Promise<unknown>>();

  constructor(
    private readonly store: SourceCacheStore,
    private readonly disks: Disks,
    private readonly limits = LIMITS,
  ) {}

  /** The disks that `work` creates are removed after it. Each has a row, so that a killed process leaks none for good. */
  async withScratch<T>(project: string, work: (scratch: Scratch) => Promise<T>): Promise<T> {
    const disks: string[] = [];
    const create = async (from: (string | Lease)[] = []): Promise<string> => {
      const disk = await this.reserve(project);
      disks.push(disk);
      await this.disks.create(disk, from);
      return disk;
    };
    try {
      return await work({ create });
    } finally {
      await Promise.allSettled(disks.map((disk) => this.drop(disk)));
    }
  }

  /** A scratch disk with the layer. Requests in one process that want the same one wait for the first. */
  async obtain(key: CacheKey, scratch: Scratch, build: () => Promise<Layer & { bytes: number }>): Promise<Layer> {
    const name = JSON.stringify(key);
    while (this.filling.has(name)) await this.filling.get(name);
    const layer = this.fork(key, scratch).then(async (cached) => cached ?? this.keep(key, await build()));
    this.filling.set(
      name,
      Promise.allSettled([layer]).then(() => this.filling.delete(name)),
    );
    return layer;
  }

  /** The next request builds the layer anew. */
  async forget(key: CacheKey): Promise<void> {
    const cached = await this.store.use(key);
    if (cached) await this.drop(cached.disk);
  }

  /** A scratch disk with the layer, if the cache has it now. */
  async fork(key: CacheKey, scratch: Scratch): Promise<Layer | undefined> {
    const cached = await this.store.use<KeptFile[]>(key);
    if (!cached) return undefined;
    const disk = await scratch.create([cached.disk]).catch(unlessMissing);
    if (!disk) await this.drop(cached.disk);
    return disk ? { disk, agentFiles: cached.agentFiles } : undefined;
  }

  private async keep(key: CacheKey, layer: Layer & { bytes: number }): Promise<Layer> {
    const disk = await this.reserve(key.project);
    await this.disks.create(disk, [layer.disk]);
    await this.store.publish(disk, key, layer);
    const surplus = await this.store.surplus(this.limits, Date.now() - ABANDONED_AFTER_MS);
    await Promise.allSettled(surplus.map((each) => this.drop(each)));
    return layer;
  }

  private async reserve(project: string): Promise<string> {
    const disk = `source-${randomBytes(16).toString("hex")}`;
    await this.store.reserve(project, disk);
    return disk;
  }

  /** If this fails the row stays, and a later `keep` tries again. */
  private async drop(disk: string): Promise<void> {
    await this.disks.remove(disk).catch(unlessMissing);
    await this.store.delete(disk);
  }
}
