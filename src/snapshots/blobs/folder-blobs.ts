import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Mutex } from "async-mutex";
import { type ProcessLock, tryLock, waitForLock } from "../../concurrency/process-lock.ts";
import { flushPaths } from "../../durability/flush-paths.ts";
import { DiskFullError, explainFullDisk, spareBytes } from "../../durability/reserve.ts";
import type { BlobStore } from "./blob-store.ts";

/** Blobs as files that only this user can read. None is read before its `put` has resolved, so it needs no draft. */
export class FolderBlobs implements BlobStore {
  /** Node has four threads for files, and the database's flush needs one. */
  readonly concurrency = 3;

  private readonly backupLock: string;
  /** Two deletions that tried the lock at once would take each other for a backup. */
  private readonly probing = new Mutex();

  constructor(private readonly root: string) {
    this.backupLock = join(root, "backup.lock");
  }

  async put(key: string, content: Buffer): Promise<void> {
    this.requireSpace();
    const path = join(this.root, key);
    const folder = dirname(path);
    const isNewFolder = await mkdir(folder, { recursive: true, mode: 0o700 }).catch(explainFullDisk);
    await writeFile(path, content, { mode: 0o600 }).catch(explainFullDisk);
    await flushPaths(path, folder, ...(isNewFolder ? [dirname(folder), this.root, dirname(this.root)] : []));
  }

  get(key: string): Promise<Buffer | undefined> {
    return readFile(join(this.root, key)).catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" ? undefined : Promise.reject(error),
    );
  }

  /** It rejects during a backup, and a later sweep deletes the blob. */
  async delete(key: string): Promise<void> {
    await this.probing.runExclusive(async () => {
      if (!existsSync(this.backupLock)) return;
      const lock = await tryLock(this.backupLock);
      if (!lock) throw new Error("A backup is under way.");
      lock.release({ forGood: true });
    });
    await rm(join(this.root, key), { force: true });
  }

  /** Keeps every process from deleting blobs, until the lock is released or this process ends. */
  keepAll(): Promise<ProcessLock> {
    return waitForLock(this.backupLock);
  }

  /** A full disk must not keep a sandbox from starting, or nothing could be deleted in it. */
  async check(): Promise<void> {}

  requireSpace(): void {
    if (spareBytes(this.root) < 0) throw new DiskFullError();
  }
}
