import { BerthError } from "../../../protocol/errors.ts";
import type { DiskSize, Driver, FrozenContents, Guest, Limits, LockedDisk } from "../../driver.ts";
import type { BlobStore } from "./blobs.ts";
import { boot } from "./boot.ts";
import type { ContainerContents, Platform } from "./container-contents.ts";
import { ContainerDisk } from "./container-disk.ts";
import { ContainerGuest } from "./container-guest.ts";
import type { Launcher } from "./launcher.ts";
import { LayerStore, userOf } from "./layer-store.ts";
import type { DiskLocks } from "./locks.ts";
import { DISK_NAME, lostDisk, type Manifest, newId, parseManifest, UNFINISHED } from "../../../bundle/manifest.ts";

/** Only a disk that is being made, or that exists, has a holder. */
const CREATE_WAIT_MS = 30_000;

export interface ContainerOptions {
  launcher: Launcher;
  blobs: BlobStore;
  locks: DiskLocks;
  /** The guest, bundled into one file. */
  guestPath: string;
  /** The launcher enforces all but the disk's. */
  limits: Limits;
}

/** Sandboxes in containers that keep nothing. A disk is a list of layers, which the guest applies and adds to. */
export class ContainerDriver implements Driver {
  private readonly platform: Platform;

  constructor(private readonly options: ContainerOptions) {
    const { launcher, blobs, guestPath, limits } = options;
    this.platform = { store: new LayerStore(blobs), limits, boot: () => boot(launcher, guestPath, limits) };
  }

  async check(): Promise<void> {
    await this.options.launcher.check();
    // Housekeeping must neither stop a run nor hold it up.
    void this.sweep().catch(() => {});
  }

  async sweep(): Promise<void> {
    await Promise.all([this.options.launcher.removeLeftovers(), this.platform.store.sweep(this.options.locks)]);
  }

  /** A guest on the plain image, of which nothing is saved. */
  async startThrowaway(): Promise<Guest> {
    return new ContainerGuest(await this.platform.boot(), this.options.limits, { load: async () => [] });
  }

  async create(disk: string, contents: FrozenContents[]): Promise<void> {
    if (!DISK_NAME.test(disk)) {
      const message = `${JSON.stringify(disk)} cannot name a disk. Use letters, digits, - and _.`;
      throw new BerthError("invalid_request", message);
    }
    const requireFree = async (): Promise<void> => {
      if (await this.find(disk)) throw new BerthError("already_exists", `${disk} already exists.`);
    };
    // Asking for the lock would stop the sandbox of a disk that exists.
    await requireFree();
    const lock = await this.options.locks.acquire(disk, AbortSignal.timeout(CREATE_WAIT_MS), () => {});
    try {
      await requireFree();
      const manifest = stack((contents as ContainerContents[]).map((source) => source.manifest));
      await lock.write(UNFINISHED);
      await this.platform.store.retain(manifest.layers, userOf(disk, manifest.id));
      await lock.write(JSON.stringify(manifest));
    } finally {
      lock.release();
    }
  }

  async measure(disk: string): Promise<DiskSize> {
    return (await this.require(disk)).size;
  }

  async lock(disk: string, signal: AbortSignal, onWanted: () => void): Promise<LockedDisk> {
    await this.require(disk);
    const lock = await this.options.locks.acquire(disk, signal, onWanted);
    try {
      return new ContainerDisk(this.platform, disk, lock, await this.require(disk));
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  private async find(disk: string): Promise<Manifest | undefined> {
    return DISK_NAME.test(disk) ? parseManifest(await this.options.locks.read(disk)) : undefined;
  }

  private async require(disk: string): Promise<Manifest> {
    const manifest = await this.find(disk);
    if (!manifest) throw lostDisk(DISK_NAME.test(disk) ? disk : JSON.stringify(disk));
    return manifest;
  }
}

/** Later sources on top. Files that several of them have count twice in the size, until the first save. */
function stack(sources: Manifest[]): Manifest {
  const all = sources.flatMap(({ layers }) => layers);
  const ids = all.map(({ id }) => id);
  const sum = (field: keyof DiskSize): number => sources.reduce((total, { size }) => total + size[field], 0);
  return {
    id: newId(),
    image: sources[0]?.image,
    layers: all
      .filter(({ id }, index) => ids.lastIndexOf(id) === index)
      .map((layer, index) => ({ ...layer, generation: index + 1, isInherited: true })),
    size: { files: sum("files"), bytes: sum("bytes") },
  };
}
