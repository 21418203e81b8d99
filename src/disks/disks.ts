import { stat, writeFile } from "node:fs/promises";
import { BerthError, hasCode, unlessMissing } from "../protocol/errors.ts";
import type { FileState } from "../protocol/file-state.ts";
import type { Driver, Limits } from "../sandbox/driver.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { BlobStore } from "../snapshots/blobs/blob-store.ts";
import { addChanges, draftChanges, type IsProtected } from "../snapshots/changes.ts";
import { Objects } from "../snapshots/objects.ts";
import { Snapshots } from "../snapshots/snapshots.ts";
import { slideUnder } from "../snapshots/stack.ts";
import { EMPTY } from "../snapshots/tree.ts";
import type { DiskStore } from "../store/disk-store.ts";
import type { ObjectStore } from "../store/object-store.ts";
import { BaseFiles } from "./base-files.ts";
import { DiskLocks, type Owners } from "./disk-locks.ts";
import { contentOf, type DiskState, lostDisk } from "./disk-state.ts";
import { layersToKeep, stackLayers } from "./layer-plan.ts";
import { type Lease, sandboxUntil } from "./lease.ts";
import { Leases, type WaitOptions } from "./leases.ts";
import { noticesForFork } from "./notices.ts";
import { SpaceWatch } from "./space-watch.ts";

/** The layers of a disk that nobody has used for this long are deleted. Its snapshot has all the files. */
export const IDLE_LAYER_DAYS = 2;
const SWEEP_MS = 24 * 3_600_000;
/** A backup removes the stamp, to have what was deleted meanwhile swept up. */
const LOOK_MS = 60_000;

export interface DiskOptions {
  driver: Driver;
  blobs: BlobStore;
  store: { disks: DiskStore; objects: ObjectStore };
  owners: Owners;
  limits: Limits;
  /** A sandbox that has been idle for this long is stopped. */
  idleMs: number;
  maxAlive: number;
  /** The time of this file says when any process last swept. */
  sweepStamp: string;
}

/** A snapshot that stays readable until `release`, whatever becomes of its disk. */
export interface Pinned {
  snapshot: string;
  release(): Promise<void>;
}

/** A look into a sandbox, beside whoever has its lease. */
export interface Visit {
  sandbox: Sandbox;
  leave(): void;
}

/** Disks, and the sandboxes that run on them. */
export class Disks {
  readonly snapshots: Snapshots;
  private readonly leases: Leases;
  private readonly baseFiles: BaseFiles;
  private readonly space: SpaceWatch;
  private readonly sweeper = setInterval(() => this.sweepIfDue(), LOOK_MS).unref();
  private checked?: Promise<void>;
  private sweeping?: Promise<void>;

  constructor(readonly options: DiskOptions) {
    const { driver, blobs, store, owners, limits } = options;
    const objects = new Objects(store.objects, blobs, async (layer) => driver.layers?.remove(layer));
    this.snapshots = new Snapshots(objects);
    this.baseFiles = new BaseFiles(driver);
    const locks = new DiskLocks(store.disks, objects, owners);
    this.space = new SpaceWatch(driver.layers, () => this.leases.running.map(({ keeper }) => keeper));
    const { makeRoom } = this.space;
    this.leases = new Leases({ driver, snapshots: this.snapshots, limits, makeRoom }, locks, options);
  }

  /** Counts the sandboxes that run, idle ones included. */
  get alive(): number {
    return this.leases.alive;
  }

  /** Rejects with the cause and the fix when no sandbox can start. Only a success is remembered. */
  check(): Promise<void> {
    const { blobs, driver } = this.options;
    this.checked ??= blobs
      .check()
      .then(() => driver.check())
      .then(() => this.sweepIfDue());
    return this.checked.catch((error: unknown) => {
      this.checked = undefined;
      throw error;
    });
  }

