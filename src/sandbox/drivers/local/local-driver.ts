import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { flushPaths } from "../../../durability/flush-paths.ts";
import { BerthError } from "../../../protocol/errors.ts";
import type { Diagnosis } from "../../diagnosis.ts";
import type { DiskSize, Driver, FrozenContents } from "../../driver.ts";
import { diagnose } from "./diagnose.ts";
import { DiskCapture } from "./disk-capture.ts";
import { DiskRestore } from "./disk-restore.ts";
import { lockFile } from "./file-lock.ts";
import { MAX_MOUNTABLE } from "./flatten.ts";
import { hasCode, newId } from "./host/system.ts";
import { Launcher, type LocalContents, type LocalOptions } from "../container/launcher.ts";
import { countFiles } from "./layer-sizes.ts";
import { LocalDisk, lostDisk } from "./local-disk.ts";
import { findManifest, type Manifest, writeManifest } from "../../../bundle/manifest.ts";
import { requirePrograms } from "./host/requirements.ts";
import { sweep } from "./sweep.ts";

const DISK_NAME = /^[\w-][\w.:@+-]{0,199}$/;
/** No base has this id, so a disk that names it moves to the current one, with a notice. */
const LEFT_BEHIND = "0";

/** Sandboxes on this machine: bubblewrap around overlays of the host's /usr, or of an image. */
export class LocalDriver implements Driver {
  private readonly launcher: Launcher;

  constructor(private readonly options: LocalOptions) {
    this.launcher = new Launcher(options);
  }

  /** Goes through every step of a real start, but spares Node's boot. */
  async check(): Promise<void> {
    const probe = await this.launcher.startThrowaway({ nodeArguments: ["--version"] });
    probe.stdout.resume();
    await probe.exited;
    if (!probe.succeeded) throw probe.startFailure();
    // Housekeeping must not stop a run. Two processes may also sweep the same thing at once.
    await this.sweep().catch(() => {});
  }

  sweep(): Promise<void> {
    return sweep(this.launcher.folder, this.launcher.store);
  }

  diagnose(): Promise<Diagnosis[]> {
    return diagnose(this.launcher, this.options);
  }

  capture(): DiskCapture {
    return new DiskCapture(this, this.launcher);
  }

  restore(): DiskRestore {
    return new DiskRestore(this, this.launcher);
  }

  async create(disk: string, contents: FrozenContents[]): Promise<void> {
    if (!DISK_NAME.test(disk)) {
      throw new BerthError(
        "invalid_request",
        `${JSON.stringify(disk)} cannot name a disk. Use letters, digits, - and _.`,
      );
    }
    this.launcher.prepareFolder();
    const { store, folder } = this.launcher;
    const sources = contents as LocalContents[];
    const stacked = sources.flatMap(({ pin }) => pin.layers);
    // Overlayfs takes a layer only once, and its highest place is the one that shows.
    const frozen = stacked.filter((layer, index) => stacked.lastIndexOf(layer) === index);
    const base = this.baseFor(sources);
    const user = newId();
    const writable = newId();
    const draft = join(folder, "scratch", user);
    try {
      store.create(user, writable);
      store.retain(frozen, user);
      mkdirSync(draft);
      writeFileSync(join(draft, "lock"), "");
      writeManifest(draft, { user, base, frozen, writable });
      await flushPaths(join(draft, "manifest.json"), draft, ...store.foldersOf(frozen, writable));
      renameSync(draft, join(folder, "disks", disk));
    } catch (error) {
      rmSync(draft, { recursive: true, force: true });
      await store.release([...frozen, writable], user);
      throw hasCode(error, "ENOTEMPTY", "EEXIST") ? new BerthError("already_exists", `${disk} already exists.`) : error;
    }
    await flushPaths(join(folder, "disks"));
  }

  async measure(disk: string): Promise<DiskSize> {
    const { store, folder, runScript } = this.launcher;
    for (;;) {
      const read = (): Manifest | undefined =>
        DISK_NAME.test(disk) ? findManifest(join(folder, "disks", disk)) : undefined;
      const manifest = read();
      if (!manifest) throw lostDisk(disk);
      const layers = [...manifest.frozen, manifest.writable];
      try {
        if (!layers.every((layer) => store.exists(layer))) throw lostDisk(disk);
        return await countFiles(layers.filter((layer) => !store.isEmpty(layer)).slice(-MAX_MOUNTABLE), runScript);
      } catch (error) {
        // Unless the lock's holder has flattened the chain in the meantime.
        if (isDeepStrictEqual(read(), manifest)) throw error;
      }
    }
  }

  async lock(disk: string, signal: AbortSignal, onWanted: () => void): Promise<LocalDisk> {
    if (!DISK_NAME.test(disk)) throw lostDisk(JSON.stringify(disk));
    this.launcher.prepareFolder();
    const folder = join(this.launcher.folder, "disks", disk);
    const lock = await lockFile(join(folder, "lock"), signal, onWanted).catch((error: unknown) => {
      if (hasCode(error, "ENOENT")) requirePrograms();
      throw hasCode(error, "ENOENT") ? lostDisk(disk, error) : error;
    });
    try {
      const manifest = findManifest(folder);
      if (!manifest) throw lostDisk(disk);
      const locked = new LocalDisk(this.launcher, folder, lock, manifest);
      locked.noticeCutOff();
      // Only stacking several long chains gets this far.
      await locked.shorten(MAX_MOUNTABLE);
      return locked;
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  /** Installed packages tie a new disk to their base. Other files do not, or saved agents would never get a new image. */
  private baseFor(sources: LocalContents[]): string {
    const { bases, store } = this.launcher;
    const tied = sources.find(({ pin }) => pin.layers.some((layer) => !store.isPartEmpty(layer, "usr")));
    if (tied && bases.isStillThere(tied.base)) return tied.base;
    const current = bases.currentId();
    const other = sources.find(({ base }) => base !== current)?.base;
    if (other === undefined) return current;
    return bases.isStillThere(other) ? LEFT_BEHIND : other;
  }
}
