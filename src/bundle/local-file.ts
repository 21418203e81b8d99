import { closeSync, openSync, readSync, type Stats } from "node:fs";
import { relative, sep } from "node:path";

/** A file on the host, and its place in the sandbox. */
export interface LocalFile {
  /** Absolute, in the sandbox. */
  path: string;
  /** The real path on the host. */
  source: string;
  size: number;
  mode: number;
  modifiedMs: number;
}

/** Throws if the file cannot be read. Scripts get the execute bit, which published skills often lack. */
export function localFile(path: string, source: string, stats: Stats): LocalFile {
  const start = Buffer.alloc(2);
  const descriptor = openSync(source, "r");
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  const mode = (stats.mode & 0o777) | (start.toString("latin1") === "#!" ? 0o111 : 0);
  return { path, source, size: stats.size, mode, modifiedMs: stats.mtimeMs };
}

export function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}
