import { createHash } from "node:crypto";
import { closeSync, createReadStream, fstatSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { omittedIn } from "../protocol/archive-comments.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { DamagedTar, FILE_TYPES, type TarMember, tarMembers } from "../protocol/read-tar.ts";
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

/** Reads untrusted archives into files that are named by numbers, so that no name from an archive is used yet. */
export class Staging {
  /** By path below the output folder. */
  readonly members = new Map<string, Staged>();
  /** Members that must not be saved, although they are work. */
  readonly refused: { path: string; reason: string }[] = [];
  private drafts = 0;

  constructor(private readonly folder: string) {}

  /** A path in the staging folder that is not yet taken. */
  newDraft(): string {
    return join(this.folder, String(this.drafts++));
  }

  /** With `name`, the archive holds one file, which gets that path. */
  async read(archive: Readable, name?: string): Promise<void> {
    try {
      for await (const member of tarMembers(archive)) await this.add(name ?? member.path, member);
    } catch (error) {
      const cause = error instanceof DamagedTar && error.isCutShort ? "the archive is cut short" : messageOf(error);
      throw new BerthError("api_error", `No files were copied: ${cause}. They are still in the sandbox.`);
    }
  }

  private async add(name: string, member: TarMember): Promise<void> {
    const { type, mode = 0o644, linkpath = "", mtime, comment } = member;
    const modifiedMs = mtime?.getTime() ?? 0;
    // It lists for other readers what the comments say too.
    if (member.path === `./${LEFT_OUT_LIST}` && comment) return;
    if (type === "Directory") {
      await this.set(name, () => ({ type: "folder", mode }));
      for (const [child, target, reason] of omittedIn(comment)) {
        if (reason) this.refused.push({ path: child, reason });
        else await this.set(`${name}/${child}`, () => ({ type: target ? "unsafe link" : "special" }));
      }
    } else if (type === "SymbolicLink") await this.set(name, () => ({ type: "link", target: linkpath, modifiedMs }));
    else await this.set(name, () => (FILE_TYPES.includes(type) ? this.save(member, modifiedMs) : { type: "special" }));
  }

  private async set(name: string, stage: () => Staged | Promise<Staged>): Promise<void> {
    const names = name.split("/").filter((each) => each !== "" && each !== ".");
    const path = names.join("/");
    if (name.startsWith("/") || name.includes("\0") || names.includes("..")) {
      this.refused.push({ path: name, reason: "its name leads outside the folder" });
    } else if (path) this.members.set(path, names.some(isGitName) ? { type: "git" } : await stage());
  }

  private async save({ content, size, mode: wanted = 0o644 }: TarMember, modifiedMs: number): Promise<StagedFile> {
    const draft = this.newDraft();
    const hash = createHash("sha256");
    const descriptor = openSync(draft, "wx", (wanted & 0o777) | 0o400);
    try {
      for await (const chunk of content) {
        hash.update(chunk);
        writeFileSync(descriptor, chunk);
      }
      // The umask and the file system have their say in the mode.
      const mode = fstatSync(descriptor).mode & 0o777;
      return { type: "file", draft, size, sha256: hash.digest("hex"), mode, modifiedMs };
    } finally {
      closeSync(descriptor);
    }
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
