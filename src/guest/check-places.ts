import { lstatSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { errno } from "./failure.ts";
import type { Requests } from "./messages.ts";
import { isFolder } from "./unpack.ts";

/** Throws unless an upload's members can all go into the folder. Returns the size of the files that they would replace. */
export function checkPlaces({ folder, members, overwrite }: Requests["checkPlaces"]): number {
  for (let above = folder; !isFolder(above); above = dirname(above)) {
    if (statsOf(above)) throw errno("ENOTDIR", `${above} is a file, not a folder. Choose another path.`);
  }
  let replacedBytes = 0;
  for (const [name, isTree] of members) {
    const path = join(folder, name);
    const old = statsOf(path);
    if (!old || (isTree && isFolder(path))) continue;
    if (isTree || old.isDirectory()) {
      throw errno("EEXIST", `${path} exists, and a file and a folder never replace each other. Choose another path.`);
    }
    if (!overwrite) throw errno("EEXIST", `${path} exists. Send overwrite=true to replace it.`);
    replacedBytes += Math.min(old.size, old.blocks * 512);
  }
  return replacedBytes;
}

function statsOf(path: string): Stats | undefined {
  return isFolder(dirname(path)) ? lstatSync(path, { throwIfNoEntry: false }) : undefined;
}
