import { posix } from "node:path";
import type { Source } from "../protocol/environment.ts";
import { BerthError } from "../protocol/errors.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_TOTAL_BYTES = 2 * MAX_FILE_BYTES;
const MAX_SOURCES = 10_000;
const MAX_PATH_BYTES = 1024;
const MAX_NAME_BYTES = 255;

/** Mounted afresh at each start, so a file there would vanish. */
const TRANSIENT_FOLDER = /^\/(proc|dev|sys|run)(\/|$)/;

const BASE_FOLDER = /^\/(workspace|\.agents|tmp|root|home|etc|var|opt|bin|lib|usr(\/(bin|lib|local|share))?)$/;

export interface InlineFile {
  path: string;
  content: Buffer;
  mode: number;
}

/** Where a source lands. A relative target starts at `/`. */
export function targetPath(source: Source): string {
  const path = posix.resolve("/", source.target);
  if (path === "/") refuse(source, 'its target is "/". Name a file or folder, such as /workspace/data');
  if (TRANSIENT_FOLDER.test(path)) refuse(source, "that folder does not persist. Use one such as /workspace");
  const tooLong = path.split("/").some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
  if (tooLong || Buffer.byteLength(path) > MAX_PATH_BYTES || path.includes("\0")) {
    refuse(source, `a target has no NUL, and at most ${MAX_PATH_BYTES} bytes, ${MAX_NAME_BYTES} in each name`);
  }
  return path;
}

/** Refuses a request's sources before anything is made from them. */
export function checkSources(sources: readonly Source[]): void {
  if (sources.length > MAX_SOURCES) {
    throw new BerthError("invalid_request", `There are more than ${MAX_SOURCES} sources. Use a repository source.`);
  }
  const other = sources.find(({ type }) => type !== "inline");
  if (other) refuse(other, `${other.type} sources are not supported. Use inline ones`);
  const total = inlineFiles(sources).reduce((sum, file) => sum + file.content.length, 0);
  if (total > MAX_TOTAL_BYTES) {
    throw new BerthError("invalid_request", "Inline sources hold more than 2 MB in all. Use a repository source.");
  }
}

/** Of two sources with one target, the later wins. */
export function inlineFiles(sources: readonly Source[] = []): InlineFile[] {
  const inline = sources.filter(({ type }) => type === "inline").map(inlineFile);
  const files = new Map(inline.map((file) => [file.path, file]));
  for (const path of files.keys()) {
    for (let folder = posix.dirname(path); folder !== "/"; folder = posix.dirname(folder)) {
      if (files.has(folder)) {
        throw new BerthError("invalid_request", `Source ${folder} is a file, but ${path} is inside it. Rename one.`);
      }
    }
  }
  return [...files.values()];
}

function inlineFile(source: Source): InlineFile {
  const path = targetPath(source);
  if (source.content === undefined) refuse(source, 'an inline source needs "content"');
  if (source.target.endsWith("/") || BASE_FOLDER.test(path))
    refuse(source, "an inline source is one file. Add its name to the target");
  if (source.encoding && !/^[\w+/\-\s]*(=\s*){0,2}$/.test(source.content)) {
    refuse(source, 'its content is not base64. Encode it, or leave "encoding" out');
  }
  const content = Buffer.from(source.content, source.encoding ?? "utf8");
  if (content.length > MAX_FILE_BYTES) refuse(source, "an inline file holds at most 1 MB. Use a repository source");
  // Sources carry no mode, and a script that cannot be run is of no use.
  return { path, content, mode: content.subarray(0, 2).toString() === "#!" ? 0o755 : 0o644 };
}

function refuse(source: Source, reason: string): never {
  const name = JSON.stringify(source.target.slice(0, 200));
  throw new BerthError("invalid_request", `The source for ${name} cannot be used: ${reason}.`);
}
