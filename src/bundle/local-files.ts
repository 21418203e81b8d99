import { open, realpath, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { Readable } from "node:stream";
import { Header, type HeaderData } from "tar/header";
import { Pax } from "tar/pax";
import { BerthError, messageOf } from "../protocol/errors.ts";
import type { Finding } from "./bundle.ts";
import { type LocalFile, localFile } from "./local-file.ts";
import { walkFolder } from "./walk-folder.ts";

export type ArchiveEntry = LocalFile | { path: string; content: Uint8Array; mode: number; modifiedMs: number };

const BLOCK = 512;

/** The files of `berth run --file`, each under /workspace. `onLeftOut` hears of links that were not followed. */
export async function collectInputs(paths: string[], onLeftOut?: (finding: Finding) => void): Promise<LocalFile[]> {
  const byName = new Map<string, string>();
  for (const path of paths) {
    const name = basename(resolve(path));
    const other = byName.get(name);
    if (other !== undefined && resolve(other) !== resolve(path)) {
      throw new BerthError("invalid_request", `${other} and ${path} would both be /workspace/${name}. Rename one.`);
    }
    byName.set(name, path);
  }
  const inputs: LocalFile[][] = [];
  for (const [name, path] of byName) {
    try {
      inputs.push(await collectInput(path, `/workspace/${name}`, onLeftOut));
    } catch (cause) {
      if (cause instanceof BerthError) throw cause;
      const message = `Cannot read the input ${path} (${messageOf(cause)}). Check the path and its permissions.`;
      throw new BerthError("invalid_request", message, { cause });
    }
  }
  return inputs.flat();
}

async function collectInput(
  path: string,
  target: string,
  onLeftOut?: (finding: Finding) => void,
): Promise<LocalFile[]> {
  const stats = await stat(path);
  if (!stats.isFile() && !stats.isDirectory()) {
    throw new BerthError("invalid_request", `The input ${path} is not a file or a folder. Save it to a file first.`);
  }
  const source = await realpath(path);
  if (stats.isFile()) return [localFile(target, source, stats)];

  const { files, findings } = walkFolder({ folder: source, project: source, excluded: [], hasSkills: false });
  for (const finding of findings) {
    const file = join(path, finding.file);
    if (finding.severity === "error") throw new BerthError("invalid_request", `${file}: ${finding.message}`);
    onLeftOut?.({ ...finding, file });
  }
  if (files.length === 0) {
    const message = `The input ${path} has no file to copy: .env, .git and git-ignored files are left out. Name the files one by one.`;
    throw new BerthError("invalid_request", message);
  }
  return files.map((file) => ({ ...file, path: `${target}/${file.path}` }));
}

/** A tar to unpack at `/`. Files are read only as it is consumed. */
export function archiveOf(entries: ArchiveEntry[]): Readable {
  return Readable.from(archiveChunks(entries), { objectMode: false });
}

async function* archiveChunks(entries: ArchiveEntry[]): AsyncGenerator<Uint8Array> {
  for (const entry of entries) {
    const path = entry.path.replace(/^\/+/, "");
    const size = "content" in entry ? entry.content.length : entry.size;
    yield headerOf({ path, type: "File", size, mode: entry.mode, mtime: new Date(Math.max(0, entry.modifiedMs)) });
    if (size === 0) continue;
    if ("content" in entry) yield entry.content;
    else yield* fileChunks(entry);
    if (size % BLOCK > 0) yield Buffer.alloc(BLOCK - (size % BLOCK));
  }
  yield Buffer.alloc(2 * BLOCK);
}

function headerOf(data: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK);
  const needsPax = new Header({ ...data, uid: 0, gid: 0 }).encode(block);
  return needsPax ? Buffer.concat([new Pax(data).encode(), block]) : block;
}

/** A file that has grown, such as a log, is copied as far as it went when it was listed. */
async function* fileChunks({ source, size }: LocalFile): AsyncGenerator<Uint8Array> {
  const changed = (cause?: unknown): BerthError =>
    new BerthError("aborted", `${source} changed while it was being copied. Run again when it is complete.`, { cause });
  const handle = await open(source).catch((cause: unknown) => Promise.reject(changed(cause)));
  const stream = handle.createReadStream({ end: size - 1, highWaterMark: 256 * 1024 });
  yield* stream;
  if (stream.bytesRead < size) throw changed();
}
