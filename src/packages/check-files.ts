import { readFileSync } from "node:fs";
import type { LocalFile } from "../bundle/local-file.ts";
import { quoted } from "../bundle/text.ts";
import { BerthError } from "../protocol/errors.ts";
import type { PackageFile } from "./source.ts";

/** docs/limits.md states these. */
export const PACKAGE_LIMITS = { files: 10_000, bytes: 256 * 2 ** 20, pathBytes: 1024, depth: 32 } as const;

/** Throws unless the files can be written into a folder, on any file system, and stay inside it. */
export function checkPackageFiles(files: PackageFile[]): void {
  checkPackageSize(
    files.length,
    files.reduce((sum, { content }) => sum + content.length, 0),
  );
  const seen = new Map<string, { path: string; isFile: boolean }>();
  for (const { path } of files) {
    const problem = pathProblem(path);
    if (problem) throw refusal(path, problem);
    const names = path.split("/");
    for (let length = 1; length <= names.length; length++) {
      const own = { path: names.slice(0, length).join("/"), isFile: length === names.length };
      const key = own.path.normalize().toLowerCase();
      const other = seen.get(key);
      if (other && other.path !== own.path) {
        throw refusal(own.path, `is the same as ${quoted(other.path, 200)} where letter case is ignored`);
      }
      if (other && (other.isFile || own.isFile)) throw refusal(own.path, "appears twice");
      seen.set(key, own);
    }
  }
}

/** For sources that know the sizes before they read the files. */
export function checkPackageSize(files: number, bytes: number): void {
  if (files <= PACKAGE_LIMITS.files && bytes <= PACKAGE_LIMITS.bytes) return;
  throw new BerthError(
    "payload_too_large",
    `The package is over the limit of ${PACKAGE_LIMITS.files} files and ${PACKAGE_LIMITS.bytes / 2 ** 20} MiB. ` +
      "Its author must move the large data out of it.",
  );
}

function pathProblem(path: string): string | undefined {
  const names = path.split("/");
  if (/^(\/|[a-z]:)/i.test(path)) return "is absolute";
  if (names.includes("..")) return "leaves the package's folder";
  if (/[\\\p{Cc}]/u.test(path)) return "has a backslash or a control character";
  if (names.some((name) => name === "" || name === ".")) return "has an empty part";
  // macOS skips invisible characters in a name, and Windows trailing dots and spaces.
  if (names.some((name) => /^(\.git|git~1)[. ]*(:|$)/i.test(name.replace(/\p{Cf}/gu, "")))) return "is git's own";
  if (Buffer.byteLength(path) > PACKAGE_LIMITS.pathBytes || names.length > PACKAGE_LIMITS.depth) {
    return `is longer than ${PACKAGE_LIMITS.pathBytes} bytes or ${PACKAGE_LIMITS.depth} levels`;
  }
  return undefined;
}

function refusal(path: string, problem: string): BerthError {
  const message = `The package was refused: its path ${quoted(path, 200)} ${problem}. Its author must rename or remove that.`;
  return new BerthError("invalid_request", message);
}

/** Reads a folder's files, unless they are more than a package may hold. */
export function readPackageFiles(files: LocalFile[]): PackageFile[] {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  checkPackageSize(files.length, bytes);
  return files.map(({ path, source, mode }) => ({
    path,
    content: readFileSync(source),
    executable: (mode & 0o100) > 0,
  }));
}
