import { lstatSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { shorten } from "../bundle/text.ts";
import { INSTALL_MARKER, STRAY_NAMES } from "../bundle/walk-folder.ts";
import { unlessThrown } from "../protocol/errors.ts";
import { PACKAGE_LIMITS } from "./check-files.ts";
import { contentHash } from "./content-hash.ts";
import type { PackageFile } from "./source.ts";
import { writeFiles } from "./write-package.ts";

/** What lies at `skills/NAME`. */
export interface Installed {
  files: PackageFile[];
  /** Missing if it holds a link, or more than any package may. */
  hash?: string;
  /** The hash that Berth installed there, which tells an edit from an older release. */
  installedAs?: string;
}

export function readInstalled(folder: string): Installed | undefined {
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const files: PackageFile[] = [];
  let bytes = 0;
  const read = (path: string): boolean => {
    const own = lstatSync(join(folder, path));
    if (own.isDirectory()) {
      const names = readdirSync(join(folder, path)).filter((name) => !STRAY_NAMES.includes(name));
      return names.every((name) => read(path ? `${path}/${name}` : name));
    }
    bytes += own.size;
    if (!own.isFile() || bytes > PACKAGE_LIMITS.bytes || files.length >= PACKAGE_LIMITS.files) return false;
    files.push({ path, content: readFileSync(join(folder, path)), executable: (own.mode & 0o100) > 0 });
    return true;
  };
  const isPlain = stats.isDirectory() && read("");
  return { files, hash: isPlain ? contentHash(files) : undefined, installedAs: markedHash(folder) };
}

/** A copy under another name is the user's own, so the marker holds the name too. */
export function markedHash(folder: string): string | undefined {
  const [name, hash] = unlessThrown(() => readFileSync(join(folder, INSTALL_MARKER), "utf8"))?.split(/\s+/) ?? [];
  return name === basename(folder) ? hash : undefined;
}

export function isPristine({ hash, installedAs }: Installed): boolean {
  return hash !== undefined && hash === installedAs;
}

export function writeInstalled(staged: string, name: string, files: PackageFile[]): void {
  writeFiles(staged, files);
  writeFileSync(join(staged, INSTALL_MARKER), `${name} ${contentHash(files)}\n`);
}

/** ` (SKILL.md changed, notes.txt added)` */
export function editsText(original: PackageFile[], { files, hash }: Installed): string {
  if (!hash) return " (it is or holds a link)";
  const [before, after] = [original, files].map(
    (each) => new Map(each.map((file) => [file.path, contentHash([file])])),
  );
  const edits = [...new Set([...original, ...files].map(({ path }) => path))]
    .filter((path) => before?.get(path) !== after?.get(path))
    .map((path) => `${path} ${before?.has(path) ? (after?.has(path) ? "changed" : "deleted") : "added"}`);
  return ` (${shorten(edits.sort().join(", "), 300)})`;
}
