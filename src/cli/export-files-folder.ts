import * as fs from "node:fs";
import { join } from "node:path";
import { nodeAt } from "../guest/export.ts";
import { containedTarget, type TreeNode } from "../protocol/contained-links.ts";
import { foldersOf } from "./export-files-evidence.ts";
import { digestOf, isGitName, type Staged, type StagedFile } from "./export-files-staging.ts";

/** The reasons for not saving a file that `--overwrite` removes. */
export const CONFLICTS = {
  content: "a file with other content has its name",
  mode: "a file with the same content and another mode has its name",
};

/** Puts staged members into the user's folder. It never follows a link, and throws the reason for what it refuses. */
export class OutputFolder {
  private readonly realFolders = new Set<string>();
  /** The fingerprint of all that Berth has saved here, by path, with what is placed now. */
  readonly saved: Map<string, string>;

  constructor(
    private readonly root: string,
    private readonly members: Map<string, Staged>,
    private readonly earlier: Map<string, string>,
    private readonly overwrite: boolean,
  ) {
    this.saved = new Map(earlier);
  }

  /** Makes the folders above a path, or with a `/` at its end the path too. */
  async makeFolders(path: string): Promise<void> {
    for (const folder of foldersOf(path).map((each) => each.slice(0, -1))) {
      if (this.realFolders.has(folder)) continue;
      const place = join(this.root, folder);
      const stats = fs.lstatSync(place, { throwIfNoEntry: false });
      if (!stats?.isDirectory()) {
        if (stats && !this.isOwn(folder, await fingerprintAt(place, stats))) {
          throw new Error(`${folder} is a ${stats.isSymbolicLink() ? "link" : "file"}, not a folder`);
        }
        if (stats) fs.unlinkSync(place);
        const member = this.members.get(folder);
        fs.mkdirSync(place, member?.type === "folder" ? (member.mode & 0o777) | 0o700 : undefined);
      }
      this.realFolders.add(folder);
    }
  }

  async placeFile(path: string, { draft, mode, sha256 }: StagedFile): Promise<void> {
    await this.place(path, fileFingerprint(sha256, mode), (old, isOwn) => {
      const hasSameContent = old?.fingerprint?.startsWith(sha256);
      if (old && !isOwn) {
        if (!old.stats.isFile()) throw new Error("a link, folder or special file has its name");
        if (!this.overwrite) throw new Error(hasSameContent ? CONFLICTS.mode : CONFLICTS.content);
        // New content does not make a private file public.
        if (!hasSameContent && (old.stats.mode & 0o077) === 0) fs.chmodSync(draft, mode & 0o700);
      }
      return draft;
    });
  }

  async placeLink(path: string, target: string, draft: string): Promise<void> {
    await this.place(path, linkFingerprint(target), (old, isOwn) => {
      if (old && !old.fingerprint) throw new Error("a folder or special file has its name");
      if (old && !isOwn && !this.overwrite) throw new Error(CONFLICTS.content);
      fs.symlinkSync(target, draft);
      return draft;
    });
  }

  /** Whether the folder has this member already, whatever its mode. */
  async holds(path: string, member: Staged): Promise<boolean> {
    const place = join(this.root, path);
    if (!fs.existsSync(place)) return false;
    const stats = fs.statSync(place);
    if (member.type === "file") return stats.isFile() && (await digestOf(place)) === member.sha256;
    if (member.type !== "link") return stats.isDirectory();
    return (await fingerprintAt(place, fs.lstatSync(place))) === linkFingerprint(member.target);
  }

  /** Whether a link would stay inside the folder, with the links that are there now, and out of every `.git`. */
  async isSafeLink(path: string, target: string): Promise<boolean> {
    const look = (names: string[]): TreeNode => {
      const node = nodeAt(Buffer.from(join(this.root, ...names)));
      const leaves = names.some(isGitName) || (typeof node === "object" && node.target.startsWith("/"));
      return leaves ? "unreachable" : node;
    };
    return (await containedTarget(path, target, look)) === target;
  }

  private async place(
    path: string,
    fingerprint: string,
    draftFor: (old: { stats: fs.Stats; fingerprint?: string } | undefined, isOwn: boolean) => string,
  ): Promise<void> {
    await this.makeFolders(path);
    const place = join(this.root, path);
    const stats = fs.lstatSync(place, { throwIfNoEntry: false });
    const old = stats && { stats, fingerprint: await fingerprintAt(place, stats) };
    const isOwn = this.isOwn(path, old?.fingerprint);
    if (old?.fingerprint === fingerprint) {
      // A file of the user's that happens to be the same does not become Berth's to replace.
      if (this.saved.has(path)) this.saved.set(path, fingerprint);
      return;
    }
    fs.renameSync(draftFor(old, isOwn), place);
    this.saved.set(path, fingerprint);
  }

  private isOwn(path: string, fingerprint: string | undefined): boolean {
    return fingerprint !== undefined && this.earlier.get(path) === fingerprint;
  }
}

/** A folder or special file has none. */
async function fingerprintAt(place: string, stats: fs.Stats): Promise<string | undefined> {
  if (stats.isSymbolicLink()) return linkFingerprint(fs.readlinkSync(place));
  return stats.isFile() ? fileFingerprint(await digestOf(place), stats.mode & 0o777) : undefined;
}

function fileFingerprint(sha256: string, mode: number): string {
  return `${sha256} ${mode.toString(8)}`;
}

function linkFingerprint(target: string): string {
  return `-> ${target}`;
}
