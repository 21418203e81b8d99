import * as fs from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import type { ReadEntry } from "tar";
import { Parser } from "tar/parse";
import { hasCode } from "../protocol/errors.ts";
import { errno } from "./failure.ts";

// Tar's own extractors do not fit: one queues small files without limit, the other misses a short write on a full disk.

export async function unpack(folder: string, archive: AsyncIterable<Buffer>): Promise<void> {
  fs.mkdirSync(folder, { recursive: true });
  const extraction = new Extraction(fs.realpathSync(folder));
  let failure: unknown;
  let complete = false;
  const parser = new Parser({ strict: true, onReadEntry: (entry) => extraction.add(entry) });
  parser.on("ignoredEntry", (entry) => (failure ??= unsupported(entry)));
  parser.on("error", (error) => (failure ??= error));
  parser.on("eof", () => (complete = true));
  try {
    for await (const chunk of archive) {
      // The parser would buffer whatever follows the end marker.
      if (!complete) parser.write(chunk);
      if (failure) throw failure;
    }
  } finally {
    extraction.closeFile();
  }
  if (!complete) throw errno("EINVAL", "The archive is cut short: it has no end marker.");
  extraction.finishFolders();
}

/** Writes synchronously, which holds the parser back and throws any failure from its `write`. */
class Extraction {
  private file?: number;
  private readonly folders: { path: string; mode?: number; mtime?: Date }[] = [];

  constructor(private readonly root: string) {}

  add(entry: ReadEntry): void {
    const path = this.locate(entry.path);
    const { type, mode, mtime, linkpath = "" } = entry;
    if (type === "Directory") {
      // A folder that exists keeps its mode, as /tmp must, and a link to one stays a link, as /bin must.
      const exists = isFolder(path);
      if (!exists) fs.mkdirSync(vacate(path));
      this.folders.push({ path, mode: exists ? undefined : mode, mtime });
    } else if (type === "SymbolicLink") {
      fs.symlinkSync(linkpath, vacate(path));
      if (mtime) fs.lutimesSync(path, mtime, mtime);
    } else if (type === "Link") fs.linkSync(this.locate(linkpath), vacate(path));
    else if (type === "File" || type === "OldFile" || type === "ContiguousFile") this.addFile(vacate(path), entry);
    else throw unsupported(entry);
    entry.resume();
  }

  closeFile(): void {
    if (this.file !== undefined) fs.closeSync(this.file);
    this.file = undefined;
  }

  /** Comes last, because filling a folder changes its time and needs its write permission. */
  finishFolders(): void {
    for (const { path, mode, mtime } of this.folders.reverse()) {
      if (mode !== undefined) fs.chmodSync(path, mode);
      try {
        if (mtime) fs.utimesSync(path, mtime, mtime);
      } catch (error) {
        // The folder may be the base image's.
        if (!hasCode(error, "EPERM", "EACCES", "EROFS")) throw error;
      }
    }
  }

  private addFile(path: string, entry: ReadEntry): void {
    const file = fs.openSync(path, "wx");
    this.file = file;
    entry.on("end", () => {
      fs.fchmodSync(file, entry.mode ?? 0o644);
      if (entry.mtime) fs.futimesSync(file, entry.mtime, entry.mtime);
      this.closeFile();
    });
    entry.on("data", (chunk) => fs.writeFileSync(file, chunk));
  }

  private locate(member: string): string {
    if (isAbsolute(member) || member.split("/").includes("..")) {
      throw errno("EINVAL", `The archive's member ${member} lies outside its folder.`);
    }
    return resolve(this.root, member);
  }
}

function unsupported({ path }: ReadEntry): Error {
  return errno("EINVAL", `The archive's member ${path} is not a file, folder or link.`);
}

/** Makes room for a new member. A folder with something in it is never given up for one. */
function vacate(path: string): string {
  const old = fs.lstatSync(path, { throwIfNoEntry: false });
  if (!old) fs.mkdirSync(dirname(path), { recursive: true });
  else if (old.isDirectory()) fs.rmdirSync(path);
  else fs.unlinkSync(path);
  return path;
}

export function isFolder(path: string): boolean {
  return fs.existsSync(path) && fs.statSync(path).isDirectory();
}
