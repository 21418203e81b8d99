import { posix } from "node:path";
import { getMimeType, mimes } from "hono/utils/mime";
import type { EnvironmentFile } from "../../../protocol/environment-files.ts";
import { BerthError, type ErrorCode } from "../../../protocol/errors.ts";
import { type FileEntry, SandboxError } from "../../../sandbox/sandbox.ts";

export const MAX_PATH_BYTES = 4000;
const LATEST_TIME_MS = Date.UTC(9999, 0);
const MIME_TYPES = { ...mimes, md: "text/markdown", py: "text/x-python", tar: "application/x-tar" };

/** The absolute path for one that a client gave. */
export function sandboxPath(given: string): string {
  if (given.includes("\0") || given.split("/").includes("..") || Buffer.byteLength(given) > MAX_PATH_BYTES) {
    const message = `A path starts at /, holds no ".." or NUL, and has at most ${MAX_PATH_BYTES} bytes.`;
    throw new BerthError("invalid_request", message);
  }
  return posix.resolve("/", given);
}

/** With no character set, since a file's is not known. */
export function mimeTypeOf(path: string): string {
  const type = getMimeType(path, MIME_TYPES);
  return typeof type === "string" ? type.replace(/;.*/, "") : "application/octet-stream";
}

export function fileView({ path, type, size, modifiedMs }: FileEntry): EnvironmentFile {
  const modified = new Date(Math.min(Math.max(modifiedMs, 0), LATEST_TIME_MS)).toISOString();
  const common = { name: posix.basename(path), path: path.slice(1), created: modified, modified };
  if (type === "directory") return { ...common, type: "DIRECTORY" };
  return { ...common, type: "FILE", size_bytes: String(size), mime_type: mimeTypeOf(path) };
}

const CODES: Record<string, ErrorCode> = {
  EEXIST: "aborted",
  EFBIG: "payload_too_large",
  ENOSPC: "failed_precondition",
  GUEST_LOST: "service_unavailable",
};

/** Rethrows a sandbox's failure as an answer for the client. */
export function explain(error: unknown): never {
  if (!(error instanceof SandboxError)) throw error;
  throw new BerthError(CODES[error.code] ?? "invalid_request", error.message, { cause: error });
}

export async function statIfAny(
  sandbox: { stat(path: string): Promise<FileEntry> },
  path: string,
): Promise<FileEntry | undefined> {
  return sandbox.stat(path).catch((error) => (/^(ENOENT|ENOTDIR)$/.test(error.code) ? undefined : explain(error)));
}
