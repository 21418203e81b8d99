import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { BerthError } from "../protocol/errors.ts";

/** Agents' files never take the last of a disk, so that the database can still record what happens, and deletions. */
export const RESERVE_BYTES = 256 * 1024 * 1024;
const RESERVE_INODES = 65_536;
/** On a small disk, the reserve is this share of it. */
const RESERVE_SHARE = 0.1;

/** The room that agents may still use. It is negative once the reserve is being used, of bytes or of inodes. */
export function spareBytes(folder: string): number {
  if (!existsSync(folder)) return spareBytes(dirname(folder));
  const { bavail, blocks, bsize, ffree, files } = statfsSync(folder);
  if (ffree < Math.min(RESERVE_INODES, files * RESERVE_SHARE)) return -1;
  return bavail * bsize - Math.min(RESERVE_BYTES, blocks * bsize * RESERVE_SHARE);
}

/** Rethrows an error, as a `DiskFullError` if it says that a filesystem or a quota has no room. */
export function explainFullDisk(error: unknown): never {
  throw /^(ENOSPC|EDQUOT|SQLITE_FULL)$/.test((error as NodeJS.ErrnoException).code ?? "") ? new DiskFullError() : error;
}

export class DiskFullError extends BerthError {
  constructor() {
    super(
      "failed_precondition",
      "The disk that holds Berth's data folder is full. Free some space, or delete environments.",
    );
  }
}
