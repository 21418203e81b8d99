import * as fs from "node:fs/promises";
import { resolve } from "node:path";
import { entryOf, KERNEL_FOLDERS } from "./files.ts";
import type { BrowseAnswer, FileEntry, Requests } from "./messages.ts";

// Names in this file are latin1 strings, one character a byte, because a name need not be UTF-8.

/** A page of files and folders, depth first by name. The cursor is a name, so changes never shift a page. */
export async function browse({ path, recursive, limit, after }: Requests["browse"]): Promise<BrowseAnswer> {
  const cursor = after ? Buffer.from(after, "base64url").toString("latin1").split("/") : [];
  const entries: FileEntry[] = [];
  let last: string[] = [];
  for await (const { names, entry } of walk(Buffer.from(path).toString("latin1"), [], cursor, recursive)) {
    if (entries.length === limit) return { entries, next: Buffer.from(last.join("/"), "latin1").toString("base64url") };
    entries.push(entry);
    last = names;
  }
  return { entries };
}

/** A link shows as what it points to, but is not entered. */
async function* walk(
  root: string,
  folder: string[],
  [start = "", ...deeper]: string[],
  recursive: boolean,
): AsyncGenerator<{ names: string[]; entry: FileEntry }> {
  const locate = (names: string[]): Buffer => Buffer.from(resolve(root, ...names), "latin1");
  for (const name of (await fs.readdir(locate(folder), "latin1").catch(() => [])).sort()) {
    if (name < start) continue;
    const names = [...folder, name];
    const location = locate(names);
    const own = await fs.lstat(location).catch(() => undefined);
    const stats = own?.isSymbolicLink() ? await fs.stat(location).catch(() => undefined) : own;
    if (!stats?.isFile() && !stats?.isDirectory()) continue;
    const entry = entryOf(location.toString(), stats);
    if (name !== start) yield { names, entry };
    if (recursive && own?.isDirectory() && !KERNEL_FOLDERS.includes(entry.path)) {
      yield* walk(root, names, name === start ? deeper : [], recursive);
    }
  }
}
