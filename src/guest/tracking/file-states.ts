import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { hasCode } from "../../protocol/errors.ts";
import { bytesOfPath, CHUNK_BYTES, type FileState } from "../../protocol/file-state.ts";
import { failureOf } from "../failure.ts";
import type { View } from "../messages.ts";

/** A path for a system call. Making a buffer would take longer than the call, so only an odd name gets one. */
export type Location = string | Buffer;

/** Where a view shows a path of the sandbox. */
export function locate({ root, usr }: View, path: string): Location {
  const isInUsr = path === "/usr" || path.startsWith("/usr/");
  const location = isInUsr ? usr + path.slice("/usr".length) : root + (path || "/");
  return /[\x80-\xff]/.test(path) ? bytesOfPath(location) : location;
}

/** Processes may change files while they are looked at, and the base image has some that its sandboxes cannot read. */
export function unlessGone<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (hasCode(failureOf(error), "ENOENT", "ENOTDIR", "ELOOP", "EACCES", "ENXIO", "EINVAL")) return undefined;
    throw error;
  }
}

export function statsOf(location: Location): Stats | undefined {
  return unlessGone(() => lstatSync(location, { throwIfNoEntry: false }));
}

export function namesIn(location: Location): string[] {
  return unlessGone(() => readdirSync(location, "latin1")) ?? [];
}

/** A socket means nothing without its process, and overlayfs records a deletion as a device. Both count as absent. */
export function stateOf(location: Location, stats: Stats): FileState {
  const { uid, gid, mtimeMs, size } = stats;
  const attributes = { mode: stats.mode & 0o7777, uid, gid, mtimeMs };
  if (stats.isDirectory()) return { type: "folder", ...attributes };
  if (stats.isFIFO()) return { type: "fifo", ...attributes };
  if (stats.isFile()) return { type: "file", ...attributes, size, ...(holesOf(stats) > 0 && { isSparse: true }) };
  const target = stats.isSymbolicLink() ? unlessGone(() => readlinkSync(location, "latin1")) : undefined;
  return target ? { type: "link", ...attributes, target } : { type: "removal" };
}

/** Small holes are not worth keeping. */
export function holesOf({ size, blocks }: Stats): number {
  const holes = size - blocks * 512;
  return holes >= CHUNK_BYTES ? holes : 0;
}
