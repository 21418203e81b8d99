import { unwatchFile, watchFile } from "node:fs";
import { readFile, rm, utimes } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setTimeout as pause } from "node:timers/promises";
import type { DiskLock, DiskLocks } from "../container/locks.ts";
import { unlessMissing, writeWhole } from "./folder-blobs.ts";
import { type ProcessLock, tryLock } from "./process-lock.ts";

const ASK_EVERY_MS = 100;

/** Locks for the processes of one machine. None is ever taken from a living holder, so none can be stale. */
export class FolderLocks implements DiskLocks {
  constructor(
    private readonly root: string,
    private readonly drafts: string,
  ) {}

  async acquire(disk: string, signal: AbortSignal, onWanted: () => void): Promise<DiskLock> {
    const path = this.pathOf(disk, "lock");
    let lock: ProcessLock | undefined = await waitFor(path, signal);
    watchFile(path, { persistent: false, interval: ASK_EVERY_MS }, onWanted);
    let isDeleted = false;
    return {
      write: async (manifest) => {
        if (!lock) throw new Error(`The lock on ${disk} was released.`);
        const file = this.pathOf(disk, "json");
        await (manifest === undefined
          ? rm(file, { force: true })
          : writeWhole(file, Readable.from([manifest]), this.drafts));
        isDeleted = manifest === undefined;
      },
      confirm: async () => {},
      release: () => {
        unwatchFile(path, onWanted);
        lock?.release({ forGood: isDeleted });
        lock = undefined;
      },
    };
  }

  read(disk: string): Promise<string | undefined> {
    return readFile(this.pathOf(disk, "json"), "utf8").catch(unlessMissing);
  }

  private pathOf(disk: string, extension: string): string {
    return join(this.root, `${disk}.${extension}`);
  }
}

/** Those who wait keep touching the file, which its holder watches. */
async function waitFor(path: string, signal: AbortSignal): Promise<ProcessLock> {
  for (;;) {
    const lock = await tryLock(path);
    if (lock) return lock;
    signal.throwIfAborted();
    await utimes(path, new Date(), new Date()).catch(unlessMissing);
    await pause(ASK_EVERY_MS);
  }
}
