import { type FileState, roomFor } from "../protocol/file-state.ts";

/** A piece of a file, and where it is stored. A hole has no hash and no object. */
export type Chunk = [hash: string, length: number, object: string, offset: number];

/** How one path differs from the base image. */
export type Entry = FileState & {
  chunks?: Chunk[];
  /** What the base image has at this path, if anything. Its content is not stored. */
  base?: FileState;
};

export interface Totals {
  /** These two count regular files alone. */
  files: number;
  bytes: number;
  /** What counts against the disk limit. */
  room: number;
}

export const ABSENT: Entry = { type: "removal" };

export function sizeOf(chunks: Chunk[]): number {
  return chunks.reduce((sum, [, length]) => sum + length, 0);
}

export function storedBytes({ chunks = [] }: Entry): number {
  return chunks.reduce((sum, [hash, length]) => sum + (hash ? length : 0), 0);
}

export function totalsOf(entry: Entry): Totals {
  if (entry.type === "file") return { files: 1, bytes: entry.size, room: roomFor(storedBytes(entry)) };
  return { files: 0, bytes: 0, room: entry.type === "removal" ? 0 : roomFor(0) };
}

export function addTotals(a: Totals, b: Totals): Totals {
  return { files: a.files + b.files, bytes: a.bytes + b.bytes, room: a.room + b.room };
}

/** A file of the base image has no known content, and so equals no other. */
export function hasSameContent(a: Entry, b: Entry): boolean {
  if (a.type === "link" && b.type === "link") return a.target === b.target;
  if (a.type !== "file" || b.type !== "file") return a.type === b.type;
  const other = b.chunks;
  if (!a.chunks || a.chunks.length !== other?.length) return false;
  return a.chunks.every(([hash, length], index) => other[index]?.[0] === hash && other[index][1] === length);
}

/** Whether a person would call it unchanged. As in git, times do not count. */
export function looksSame(a: Entry, b: Entry): boolean {
  const isSameAccess = !("mode" in a && "mode" in b) || (a.mode === b.mode && a.uid === b.uid && a.gid === b.gid);
  return isSameAccess && hasSameContent(a, b);
}

export function isSame(a: Entry, b: Entry): boolean {
  const details = (entry: Entry): string =>
    `${"mtimeMs" in entry && entry.mtimeMs} ${entry.type === "file" && entry.linkGroup}`;
  return looksSame(a, b) && details(a) === details(b);
}
