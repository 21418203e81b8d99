import { lstatSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { errno } from "./failure.ts";
import type { Replaced, Requests } from "./messages.ts";
import { isFolder } from "./unpack.ts";

/** Throws unless an upload's members can all go into the folder. Says what they would replace. */
export function checkPlaces({ folder, members, overwrite }: Requests["checkPlaces"]): Replaced {
  for (let above = folder; !isFolder(above); above = dirname(above)) {
    if (statsOf(above)) throw errno("ENOTDIR", `${above} is a file, not a folder. Choose another path.`);
  }
  const replaced: Replaced = { bytes: 0 };
  for (const [name, isTree] of members) {
    const path = join(folder, name);
    const old = statsOf(path);
    if (!old || (isTree && isFolder(path))) continue;
    if (isTree || old.isDirectory()) {
      throw errno("EEXIST", `${path} exists, and a file and a folder never replace each other. Choose another path.`);
    }
    if (!overwrite) throw errno("EEXIST", `${path} exists. Send overwrite=true to replace it.`);
    replaced.bytes += Math.min(old.size, old.blocks * 512);
    if (old.isFile()) replaced.mode = old.mode & 0o777;
  }
  return replaced;
}

function statsOf(path: string): Stats | undefined {
  return isFolder(dirname(path)) ? lstatSync(path, { throwIfNoEntry: false }) : undefined;
}
