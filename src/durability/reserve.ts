import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { BerthError } from "../protocol/errors.ts";

/** Agents' files never take the last of a disk, so that the database can still record what happens, and deletions. */
export const RESERVE_BYTES = 256 * 1024 * 1024;
/** On a small disk, the reserve is this share of it. */
const RESERVE_SHARE = 0.1;

/** The room that agents may still use. It is negative once the reserve is being used. */
export function spareBytes(folder: string): number {
  if (!existsSync(folder)) return spareBytes(dirname(folder));
  const { bavail, blocks, bsize } = statfsSync(folder);
  return bavail * bsize - Math.min(RESERVE_BYTES, blocks * bsize * RESERVE_SHARE);
}

export class DiskFullError extends BerthError {
  constructor() {
    super(
      "failed_precondition",
      "The disk that holds Berth's data folder is full. Free some space, or delete environments.",
    );
  }
}
