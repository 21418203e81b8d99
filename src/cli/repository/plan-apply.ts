import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join, posix } from "node:path";
import { containedTarget, type TreeNode } from "../../protocol/contained-links.ts";
import { unlessThrown } from "../../protocol/errors.ts";
import { bytesOfPath, textOfPath } from "../../protocol/file-state.ts";
import type { Edit, Version } from "../../runtime/repositories/edits.ts";
import { gitOnFiles, isWorkPath } from "./git.ts";

/** `git merge-file` exits with its count of conflicts, and with more than this if it cannot merge at all. */
const MAX_CONFLICTS = 127;

/** How a working tree must change to have the agent's edits. Paths are relative to its top, as latin1. */
export interface Plan {
  /** Each path's new file or link, which lies ready in the staging folder. A deletion has none. */
  steps: Map<string, string | undefined>;
  /** If there is any, nothing may be changed. */
  conflicts: { path: string; reason: string }[];
}

interface Content {
  hash: string;
  isLink: boolean;
  isProgram: boolean;
}

/** Merges edits three-way with the tree at `root`, and writes only in `staging`. Nothing in an edit is trusted. */
export async function planApply(root: string, edits: Edit[], staging: string): Promise<Plan> {
  const planner = new Planner(root, staging);
  for (const edit of edits) await planner.add(edit);
  await planner.checkPlaces();
  return planner;
}

export function placeOf(root: string, path: string): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), bytesOfPath(path)]);
}

export function foldersOf(path: string): string[] {
  const folder = posix.dirname(path);
  return folder === "." ? [] : [...foldersOf(folder), folder];
}

class Planner implements Plan {
  readonly steps = new Map<string, string | undefined>();
  readonly conflicts: Plan["conflicts"] = [];
  private drafts = 0;

  constructor(
    private readonly root: string,
    private readonly staging: string,
  ) {}

  async add({ from, to }: Edit): Promise<void> {
    const bad = [from, to].find((version) => version && !isWorkPath(bytesOfPath(version.path).toString()));
    if (bad) return this.refuse(bad.path, "its path leads out of the tree, or into .git");
    const path = (from ?? to)?.path ?? "";
    const [base, theirs, ours] = [await contentOf(from), await contentOf(to), await this.contentAt(path)];
    if (from && to && from.path !== to.path) {
      // The user's own edits move along with a renamed file.
      if (!ours || ours.isLink || (await this.contentAt(to.path))) return this.addAll([{ from }, { to }]);
      const isProgram = merged(base?.isProgram, ours.isProgram, theirs?.isProgram);
      this.steps.set(from.path, undefined);
      return this.stage(to.path, fs.createReadStream(placeOf(this.root, path)), { ...ours, isProgram });
    }
    if (isSame(ours, theirs)) return;
    if (!to || !theirs)
      return isSame(ours, base)
        ? void this.steps.set(path, undefined)
        : this.refuse(path, "you changed it, and the agent deleted it");
    if (isSame(ours, base)) return this.stage(path, to.content(), theirs);
    if (!ours || !from || !base)
      return this.refuse(path, ours ? "you have another file there" : "you deleted it, and the agent changed it");
    if (base.isLink || ours.isLink || theirs.isLink) return this.refuse(path, "you both changed it");

    const result = { ...theirs, isProgram: merged(base.isProgram, ours.isProgram, theirs.isProgram) };
    if (ours.hash === base.hash) return this.stage(path, to.content(), result);
    await this.stage(path, fs.createReadStream(placeOf(this.root, path)), result);
    if (theirs.hash === base.hash || theirs.hash === ours.hash) return;
    const files = [this.steps.get(path) ?? "", await this.write(from.content()), await this.write(to.content())];
    const { status } = gitOnFiles(["merge-file", "--quiet", ...files]);
    if (status !== 0)
      this.refuse(path, status && status <= MAX_CONFLICTS ? "you both changed the same lines" : "you both changed it");
  }

