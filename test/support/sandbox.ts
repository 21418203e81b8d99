import { chmodSync, lstatSync, mkdirSync, mkdtempSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SandboxPool } from "../../src/disks/disks.ts";
import type { Limits } from "../../src/sandbox/driver.ts";
import { removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { LocalDriver } from "../../src/sandbox/drivers/local/local-driver.ts";
import type { Sandbox } from "../../src/sandbox/sandbox.ts";
import { packagePath } from "../../src/settings/package-path.ts";

export const GUEST_PATH = packagePath("dist/guest.cjs");
export const TEST_LIMITS: Limits = { memoryMb: 4096, processes: 1024, cpus: 2, diskMb: 10_240 };

export interface TestPoolOptions {
  limits?: Partial<Limits>;
  idleMs?: number;
  maxAlive?: number;
  /** The `folder` of another test pool, to share its disks. */
  folder?: string;
}

/** A pool of real sandboxes in a temporary folder. */
export function testPool(options: TestPoolOptions = {}) {
  const { limits, idleMs = 60_000, maxAlive = 16 } = options;
  const home = mkdtempSync(join(tmpdir(), "berth-test-"));
  chmodSync(home, 0o711);
  const folder = options.folder ?? shareBaseImages(join(home, "sandboxes"));
  const driver = new LocalDriver({ folder, guestPath: GUEST_PATH, limits: { ...TEST_LIMITS, ...limits } });
  const pool = new SandboxPool(driver, { idleMs, maxAlive });
  const dispose = async () => {
    await pool.close();
    await removeTree(home);
  };
  return { pool, driver, folder, dispose };
}

/**
 * Makes a driver's folder (`<data dir>/sandboxes`) take its base image from a cache that all tests share,
 * since building one takes a second or two. The driver deletes outdated images from it.
 */
export function shareBaseImages(folder: string): string {
  const cache = join(tmpdir(), `berth-test-bases-${process.getuid?.()}`);
  mkdirSync(cache, { recursive: true, mode: 0o711 });
  if (lstatSync(cache).uid !== process.getuid?.()) throw new Error(`${cache} belongs to another user. Delete it.`);
  mkdirSync(folder, { recursive: true });
  symlinkSync(cache, join(folder, "bases"));
  return folder;
}

export function bash(sandbox: Sandbox, script: string, timeoutMs = 60_000) {
  return sandbox.exec({ argv: ["bash", "-c", script], timeoutMs, maxOutputBytes: 100_000 });
}

/** Runs a script in a turn of its own, and returns what it printed. The script must succeed. */
export async function runOn(pool: SandboxPool, disk: string, script: string) {
  const lease = await pool.lease(disk);
  try {
    const { exitCode, stdout, stderr } = await bash(lease.sandbox, `set -e\n${script}`);
    if (exitCode !== 0) throw new Error(`The script ended with status ${exitCode}: ${stderr}`);
    return stdout.trim();
  } finally {
    lease.release();
  }
}
