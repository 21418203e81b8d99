import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readlinkSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, posix, resolve } from "node:path";
import { repositoryOf } from "../../bundle/git-tracked.ts";
import { localFile } from "../../bundle/local-file.ts";
import { partialPath, removePartials } from "../../durability/partial-files.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Delivery, Manifest, WorkingTree } from "../../runtime/repositories/supply.ts";
import { historySince } from "./history.ts";
import { type Listing, listTree } from "./list-tree.ts";

const URL_START = /^(\w+:\/\/|[\w.-]+@[\w.-]+:)/;

/** The repository that `--repo` names. */
export class HostTree implements WorkingTree {
  readonly origin: string;
  readonly path: string;
  /** The user's own repository, unless a URL was given. */
  readonly home?: string;
  /** It is the user's working tree itself, and no clone of a URL or a ref. */
  readonly isLasting: boolean;
  private readonly url: string;
  private readonly ref?: string;
  private folders: { scratch?: string; root?: string } = {};
  private listed?: Listing;

  constructor(
    given: string,
    private readonly dataDir: string,
  ) {
    const [, place = given, ref] = (!existsSync(given) && /^(.*)#(.+)$/.exec(given)) || [];
    this.home = URL_START.test(place) ? undefined : homeOf(place);
    [this.url, this.ref] = [this.home ?? place, ref];
    this.isLasting = this.home !== undefined && ref === undefined;
    // A URL may hold a token.
    this.origin = `${this.url.replace(/\/\/[^/]*@/, "//")}${ref ? `#${ref}` : ""}`;
    const name = this.home ? basename(this.home) : /([^/:]*?)(\.git)?\/*$/.exec(place)?.[1];
    this.path = `/workspace/${name && !/^\.+$/.test(name) ? name : "repository"}`;
  }

  /** It is removed when the process ends, or by the next one if this is killed. */
  get scratch(): string {
    if (this.folders.scratch) return this.folders.scratch;
    removePartials(tmpdir());
    const scratch = partialPath(join(tmpdir(), "berth-repo"));
    mkdirSync(scratch, { mode: 0o700 });
    process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
    this.folders.scratch = scratch;
    return scratch;
  }

  /** The top of the working tree. */
  get root(): string {
    this.folders.root ??= this.isLasting ? this.url : this.clone();
    return this.folders.root;
  }

  get listing(): Listing {
    this.listed ??= listTree(this.root, this.dataDir);
    return this.listed;
  }

  /** The next delivery looks at the tree again. */
  refresh(): void {
    this.listed = undefined;
  }

  since(known: Manifest, { trackedOnly } = { trackedOnly: false }): Delivery {
    const manifest: Manifest = { origin: this.origin, files: Object.create(null), clones: Object.create(null) };
    const delivery: Delivery = { manifest, entries: [], changed: [], removed: [], clones: [] };
    const isWanted = ({ isTracked }: { isTracked: boolean }): boolean => isTracked || !trackedOnly;
    for (const { path, stats } of this.listing.files.filter(isWanted)) {
      // No program can set a file's ctime.
      manifest.files[path] = `${stats.size} ${stats.ctimeMs} ${stats.ino}`;
      if (manifest.files[path] === known.files[path]) continue;
      const { source, ...file } = localFile(`${this.path}/${path}`, join(this.root, path), stats);
      delivery.entries.push(stats.isFile() ? { ...file, source } : { ...file, target: readlinkSync(source) });
      delivery.changed.push(path);
    }
    delivery.removed = Object.keys(known.files).filter((path) => !(path in manifest.files));
    for (const { path } of this.listing.clones.filter(isWanted)) {
      const history = historySince(join(this.root, path), known.clones[path], this.scratch);
      manifest.clones[path] = history.known;
      if (history.state) delivery.clones.push({ ...history.state, path });
      for (const file of history.files)
        delivery.entries.push({ ...file, path: posix.join(this.path, path, file.path) });
    }
    for (const path of Object.keys(known.clones)) if (!(path in manifest.clones)) delivery.removed.push(`${path}/.git`);
    return delivery;
  }

  /** This is the user's own git, with their logins. */
  private clone(): string {
    const root = join(realpathSync(this.scratch), "clone");
    const commands = [
      ["clone", "--quiet", "--no-checkout", "--template=", "--", this.url, root],
      ["-C", root, "checkout", "--quiet", ...(this.ref ? [this.ref, "--"] : [])],
      ["-C", root, "submodule", "--quiet", "update", "--init", "--recursive"],
    ];
    if (this.ref?.startsWith("-")) throw new BerthError("invalid_request", `${this.ref} is no branch, tag or commit.`);
    for (const words of commands) {
      const { status, stderr, error } = spawnSync("git", ["-c", "core.hooksPath=/dev/null", ...words], {
        encoding: "utf8",
      });
      if (status !== 0)
        throw new BerthError("invalid_request", `Cannot clone ${this.origin}: ${error?.message ?? stderr.trim()}`);
    }
    return root;
  }
}

function homeOf(place: string): string {
  const top = existsSync(place) ? repositoryOf(realpathSync(resolve(place))) : undefined;
  if (top) return top;
  const fix = existsSync(place)
    ? "Run `git init` there, or give the folder with --file"
    : "Give a repository's path or URL";
  throw new BerthError("invalid_request", `${place} is not in a git repository. ${fix}.`);
}
