import { lstatSync, readdirSync, type Stats } from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { hasCode } from "../failure.ts";
import { bytesOf } from "./format.ts";

const ENTRIES_PER_BREATH = 500;

export function unlessGone<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG")) return undefined;
    throw error;
  }
}

export function statsOf(location: string): Stats | undefined {
  return unlessGone(() => lstatSync(bytesOf(location), { throwIfNoEntry: false }));
}

/** Visits every file, folder and link below `root`, each folder before its contents, or those that `namesIn` gives. */
export async function walk(
  root: string,
  skipped: Set<string>,
  visit: (path: string, stats: Stats) => void,
  namesIn: (folder: string) => string[] | undefined,
): Promise<void> {
  const folders = [""];
  let count = 0;
  for (let folder = folders.pop(); folder !== undefined; folder = folders.pop()) {
    const location = `${root}${folder}/`;
    for (const name of namesIn(folder) ?? unlessGone(() => readdirSync(bytesOf(location), "latin1")) ?? []) {
      // The guest must go on answering.
      if (++count % ENTRIES_PER_BREATH === 0) await breathe();
      const path = `${folder}/${name}`;
      const stats = skipped.has(path) ? undefined : statsOf(root + path);
      if (stats?.isDirectory()) folders.push(path);
      if (stats?.isDirectory() || stats?.isFile() || stats?.isSymbolicLink()) visit(path, stats);
    }
  }
}
