import { isUtf8 } from "node:buffer";

/** What a path holds, as the guest reports it and a snapshot keeps it. A path is a latin1 string, one character a byte. */
export type FileState =
  /** The names of a file with several hard links share one `linkGroup`. */
  | ({ type: "file"; size: number; isSparse?: true; linkGroup?: string } & Attributes)
  | ({ type: "link"; target: string } & Attributes)
  | ({ type: "folder" | "fifo" } & Attributes)
  /** Its path is too long to be opened, so neither it nor anything below it can be kept. */
  | { type: "too long" }
  | { type: "removal" };

export interface Attributes {
  mode: number;
  uid: number;
  gid: number;
  mtimeMs: number;
}

/** A little less than the kernel takes, which leaves room for the folder that a path is reached through. */
export const MAX_PATH_BYTES = 4000;
/** A file's content travels, and is stored, in pieces of this size. */
export const CHUNK_BYTES = 1024 * 1024;
const BLOCK_BYTES = 4096;

/** What counts against the disk limit. Everything takes at least one block. */
export function roomFor(bytes: number): number {
  return Math.max(Math.ceil(bytes / BLOCK_BYTES), 1) * BLOCK_BYTES;
}

/** The folder that holds a path. That of `/a` is the empty string. */
export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/"));
}

export function pathOfText(text: string): string {
  return Buffer.from(text).toString("latin1");
}

export function bytesOfPath(path: string): Buffer {
  return Buffer.from(path, "latin1");
}

/** A name that is not UTF-8 gets its high bytes written as `%E9`. */
export function textOfPath(path: string): string {
  return path.replace(/[^/]+/g, (name) => {
    if (!/[\x80-\xff]/.test(name)) return name;
    const bytes = bytesOfPath(name);
    const escaped = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`;
    return isUtf8(bytes) ? bytes.toString() : name.replace(/[\x80-\xff]/g, escaped);
  });
}
