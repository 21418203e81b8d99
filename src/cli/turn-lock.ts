import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { BerthError } from "../protocol/errors.ts";
import type { DataFolder } from "../runtime/data-folder.ts";
import { type ProcessLock, tryLock } from "../concurrency/process-lock.ts";
import { warn } from "./progress.ts";

const ASK_EVERY_MS = 100;

/** The user gave up waiting. */
export class TurnCancelled extends BerthError {}

/**
 * Waits until no other command has a turn in this environment. The sandbox's own lock is given up between copying in,
 * running and copying out, and this one is not. It ends with its process, however that ends.
 */
export async function lockTurn(data: DataFolder, environment: string, signal?: AbortSignal): Promise<ProcessLock> {
  for (let attempts = 0; ; attempts++) {
    const lock = await tryLock(join(data.secrets, "turns", environment));
    if (lock) return lock;
    if (attempts === 0) warn("Another berth command has a turn in this environment. Waiting for it to end.");
    if (signal?.aborted) throw new TurnCancelled("aborted", "The message was not sent.");
    await pause(ASK_EVERY_MS);
  }
}
