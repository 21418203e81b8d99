import { closeSync, openSync, readSync } from "node:fs";
import { Readable } from "node:stream";
import { Header, type HeaderData } from "tar/header";
import { Pax } from "tar/pax";
import { VERBATIM_LINK } from "../protocol/archive-comments.ts";
import { BerthError, hasCode } from "../protocol/errors.ts";
import type { LocalEntry, LocalFile } from "./local-file.ts";

export type ArchiveEntry =
  LocalFile | LocalEntry | { path: string; content: Uint8Array; mode: number; modifiedMs: number };

const BLOCK = 512;
/** Each piece that is read or sent has a fixed cost, so files are read and gathered in pieces of about this size. */
const PIECE_BYTES = 256 * 1024;

/** A tar to unpack at `/`. Files are read only as it is consumed. */
export function archiveOf(entries: ArchiveEntry[]): Readable {
  return Readable.from(gathered(archiveChunks(entries)), { objectMode: false });
}

function* gathered(chunks: Iterable<Uint8Array>): Generator<Uint8Array> {
  let [pieces, size]: [Uint8Array[], number] = [[], 0];
  for (const chunk of chunks) {
    pieces.push(chunk);
    size += chunk.length;
    if (size < PIECE_BYTES) continue;
    yield pieces.length === 1 ? chunk : Buffer.concat(pieces);
    [pieces, size] = [[], 0];
  }
  if (size > 0) yield Buffer.concat(pieces);
}

function* archiveChunks(entries: ArchiveEntry[]): Generator<Uint8Array> {
  for (const entry of entries) {
    const { path, mode, modifiedMs } = entry;
    const member = { path: path.replace(/^\/+/, ""), mode, mtime: new Date(Math.max(0, modifiedMs)), size: 0 };
    if (!("content" in entry || "source" in entry)) {
      const link = { type: "SymbolicLink", linkpath: entry.target, comment: VERBATIM_LINK } as const;
      yield headerOf({ ...member, ...(entry.target === undefined ? { type: "Directory" } : link) });
      continue;
    }
    const size = "content" in entry ? entry.content.length : entry.size;
    yield headerOf({ ...member, type: "File", size });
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
  return needsPax || data.comment ? Buffer.concat([new Pax(data).encode(), block]) : block;
}

/** A file that has grown, such as a log, is copied as far as it went when it was listed. */
export function* fileChunks({ source, size }: LocalFile): Generator<Uint8Array> {
  const changed = (cause?: unknown): BerthError =>
    new BerthError("aborted", `${source} changed while it was being copied. Run again when it is complete.`, { cause });
  let file: number;
  try {
    file = openSync(source, "r");
  } catch (cause) {
    if (!hasCode(cause, "EACCES")) throw changed(cause);
    throw new BerthError("invalid_request", `Cannot read ${source}. Check its permissions.`, { cause });
  }
  try {
    for (let left = size; left > 0; ) {
      const piece = Buffer.allocUnsafe(Math.min(left, PIECE_BYTES));
      const count = readSync(file, piece);
      if (count === 0) throw changed();
      left -= count;
      yield piece.subarray(0, count);
    }
  } finally {
    closeSync(file);
  }
}
