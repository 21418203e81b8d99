import { existsSync, lstatSync, mkdirSync, readlinkSync, realpathSync, rmSync, type Stats } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, posix, resolve } from "node:path";
import { repositoryOf } from "../../bundle/git-tracked.ts";
import { localFile } from "../../bundle/local-file.ts";
import { partialPath, removePartials } from "../../durability/partial-files.ts";
import { BerthError, unlessThrown } from "../../protocol/errors.ts";
import type { Delivery, Manifest, WorkingTree } from "../../runtime/repositories/supply.ts";
import { clone } from "./clone.ts";
import { History } from "./history.ts";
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
  private readonly histories = new Map<string, History>();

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

  /** Lists the tree as it is by now. */
  relist(): Listing {
    return listTree(this.root, this.dataDir);
  }

  since(known: Manifest, { trackedOnly } = { trackedOnly: false }): Delivery {
    const { files, clones, leftOut } = this.listing;
    const delivery = this.emptyDelivery({ files: {}, clones: {} });
    const { manifest } = delivery;
    const isWanted = ({ isTracked }: { isTracked: boolean }): boolean => isTracked || !trackedOnly;
    for (const { path, stats } of files.filter(isWanted)) this.add(delivery, known, path, stats);
    // A file such as .env.example that came from the agent stays with it. Whatever the user then writes there does not go in.
    for (const { path } of leftOut)
      if (known.files[path] === stampOf(lstatSync(join(this.root, path)))) manifest.files[path] = known.files[path];
    delivery.removed = Object.keys(known.files).filter((path) => !(path in manifest.files));
    for (const { path, skipped } of clones.filter(isWanted)) {
      const before = Object.hasOwn(known.clones, path) ? known.clones[path] : undefined;
      const { known: now, update } = this.historyOf(path).since(before, {
        scratch: this.scratch,
        skipped,
        withIndex: !trackedOnly,
      });
      manifest.clones[path] = now;
      const files = update?.files.map((file) => ({ ...file, path: posix.join(this.path, path, file.path) })) ?? [];
      if (update) delivery.clones.push({ ...update, path, files });
    }
    for (const path of Object.keys(known.clones)) if (!(path in manifest.clones)) delivery.removed.push(`${path}/.git`);
    return delivery;
  }

  /** Looks at no path but these, to which the agent's work has just been applied. */
  sinceApplying(known: Manifest, paths: string[]): Delivery {
    const delivery = this.emptyDelivery(known);
    for (const path of paths) {
      const stats = unlessThrown(() =>
        hasNoLinkAbove(this.root, path) ? lstatSync(join(this.root, path)) : undefined,
      );
      if (stats?.isFile() || stats?.isSymbolicLink()) this.add(delivery, known, path, stats);
      else {
        delete delivery.manifest.files[path];
        delivery.removed.push(path);
      }
    }
    return delivery;
  }

  hasHistoryOf({ clones }: Manifest): boolean {
    const paths = new Set(this.listing.clones.map(({ path }) => path));
    return Object.entries(clones).every(([path, known]) => paths.has(path) && this.historyOf(path).includes(known));
  }

  private emptyDelivery({ files, clones }: Manifest): Delivery {
    // A file may be named __proto__.
    const copy = <Value>(map: Record<string, Value>): Record<string, Value> => Object.assign(Object.create(null), map);
    return {
      manifest: { origin: this.origin, files: copy(files), clones: copy(clones) },
      changed: new Map(),
      removed: [],
      clones: [],
    };
  }

  private add({ manifest, changed }: Delivery, known: Manifest, path: string, stats: Stats): void {
    manifest.files[path] = stampOf(stats);
    if (manifest.files[path] === known.files[path]) return;
    const { source, ...file } = localFile(`${this.path}/${path}`, join(this.root, path), stats);
    changed.set(path, stats.isFile() ? { ...file, source } : { ...file, target: readlinkSync(source) });
  }

  private historyOf(path: string): History {
    const history = this.histories.get(path) ?? new History(join(this.root, path));
    this.histories.set(path, history);
    return history;
  }

  private clone(): string {
    const root = join(realpathSync(this.scratch), "clone");
    clone({ url: this.url, ref: this.ref, home: this.home }, root);
    return root;
  }
}

/** No program can set a file's ctime. */
function stampOf({ size, ctimeMs, ino }: Stats): string {
  return `${size} ${ctimeMs} ${ino}`;
}

function hasNoLinkAbove(root: string, path: string): boolean {
  const folder = join(root, path, "..");
  return realpathSync(folder) === folder;
}

function homeOf(place: string): string {
  const top = existsSync(place) ? repositoryOf(realpathSync(resolve(place))) : undefined;
  if (top) return top;
  const fix = existsSync(place)
    ? "Run `git init` there, or give the folder with --file"
    : "Give a repository's path or URL";
  throw new BerthError("invalid_request", `${place} is not in a git repository. ${fix}.`);
}
