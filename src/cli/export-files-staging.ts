import { createHash } from "node:crypto";
import { closeSync, createReadStream, fstatSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { Parser, type ReadEntry } from "tar";
import { omittedIn } from "../protocol/archive-comments.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { LEFT_OUT_LIST } from "../protocol/write-tar.ts";

export interface StagedFile {
  type: "file";
  /** Where its content waits on this machine. */
  draft: string;
  size: number;
  sha256: string;
  mode: number;
  modifiedMs: number;
}

export type Staged =
  | StagedFile
  | { type: "link"; target: string; modifiedMs: number }
  | { type: "folder"; mode: number }
  /** These have nothing to save: a link that leads outside, a FIFO, socket or device, and what lies in a `.git`. */
  | { type: "unsafe link" | "special" | "git" };

const REGULAR_FILE_TYPES = ["File", "OldFile", "ContiguousFile"];

/** Reads untrusted archives into files that are named by numbers, so that no name from an archive is used yet. */
export class Staging {
  /** By path below the output folder. */
  readonly members = new Map<string, Staged>();
  /** Members that must not be saved, although they are work. */
  readonly refused: { path: string; reason: string }[] = [];
  private drafts = 0;
  private open?: number;

  constructor(private readonly folder: string) {}

  /** A path in the staging folder that is not yet taken. */
  newDraft(): string {
    return join(this.folder, String(this.drafts++));
  }

  /** With `name`, the archive holds one file, which gets that path. */
  async read(archive: Readable, name?: string): Promise<void> {
    let complete = false;
    const parser = new Parser({ strict: true });
    parser.on("entry", (entry: ReadEntry) => {
      this.add(name ?? entry.path, entry);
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
    } catch (error) {
      throw new BerthError("api_error", `No files were copied: ${messageOf(error)}. They are still in the sandbox.`);
    } finally {
      this.closeDraft();
    }
  }

  private add(name: string, entry: ReadEntry): void {
    const { type, mode = 0o644, linkpath = "", mtime } = entry;
    const modifiedMs = mtime?.getTime() ?? 0;
    // It lists for other readers what the comments say too.
    if (entry.path === `./${LEFT_OUT_LIST}` && entry.extended?.comment) return;
    if (type === "Directory") {
      this.set(name, () => ({ type: "folder", mode }));
      for (const [child, target, reason] of omittedIn(entry.extended?.comment)) {
        if (reason) this.refused.push({ path: child, reason });
        else this.set(`${name}/${child}`, () => ({ type: target ? "unsafe link" : "special" }));
      }
    } else if (type === "SymbolicLink") this.set(name, () => ({ type: "link", target: linkpath, modifiedMs }));
    else this.set(name, () => (REGULAR_FILE_TYPES.includes(type) ? this.save(entry, modifiedMs) : { type: "special" }));
  }

  private set(name: string, stage: () => Staged): void {
    const names = name.split("/").filter((each) => each !== "" && each !== ".");
    const path = names.join("/");
    if (name.startsWith("/") || name.includes("\0") || names.includes("..")) {
      this.refused.push({ path: name, reason: "its name leads outside the folder" });
    } else if (path) this.members.set(path, names.some(isGitName) ? { type: "git" } : stage());
  }

  /** Writing synchronously holds the parser back, so one chunk is in memory at a time. */
  private save(entry: ReadEntry, modifiedMs: number): StagedFile {
    const draft = this.newDraft();
    const descriptor = openSync(draft, "wx", ((entry.mode ?? 0o644) & 0o777) | 0o400);
    this.open = descriptor;
    // The umask and the file system have their say in the mode.
    const mode = fstatSync(descriptor).mode & 0o777;
    const file: StagedFile = { type: "file", draft, size: entry.size, sha256: "", mode, modifiedMs };
    const hash = createHash("sha256");
    entry.on("end", () => {
      file.sha256 = hash.digest("hex");
      this.closeDraft();
    });
    entry.on("data", (chunk) => {
      hash.update(chunk);
      writeFileSync(descriptor, chunk);
    });
    return file;
  }

  private closeDraft(): void {
    if (this.open !== undefined) closeSync(this.open);
    this.open = undefined;
  }
}

/**
 * Git runs what the hooks and config in its folder name, and a `.git` file points it at any other folder. A file
 * system may ignore letter case and invisible characters.
 */
export function isGitName(name: string): boolean {
  return name.replace(/\p{Cf}/gu, "").toLowerCase() === ".git";
}

export async function digestOf(file: string, algorithm = "sha256"): Promise<string> {
  const hash = createHash(algorithm);
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}
