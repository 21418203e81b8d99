import { mkdirSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../protocol/errors.ts";

const RETRY_MS = 100;

export interface ProcessLock {
  /** With `forGood`, the file goes too. */
  release(options?: { forGood: boolean }): void;
}

/**
 * Locks a file until this process ends, unless somebody holds it. Node has no call for that and macOS no `flock`
 * program, but SQLite locks files on every system. Nothing else in this process may open the file.
 */
export async function tryLock(path: string): Promise<ProcessLock | undefined> {
  const { default: Sqlite } = await import("libsql");
  const inode = (): number | undefined => statSync(path, { throwIfNoEntry: false })?.ino;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const before = inode();
  const file = new Sqlite(path);
  try {
    file.exec("pragma busy_timeout = 0; pragma journal_mode = memory; begin exclusive");
  } catch (error) {
    file.close();
    if (hasCode(error, "SQLITE_BUSY")) return undefined;
    throw error;
  }
  if (before === undefined || before !== inode()) {
    // The file that was opened may be one that its last holder has deleted.
    file.close();
    return tryLock(path);
  }
  return {
    release(options) {
      try {
        if (options?.forGood) rmSync(path, { force: true });
      } catch {
        // A file that stays behind holds nobody up.
      }
      file.close();
    },
  };
}

export async function waitForLock(path: string): Promise<ProcessLock> {
  for (; ; await sleep(RETRY_MS)) {
    const lock = await tryLock(path);
    if (lock) return lock;
  }
}
