import { constants, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { hasCode } from "../protocol/errors.ts";
import { errno } from "./failure.ts";
import type { FileEntry, Requests } from "./messages.ts";

/** A recursive listing of `/` names these but does not enter them. */
export const KERNEL_FOLDERS = ["/proc", "/sys", "/dev"];

export async function statPath({ path }: Requests["stat"]): Promise<FileEntry> {
  return entryOf(resolve(path), await fs.stat(path));
}

export async function readFile({ path, offset = 0, length }: Requests["read"]): Promise<AsyncIterable<Buffer> | []> {
  requireRegularFile(path, await fs.stat(path));
  if (length === 0) return [];
  // Should a FIFO have taken the file's place since, opening it must not wait for a writer.
  const file = await fs.open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const end = length === undefined ? undefined : offset + length - 1;
  return file.createReadStream({ start: offset, end, highWaterMark: 256 * 1024 });
}

/** Writes beside the file and renames, so that a full disk leaves the old content whole. */
export async function writeFile({ path, size }: Requests["write"], content: AsyncIterable<Buffer>): Promise<void> {
  if (path.endsWith("/")) throw errno("EISDIR", `${path} names a folder. Add a file name.`);
  const old = await fs.stat(path).catch(() => undefined);
  if (old) requireRegularFile(path, old);
  const target = await followLinks(path);
  if (!old) await fs.mkdir(dirname(target), { recursive: true });
  const draft = `${dirname(target)}/.berth-${Math.random().toString(36).slice(2)}`;
  try {
    await fs.writeFile(draft, content, { flag: "wx" });
    if ((await fs.stat(draft)).size !== size) throw errno("ECANCELED", `The content of ${path} was cut short.`);
    if (old) await fs.chmod(draft, old.mode);
    await fs.rename(draft, target);
  } catch (error) {
    await fs.rm(draft, { force: true }).catch(() => {});
    (error as Error).message = (error as Error).message.replace(draft, path);
    throw error;
  }
}

/** Unlike `realpath`, this also follows a link to a file that does not exist yet. */
async function followLinks(path: string): Promise<string> {
  try {
    return await fs.realpath(path);
  } catch (error) {
    if (!hasCode(error, "ENOENT") || path === "") throw error;
    const target = await fs.readlink(path).catch(() => undefined);
    if (target === undefined) return path;
    return followLinks(target.startsWith("/") ? target : `${await fs.realpath(dirname(path))}/${target}`);
  }
}

/** Goes level by level, so that a limit drops the deepest entries. Links are listed, not followed. */
export async function listFolder({ path, recursive, limit }: Requests["list"]): Promise<FileEntry[]> {
  const entries: FileEntry[] = [];
  // As bytes, because a name need not be UTF-8.
  const folders = [{ bytes: Buffer.from(path), shown: resolve(path) }];
  for (const folder of folders) {
    const names = await fs.readdir(folder.bytes, "buffer").catch((error: unknown) => {
      if (folder === folders[0]) throw error;
      return [];
    });
    for (const name of names.sort(Buffer.compare)) {
      if (entries.length >= limit) return entries;
      const bytes = Buffer.concat([folder.bytes, Buffer.from("/"), name]);
      const shown = resolve(folder.shown, name.toString());
      const stats = await fs.lstat(bytes).catch(() => undefined);
      if (stats) entries.push(entryOf(shown, stats));
      if (recursive && stats?.isDirectory() && !KERNEL_FOLDERS.includes(shown)) folders.push({ bytes, shown });
    }
  }
  return entries;
}

export async function removePath({ path, recursive }: Requests["remove"]): Promise<void> {
  // With a slash at its end, the name of a link would mean the folder behind it.
  const target = path.replace(/(?<=[^/])\/+$/, "");
  if (!(await fs.lstat(target)).isDirectory()) return fs.unlink(target);
  if ((await fs.realpath(target)) === "/") throw errno("EPERM", "The root folder cannot be deleted.");
  return recursive ? fs.rm(target, { recursive }) : fs.rmdir(target);
}

function requireRegularFile(path: string, stats: Stats): void {
  if (stats.isDirectory()) throw errno("EISDIR", `${path} is a folder.`);
  if (!stats.isFile()) throw errno("EINVAL", `${path} is a device, FIFO or socket, not a regular file.`);
}

export function entryOf(path: string, stats: Stats): FileEntry {
  const type = stats.isFile() ? "file" : stats.isDirectory() ? "directory" : stats.isSymbolicLink() ? "link" : "other";
  return { path, type, size: stats.size, modifiedMs: stats.mtimeMs };
}