  /**
   * Makes a disk that is empty, or has the present files of other disks, later ones on top. It waits for the leases of
   * those given by name. With `isFork`, the model is told what the new disk lacks.
   */
  async create(name: string, from: (string | Lease)[] = [], { isFork = false } = {}): Promise<void> {
    const pins: (() => Promise<void>)[] = [];
    const pinned = async (state: DiskState): Promise<DiskState> => {
      pins.push(await this.snapshots.pin(...contentOf(state).holds));
      return state;
    };
    try {
      const fork = async ({ copy }: Lease): Promise<DiskState> => {
        const original = await copy.freeze();
        return pinned({ ...(await this.forkOf(original)), notices: isFork ? noticesForFork(original) : [] });
      };
      let stacked: DiskState | undefined;
      // One lease at a time, so that two creates cannot wait for each other.
      for (const source of from) {
        const upper = await (typeof source === "string" ? this.withLease(source, fork) : fork(source));
        stacked = stacked ? await this.stack(stacked, upper, pinned) : upper;
      }
      await this.insert(name, stacked ?? { head: EMPTY, notices: [], processes: [], layers: [] });
    } finally {
      await Promise.all(pins.map((release) => release()));
    }
  }

  /** Makes a disk with a snapshot from another's past, which must be held. The other disk is not disturbed. */
  async createAt(name: string, snapshot: string, original: string): Promise<void> {
    const state = await this.forkOf({ ...(await this.stateOf(original)), head: snapshot });
    // Without the lease, the original's layers may go at any moment. They only save time.
    await this.insert(name, state).catch(() => this.insert(name, { ...state, layers: [] }));
  }

  /** Stops the sandbox, and leaves on its disk only what has changed since a snapshot. Gives the paths that it left out. */
  async keepChanges(lease: Lease, from: string, isProtected: IsProtected): Promise<string[]> {
    await lease.stop();
    const { disk } = lease.copy;
    return this.snapshots.draft(EMPTY, async (draft) => {
      const leftOut = await draftChanges(this.snapshots, draft, { from, to: disk.state.head }, isProtected);
      // The first fork writes a layer with just these files, which all later ones share.
      await disk.save({ head: await draft.finish(), layers: [], upper: undefined });
      return leftOut;
    });
  }

  /** Stops the sandbox, and adds the changes that another disk has kept. */
  async addChanges(lease: Lease, from: string, isProtected: IsProtected): Promise<void> {
    await lease.stop();
    const own = await lease.copy.freeze();
    await this.withLease(from, async ({ copy }) => {
      const changes = await copy.freeze();
      await this.snapshots.draft(own.head, async (draft) => {
        const isOverlay = await addChanges(this.snapshots, draft, changes.head, isProtected);
        const head = await draft.finish();
        const layers = isOverlay ? stackLayers(own, changes, head) : own.layers;
        await lease.copy.disk.save({ head, layers: layersToKeep(layers, (await this.snapshots.totals(head)).room) });
      });
    });
  }

  /** Keeps work of one name to one caller at a time, in all processes. The lock is the lease of an empty disk. */
  async oneAtATime<T>(name: string, work: () => Promise<T>, options?: WaitOptions): Promise<T> {
    await this.create(name).catch((error) => hasCode(error, "already_exists") || Promise.reject(error));
    const lease = await this.lease(name, options).catch(unlessMissing);
    if (!lease) return this.oneAtATime(name, work, options);
    try {
      return await work();
    } finally {
      await lease.copy.disk.remove().finally(() => lease.release());
    }
  }

  remove(name: string): Promise<void> {
    return this.withLease(name, async ({ copy }) => {
      await copy.discard();
      await copy.disk.remove();
    });
  }

  /** No sandbox runs until the lease's `start`. */
  lease(name: string, options?: WaitOptions): Promise<Lease> {
    return this.leases.acquire(name, options);
  }

  async withLease<T>(name: string, work: (lease: Lease) => Promise<T>, options?: WaitOptions): Promise<T> {
    const lease = await this.lease(name, options);
    try {
      return await work(lease);
    } finally {
      await lease.release();
    }
  }

  /** Needs no lease while the sandbox is alive in this process. Whatever stops the sandbox also ends the visit's calls. */
  async visit(name: string, options?: WaitOptions): Promise<Visit> {
    const { copy, leave } = await this.leases.visit(name, true, options);
    const left = new AbortController();
    left.signal.addEventListener("abort", leave);
    return { sandbox: sandboxUntil(copy, left.signal), leave: () => left.abort() };
  }

  /** Names the living process that has the disk, unless that is this one. */
  async otherOwnerOf(name: string): Promise<string | undefined> {
    const { store, owners } = this.options;
    const owner = (await store.disks.find(name))?.owner;
    return owner && owner !== owners.id && (await owners.living()).has(owner) ? owner : undefined;
  }

  /** Keeps other processes off a disk across several leases. Resolves with the function that ends that. */
  async reserve(name: string, options?: WaitOptions): Promise<() => void> {
    return (await this.leases.visit(name, false, options)).leave;
  }

