import { closeSync, openSync, readSync, type Stats } from "node:fs";
import { readFile } from "node:fs/promises";
import { relative, sep } from "node:path";
import type { BundleFile } from "./bundle.ts";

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

/** A link or a folder, and its place in the sandbox. */
export interface LocalEntry {
  path: string;
  /** What a link points to. A folder has none. */
  target?: string;
  mode: number;
  modifiedMs: number;
}

const START_BYTES = 16 * 1024;

export function localFile(path: string, source: string, stats: Stats): LocalFile {
  return { path, source, size: stats.size, mode: stats.mode & 0o777, modifiedMs: stats.mtimeMs };
}

/** Scripts get the execute bit, which published skills often lack. */
export function asProgram(file: LocalFile, start: string): LocalFile {
  return start.startsWith("#!") ? { ...file, mode: file.mode | 0o111 } : file;
}

/** The first part of a file, one character for each byte. Throws if the file cannot be read. */
export function startOf(source: string): string {
  const start = Buffer.allocUnsafe(START_BYTES);
  const descriptor = openSync(source, "r");
  try {
    return start.toString("latin1", 0, readSync(descriptor, start));
  } finally {
    closeSync(descriptor);
  }
}

export function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}

export function asBundleFile({ path, size, source }: LocalFile): BundleFile {
  return { path, size, read: () => readFile(source) };
}
