import { createHash } from "node:crypto";
import type { PackageFile } from "./source.ts";

export const CONTENT_HASH = /^sha256:[0-9a-f]{64}$/;

/** `sha256:HEX` over each file's path, execute bit and bytes. Order, times and the platform play no part. */
export function contentHash(files: PackageFile[]): string {
  const hash = createHash("sha256");
  for (const file of sortByPath(files)) {
    hash.update(`${isExecutable(file) ? "x" : "-"} ${file.content.length} ${file.path}\0`).update(file.content);
  }
  return `sha256:${hash.digest("hex")}`;
}

/** A script is mounted with the execute bit whether or not it was saved with one, so its bit makes no difference. */
export function isExecutable({ executable, content }: PackageFile): boolean {
  return executable || (content[0] === 0x23 && content[1] === 0x21);
}

export function sortByPath<File extends { path: string }>(files: File[]): File[] {
  return files
    .map((file) => ({ file, key: Buffer.from(file.path) }))
    .sort((a, b) => Buffer.compare(a.key, b.key))
    .map(({ file }) => file);
}
