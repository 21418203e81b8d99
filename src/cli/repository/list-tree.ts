import { existsSync, lstatSync, realpathSync, type Stats } from "node:fs";
import { join, posix } from "node:path";
import { holdsCredential, isCredentialPath } from "../../bundle/credential-files.ts";
import { isWithin, startOf } from "../../bundle/local-file.ts";
import { BerthError, unlessThrown } from "../../protocol/errors.ts";
import type { Omission } from "../left-out.ts";
import { git, isWorkPath } from "./git.ts";

/** A working tree as git sees it. Paths are relative to its top. */
export interface Listing {
  files: { path: string; stats: Stats; isTracked: boolean }[];
  /** The top itself, as `.`, and each submodule or repository in it, with the paths that a sparse checkout skips. */
  clones: { path: string; isTracked: boolean; skipped: string[] }[];
  leftOut: Omission[];
}

/** Lists what git tracks, and whatever else is neither ignored nor a credential. The data folder holds keys. */
export function listTree(root: string, dataDir: string): Listing {
  const listing: Listing = { files: [], clones: [{ path: ".", isTracked: true, skipped: [] }], leftOut: [] };
  const secrets = existsSync(dataDir) ? realpathSync(dataDir) : dataDir;
  const folders = new Map([[".", true]]);
  /** A tracked file's folder may have become a link, which must not be followed. */
  function isRealFolder(path: string): boolean {
    if (!folders.has(path))
      folders.set(path, isRealFolder(posix.dirname(path)) && !!statsOf(join(root, path))?.isDirectory());
    return folders.get(path) === true;
  }

  for (const clone of listing.clones) {
    const output = git(join(root, clone.path), ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"]);
    for (const line of new Set(output.split("\0").slice(0, -1))) {
      const name = line.slice(2).replace(/\/$/, "");
      const [path, isTracked] = [
        clone.path === "." ? name : `${clone.path}/${name}`,
        clone.isTracked && line[0] !== "?",
      ];
      const source = `${root}/${path}`;
      const stats = isWorkPath(path) && isRealFolder(posix.dirname(path)) ? statsOf(source) : undefined;
      if (!stats && name.includes("\ufffd")) {
        throw new BerthError(
          "invalid_request",
          `The name of ${source} is not UTF-8. Rename it, or have git ignore it.`,
        );
      }
      if (!stats && line[0] === "S") clone.skipped.push(name);
      if (!stats) continue;
      if (line[0] === "?" && (isWithin(secrets, source) || isCredential(source, stats))) {
        listing.leftOut.push({ path, reason: "credential" });
      } else if (stats.isFile() || stats.isSymbolicLink()) listing.files.push({ path, stats, isTracked });
      else if (!stats.isDirectory()) listing.leftOut.push({ path, reason: "special" });
      else if (existsSync(join(source, ".git"))) listing.clones.push({ path, isTracked, skipped: [] });
    }
  }
  return listing;
}

function statsOf(path: string): Stats | undefined {
  return lstatSync(path, { throwIfNoEntry: false });
}

function isCredential(source: string, stats: Stats): boolean {
  const start = stats.isFile() ? unlessThrown(() => startOf(source)) : undefined;
  // A folder of credentials stands for all that it holds.
  const places = source.split("/").map((_, index, names) => names.slice(0, index + 1).join("/"));
  return places.some(isCredentialPath) || holdsCredential(posix.basename(source), start ?? "");
}
