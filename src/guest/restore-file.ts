import { chmodSync, lstatSync, mkdirSync, readFileSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Makes an absolute path a regular file with this content and mode, whatever is in the way. Writes only if it must. */
export function restoreFile(path: string, content: Buffer, mode: number): void {
  restoreFolder(dirname(path));
  const stats = lstatSync(path, { throwIfNoEntry: false });
  const looksRight = stats?.isFile() && (stats.mode & 0o7777) === mode && stats.size === content.length;
  if (looksRight && readFileSync(path).equals(content)) return;
  rmSync(path, { recursive: true, force: true });
  writeFileSync(path, content, { flag: "wx" });
  chmodSync(path, mode);
}

/** A link is replaced too, even one to a folder. */
export function restoreFolder(path: string): void {
  if (path === "/") return;
  restoreFolder(dirname(path));
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return;
  if (stats) unlinkSync(path);
  mkdirSync(path);
}