  /** Judges each new file and link by the tree as it will be. */
  async checkPlaces(): Promise<void> {
    const newFolders = new Set([...this.steps].flatMap(([path, draft]) => (draft ? foldersOf(path) : [])));
    const look = (names: string[]): TreeNode => {
      const path = names.join("/");
      if (!isWorkPath(bytesOfPath(path).toString())) return "unreachable";
      const place = this.steps.has(path) ? this.steps.get(path) : this.isReachable(path) && placeOf(this.root, path);
      const stats = place ? statsOf(place) : undefined;
      if (place && stats?.isSymbolicLink()) return { target: fs.readlinkSync(place, "latin1") };
      return stats ? (stats.isDirectory() ? "folder" : "file") : newFolders.has(path) ? "folder" : "missing";
    };
    const spellings = new Map<string, string>();
    for (const [path, draft] of this.steps) {
      if (!draft) continue;
      const node = look(path.split("/"));
      if (foldersOf(path).some((folder) => look(folder.split("/")) !== "folder")) {
        this.refuse(path, "one of its folders is a link or a file");
      } else if (this.hasOwnFiles(path)) this.refuse(path, "you have a folder there");
      else if (typeof node === "object" && !(await staysInside(path, node.target, look))) {
        this.refuse(path, "it is a link that leads out of the tree, or into .git");
      }
      if (typeof node === "object") spellings.set(folded(path), path);
    }
    // Where letter case does not count, a new link could stand in for a folder of another spelling.
    for (const folder of newFolders) {
      const link = spellings.get(folded(folder));
      if (link) this.refuse(link, "it is a link with the name of a folder, in another letter case");
    }
  }

  private async addAll(edits: Edit[]): Promise<void> {
    for (const edit of edits) await this.add(edit);
  }

  private refuse(path: string, reason: string): void {
    this.conflicts.push({ path: textOfPath(path), reason });
  }

  private isReachable(path: string): boolean {
    return foldersOf(path).every((folder) => statsOf(placeOf(this.root, folder))?.isDirectory());
  }

  /** Whether a folder is at the path, with something in it that the plan does not delete. */
  private hasOwnFiles(path: string): boolean {
    const place = placeOf(this.root, path);
    if (!this.isReachable(path) || !statsOf(place)?.isDirectory()) return false;
    return fs.readdirSync(place, "latin1").some((name) => {
      const child = `${path}/${name}`;
      return statsOf(placeOf(this.root, child))?.isDirectory() ? this.hasOwnFiles(child) : !this.steps.has(child);
    });
  }

  private async contentAt(path: string): Promise<Content | undefined> {
    const place = placeOf(this.root, path);
    const stats = this.isReachable(path) ? statsOf(place) : undefined;
    if (!stats || stats.isDirectory()) return undefined;
    const isLink = stats.isSymbolicLink();
    const bytes = isLink
      ? [fs.readlinkSync(place, "buffer")]
      : stats.isFile()
        ? fs.createReadStream(place)
        : [Buffer.from(path)];
    return { hash: await hashOf(bytes), isLink, isProgram: !isLink && (stats.mode & 0o100) !== 0 };
  }

  /** A file that is there keeps who may read and write it. */
  private async stage(path: string, bytes: Bytes, { isLink, isProgram }: Content): Promise<void> {
    const draft = await this.write(bytes);
    this.steps.set(path, isLink ? `${draft}.link` : draft);
    if (isLink) return fs.symlinkSync(fs.readFileSync(draft), `${draft}.link`);
    const old = this.isReachable(path) ? statsOf(placeOf(this.root, path)) : undefined;
    const access = (old?.isFile() ? old : fs.statSync(draft)).mode & 0o666;
    fs.chmodSync(draft, isProgram ? access | ((access & 0o444) >> 2) : access);
  }

  private async write(bytes: Bytes): Promise<string> {
    const draft = join(this.staging, `${this.drafts++}`);
    await fs.promises.writeFile(draft, bytes, { flag: "wx" });
    return draft;
  }
}

type Bytes = AsyncIterable<Buffer> | Iterable<Buffer>;

function statsOf(place: fs.PathLike): fs.Stats | undefined {
  return unlessThrown(() => fs.lstatSync(place));
}

/** A target that climbs after it has descended could be led out by a later change to the links on its way. */
async function staysInside(path: string, target: string, look: (names: string[]) => TreeNode): Promise<boolean> {
  const isPlain = /^(\.\.?(\/|$))*(?!.*(^|\/)\.\.(\/|$))/s.test(target) && !target.startsWith("/");
  return isPlain && (await containedTarget(path, target, look)) !== undefined;
}

function folded(path: string): string {
  return bytesOfPath(path).toString().normalize().toLowerCase();
}

async function hashOf(bytes: Bytes): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of bytes) hash.update(piece);
  return hash.digest("hex");
}

async function contentOf(version: Version | undefined): Promise<Content | undefined> {
  if (!version) return undefined;
  const isLink = version.entry.type === "link";
  return { hash: await hashOf(version.content()), isLink, isProgram: !isLink && version.entry.mode === 0o755 };
}

function isSame(a: Content | undefined, b: Content | undefined): boolean {
  return a?.hash === b?.hash && a?.isLink === b?.isLink && a?.isProgram === b?.isProgram;
}

function merged(base: boolean | undefined, ours: boolean, theirs = ours): boolean {
  return theirs === base ? ours : theirs;
}
