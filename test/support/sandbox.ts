import { chmodSync, lstatSync, mkdirSync, mkdtempSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Disks } from "../../src/disks/disks.ts";
import type { Limits } from "../../src/sandbox/driver.ts";
import { removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { LocalDriver } from "../../src/sandbox/drivers/local/local-driver.ts";
import type { Sandbox } from "../../src/sandbox/sandbox.ts";
import { packagePath } from "../../src/settings/package-path.ts";
import { openDisks } from "./open-disks.ts";

export const GUEST_PATH = packagePath("dist/guest.cjs");
export const TEST_LIMITS: Limits = { memoryMb: 4096, processes: 1024, cpus: 2, diskMb: 10_240 };

export interface TestDiskOptions {
  limits?: Partial<Limits>;
  idleMs?: number;
  maxAlive?: number;
  /** The `home` of other test disks, to share them as another process would. */
  home?: string;
}

/** Real disks and sandboxes in a temporary folder. `makeDriver` gets the driver's folder and the limits. */
export async function testDisks(options: TestDiskOptions & { image?: string } = {}, makeDriver = localDriver) {
  const home = options.home ?? mkdtempSync(join(tmpdir(), "berth-test-"));
  const folder = join(home, "sandboxes");
  if (!options.home) chmodSync(home, 0o711);
  if (!options.home && makeDriver === localDriver) shareBaseImages(folder);
  const limits = { ...TEST_LIMITS, ...options.limits };
  const driver = makeDriver({ folder, guestPath: GUEST_PATH, limits, image: options.image });
  const opened = await openDisks(home, { ...options, driver, limits });
  const dispose = async () => {
    await opened.close();
    if (!options.home) await removeTree(home);
  };
  return { ...opened, driver, home, folder, dispose };
}

const localDriver = (options) => new LocalDriver(options);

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

/** A lease whose sandbox can be used. */
export async function started(disks: Disks, disk: string, signal?: AbortSignal) {
  const lease = await disks.lease(disk, { signal });
  await lease.start().catch((error) => lease.release().then(() => Promise.reject(error)));
  return lease;
}

/** Runs a script in a turn of its own, and returns what it printed. The script must succeed. */
export function runOn(disks: Disks, disk: string, script: string) {
  return disks.withLease(disk, async (lease) => {
    await lease.start();
    const { exitCode, stdout, stderr } = await bash(lease.sandbox, `set -e\n${script}`);
    if (exitCode !== 0) throw new Error(`The script ended with status ${exitCode}: ${stderr}`);
    await lease.checkpoint({ endsTurn: true });
    return stdout.trim();
  });
}
