import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTree } from "../../../../test/support/file-tree.ts";
import { lockFile } from "./file-lock.ts";

/** Starts bubblewrap with the lock open, and lets go of it here. */
async function heldByBubblewrap(...args) {
  const path = join(fileTree({ lock: "" }), "lock");
  const lock = await lockFile(path, AbortSignal.timeout(60_000), () => {});
  const full = openSync("/dev/full", "w");
  const child = spawn("bwrap", ["--unshare-user", "--unshare-pid", "--die-with-parent", "--bind", "/", "/", ...args], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore", lock.descriptor, full],
  });
  closeSync(full);
  lock.release();
  return { path, child, exited: once(child, "exit") };
}

test("the child of a bubblewrap that died as it forked does not keep the lock", async () => {
  // It dies at the report that it cannot write, which comes before it lets the child go on.
  const { path, exited } = await heldByBubblewrap("--info-fd", "4", "true");
  await exited;
  const lock = await lockFile(path, AbortSignal.timeout(30_000), () => {});
  expect(lock.descriptor).toBeGreaterThan(0);
  lock.release();
});

test("a living sandbox keeps it", async () => {
  const { path, child, exited } = await heldByBubblewrap("cat");
  await expect(lockFile(path, AbortSignal.timeout(2500), () => {})).rejects.toThrow();
  child.stdin.end();
  expect((await exited)[0]).toBe(0);
});
