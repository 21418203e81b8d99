import { createHash } from "node:crypto";
import { closeSync, createReadStream, openSync, writeFileSync } from "node:fs";
import { chmod, lstat, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { Parser, type ReadEntry } from "tar";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { containedPath, isInVirtualenv, isOutsideGit, isWork } from "./export-files-paths.ts";

export interface ExportResult {
  /** Relative to the folder. Includes files that were already there with the same content. */
  written: string[];
  /** Files that stayed in the sandbox. */
  kept: { path: string; reason: string }[];
}

const REGULAR_FILE_TYPES = ["File", "OldFile", "ContiguousFile"];

/** Copies the agent's work from an untrusted snapshot into a folder. A broken archive changes nothing there. */
export async function exportFiles(
  archive: Readable,
  folder: string,
  /** `everything` also takes what looks like system files, packages and caches. */
  options: { overwrite: boolean; everything?: boolean },
): Promise<ExportResult> {
  const staging = await makeStaging(folder).catch((error: unknown) => {
    archive.destroy();
    throw error;
  });
  try {
    const result: ExportResult = { written: [], kept: [] };
    const staged = await stage(archive, staging, result.kept, options.everything ? isOutsideGit : isWork);
    for (const [path, draft] of staged) {
      if (!options.everything && isInVirtualenv(path, staged)) continue;
      const reason = await place(draft, folder, path, options.overwrite).catch(messageOf);
      if (reason) result.kept.push({ path, reason });
      else result.written.push(path);
    }
    return result;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** Finds out before a run, not after it, that its files could not be saved. */
export async function checkExportFolder(folder: string): Promise<void> {
  await rm(await makeStaging(folder), { recursive: true });
}

async function makeStaging(folder: string): Promise<string> {
  try {
    await mkdir(folder, { recursive: true });
    return await mkdtemp(join(folder, ".berth-export-"));
  } catch (error) {
    throw new BerthError("invalid_request", `Cannot write to ${folder}: ${messageOf(error)}. Choose another folder.`);
  }
}

/** Saves the wanted files under numbers, so that no name from the archive is used yet. Returns them by path. */
async function stage(
  archive: Readable,
  staging: string,
  kept: ExportResult["kept"],
  isWanted: (path: string) => boolean,
): Promise<Map<string, string>> {
  const staged = new Map<string, string>();
  const open = new Set<number>();
  let drafts = 0;
  let complete = false;

  // Writing synchronously holds the parser back, so one chunk is in memory at a time.
  const save = (entry: ReadEntry, path: string): void => {
    const draft = join(staging, String(drafts++));
    const descriptor = openSync(draft, "wx", (entry.mode ?? 0) & 0o100 ? 0o755 : 0o644);
    open.add(descriptor);
    staged.set(path, draft);
    entry.on("end", () => open.delete(descriptor) && closeSync(descriptor));
    entry.on("data", (chunk) => writeFileSync(descriptor, chunk));
  };
  const parser = new Parser({ strict: true });
  parser.on("entry", (entry: ReadEntry) => {
    if (REGULAR_FILE_TYPES.includes(entry.type)) {
      const path = containedPath(entry.path);
      if (path === undefined) kept.push({ path: entry.path, reason: "its name leads outside the folder" });
      else if (isWanted(path)) save(entry, path);
    }
    entry.resume();
  });
  parser.on("eof", () => {
    complete = true;
  });
  parser.on("error", (error) => archive.destroy(error));

  try {
    for await (const chunk of archive) if (!complete) parser.write(chunk);
    if (archive.errored) throw archive.errored;
    if (!complete) throw new Error("the archive is cut short");
    return staged;
  } catch (error) {
    throw new BerthError("api_error", `No files were copied: ${messageOf(error)}. They are still in the sandbox.`);
  } finally {
    for (const descriptor of open) closeSync(descriptor);
  }
}

/** Moves a draft to its place, or returns the reason not to. */
async function place(draft: string, folder: string, path: string, overwrite: boolean): Promise<string | undefined> {
  const names = path.split("/");
  for (let depth = 1; depth < names.length; depth++) {
    const parent = names.slice(0, depth).join("/");
    const stats = await lstat(join(folder, parent)).catch(() => undefined);
    if (!stats) await mkdir(join(folder, parent));
    else if (!stats.isDirectory()) return `${parent} is a ${stats.isSymbolicLink() ? "link" : "file"}, not a folder`;
  }
  const target = join(folder, path);
  const existing = await lstat(target).catch(() => undefined);
  if (existing) {
    if (!existing.isFile()) return "a link, folder or special file has its name";
    const { size } = await lstat(draft);
    if (existing.size === size && (await digest(target)) === (await digest(draft))) return undefined;
    if (!overwrite) return "a file with other content has its name";
    // A private file stays private.
    await chmod(draft, existing.mode & 0o777);
  }
  await rename(draft, target);
  return undefined;
}

async function digest(file: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}