  /** The files as they are once the present lease has ended. */
  pin(name: string): Promise<Pinned> {
    return this.withLease(name, async (lease) => {
      const snapshot = await lease.checkpoint();
      return { snapshot, release: await this.snapshots.pin(snapshot) };
    });
  }

  /** Counts the regular files that differ from the base image. During a run, it goes by the last checkpoint. */
  async measure(name: string): Promise<{ files: number; bytes: number }> {
    const copy = this.leases.running.find(({ disk }) => disk.name === name);
    if (this.leases.isIdle(name)) await copy?.checkpoint().catch(() => {});
    for (;;) {
      const { head } = await this.stateOf(name);
      try {
        const { files, bytes } = await this.snapshots.totals(head);
        return { files, bytes };
      } catch (error) {
        // The head may have moved on, and this snapshot gone.
        if ((await this.stateOf(name)).head === head) throw error;
      }
    }
  }

  /** Gives nothing if the disk's image no longer has the file as it was. */
  async readBaseFile(name: string, path: string, was: FileState & { type: "file" }): Promise<Buffer | undefined> {
    return this.baseFiles.read((await this.stateOf(name)).image, path, was);
  }

  /** Deletes what crashes left, and the layers of idle disks. */
  async sweep(): Promise<void> {
    const images = new Set<string>();
    const idleSince = Date.now() - IDLE_LAYER_DAYS * 24 * 3_600_000;
    const living = await this.options.owners.living();
    for (const { name, state, owner, used_at } of await this.options.store.disks.all()) {
      const { image = "", layers, upper }: DiskState = JSON.parse(state);
      images.add(image);
      if (used_at < idleSince && !living.has(owner ?? "") && (layers.length > 0 || upper)) await this.dropLayers(name);
    }
    await Promise.all([this.snapshots.sweep(), this.options.driver.sweep(images)]);
  }

  /** Stops every sandbox, leased ones too. */
  async close(): Promise<void> {
    this.space.close();
    clearInterval(this.sweeper);
    await this.sweeping;
    await Promise.all([this.leases.close(), this.baseFiles.close()]);
    await this.snapshots.objects.settled();
    await this.options.driver.close?.();
  }

  async insert(name: string, state: DiskState): Promise<void> {
    if (await this.options.store.disks.insert(name, contentOf(state))) return;
    throw new BerthError("already_exists", `${name} already exists.`);
  }

  /** Housekeeping must neither stop a run nor hold it up. */
  private sweepIfDue(): void {
    const { sweepStamp } = this.options;
    const sweep = async (): Promise<void> => {
      const sweptAt = (await stat(sweepStamp).catch(() => undefined))?.mtimeMs ?? 0;
      if (Date.now() - sweptAt < SWEEP_MS) return;
      await writeFile(sweepStamp, "");
      await this.sweep();
    };
    this.sweeping = Promise.resolve(this.sweeping)
      .then(sweep)
      .catch(() => {});
  }

  private async stateOf(name: string): Promise<DiskState> {
    const row = await this.options.store.disks.find(name);
    if (!row) throw lostDisk(name);
    return JSON.parse(row.state);
  }

  /** Installed packages tie a fork to their image. Other files do not, or saved agents would never get a new one. */
  private async forkOf({ head, image, layers }: DiskState): Promise<DiskState> {
    const followsImage = !(await this.snapshots.find(head, "/usr"));
    return {
      head,
      image,
      followsImage,
      layers: layers.filter(({ canReopen }) => !canReopen),
      notices: [],
      processes: [],
    };
  }

  private stack(
    lower: DiskState,
    upper: DiskState,
    hold: (state: DiskState) => Promise<DiskState>,
  ): Promise<DiskState> {
    return this.snapshots.draft(upper.head, async (draft) => {
      await slideUnder(this.snapshots, draft, lower.head);
      const head = await draft.finish();
      const layers = layersToKeep(stackLayers(lower, upper, head), (await this.snapshots.totals(head)).room);
      const { image, followsImage } = lower.followsImage && (!upper.followsImage || !lower.image) ? upper : lower;
      return hold({ ...lower, head, layers, image, followsImage });
    });
  }

  private dropLayers(name: string): Promise<void> {
    return this.withLease(name, async (lease) => {
      await lease.checkpoint();
      await lease.stop();
      await lease.copy.disk.save({ layers: [], upper: undefined });
    });
  }
}
