import { buffer } from "node:stream/consumers";
import ignore, { type Ignore } from "ignore";
import { bytesOfPath, parentOf } from "../../protocol/file-state.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import { pathsInIndex } from "./git-index.ts";

const MAX_IGNORE_FILE_BYTES = 256 * 1024;
const MAX_INDEX_BYTES = 256 * 1024 * 1024;

interface Folder {
  /** The top of the repository or submodule that it is in. */
  clone: string;
  isIgnored: boolean;
  /** The patterns in force, the deepest first, each with the folder that they are relative to. */
  rules: [base: string, matcher: Ignore][];
}

/** A repository in a snapshot, as git would see it, with no sandbox. Paths are the snapshot's. */
export class SnapshotRepository {
  private readonly folders = new Map<string, Folder>();
  private readonly indexes = new Map<string, Set<string>>();

  constructor(
    private readonly snapshots: Snapshots,
    private readonly snapshot: string,
    private readonly top: string,
  ) {}

  async ignores(path: string): Promise<boolean> {
    const folder = await this.folder(parentOf(path));
    return folder.isIgnored || matches(folder, path);
  }

  async tracks(path: string): Promise<boolean> {
    const clone = await this.cloneOf(path);
    const paths =
      this.indexes.get(clone) ??
      pathsInIndex(
        await this.read(`${clone}/.git/index`, MAX_INDEX_BYTES),
        (await this.hashOf(clone)) === "sha1" ? 20 : 32,
      );
    this.indexes.set(clone, paths);
    return paths.has(path.slice(clone.length + 1));
  }

  async cloneOf(path: string): Promise<string> {
    return (await this.folder(parentOf(path))).clone;
  }

  async hashOf(clone = this.top): Promise<"sha1" | "sha256"> {
    const config = await this.read(`${clone}/.git/config`, MAX_IGNORE_FILE_BYTES);
    return /^\s*objectformat\s*=\s*sha256/im.test(config.toString()) ? "sha256" : "sha1";
  }

  private async folder(path: string): Promise<Folder> {
    const folder = this.folders.get(path) ?? (await this.enter(path));
    this.folders.set(path, folder);
    return folder;
  }

  private async enter(path: string): Promise<Folder> {
    const parent = path === this.top ? undefined : await this.folder(parentOf(path));
    if (parent && (parent.isIgnored || matches(parent, `${path}/`))) return { ...parent, isIgnored: true };
    const outer = parent && !(await this.snapshots.find(this.snapshot, `${path}/.git`)) ? parent : undefined;
    const files = outer ? [".gitignore"] : [".gitignore", ".git/info/exclude"];
    const rules: Folder["rules"] = [];
    for (const name of files) {
      const patterns = (await this.read(`${path}/${name}`, MAX_IGNORE_FILE_BYTES)).toString();
      if (patterns) rules.push([path, ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns)]);
    }
    return { clone: outer?.clone ?? path, isIgnored: false, rules: [...rules, ...(outer?.rules ?? [])] };
  }

  /** It is empty unless there is a file within the limit. */
  private async read(path: string, maxBytes: number): Promise<Buffer> {
    const entry = await this.snapshots.find(this.snapshot, path);
    return entry?.type === "file" && entry.size <= maxBytes ? buffer(this.snapshots.read(entry)) : Buffer.alloc(0);
  }
}

function matches({ rules }: Folder, path: string): boolean {
  for (const [base, matcher] of rules) {
    const { ignored, unignored } = matcher.test(bytesOfPath(path.slice(base.length + 1)).toString());
    if (ignored || unignored) return ignored;
  }
  return false;
}
