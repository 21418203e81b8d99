import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { HELPER_ENV, touch } from "./host.ts";
import { killStrandedHolders } from "./stranded.ts";

const ASK_EVERY_MS = 100;
const TRIES_BETWEEN_LOOKS = 10;

export interface FileLock {
  /** The lock lasts while any process has this open. */
  descriptor: number;
  release(): void;
}

/** Takes `flock` on an existing file. Those who wait keep touching the file, which the holder hears as `onWanted`. */
export async function lockFile(path: string, signal: AbortSignal, onWanted: () => void): Promise<FileLock> {
  const descriptor = fs.openSync(path, "r");
  try {
    for (let tries = 1; !(await tryLock(descriptor)); tries++) {
      signal.throwIfAborted();
      touch(path);
      if (tries % TRIES_BETWEEN_LOOKS === 0) killStrandedHolders(fs.fstatSync(descriptor));
    }
  } catch (error) {
    fs.closeSync(descriptor);
    throw error;
  }
  if (fs.fstatSync(descriptor).ino !== fs.statSync(path, { throwIfNoEntry: false })?.ino) {
    // The last holder deleted the file.
    fs.closeSync(descriptor);
    return lockFile(path, signal, onWanted);
  }
  fs.watchFile(path, { persistent: false, interval: ASK_EVERY_MS }, onWanted);
  return {
    descriptor,
    release: () => {
      fs.unwatchFile(path, onWanted);
      fs.closeSync(descriptor);
    },
  };
}

/** Node cannot call flock(2), but a lock that a child takes on a shared descriptor outlives the child. */
async function tryLock(descriptor: number): Promise<boolean> {
  const child = spawn("flock", ["-w", String(ASK_EVERY_MS / 1000), "3"], {
    env: HELPER_ENV,
    stdio: ["ignore", "ignore", "ignore", descriptor],
    detached: true,
  });
  const [status] = (await once(child, "exit")) as [number | null];
  if (status !== 0 && status !== 1) throw new Error(`flock failed with status ${status}.`);
  return status === 0;
}
