import { opendirSync, type Stats } from "node:fs";
import { setTimeout as sleep, setImmediate as yieldTurn } from "node:timers/promises";
import { CHUNK_BYTES, type FileState, MAX_PATH_BYTES, roomFor } from "../../protocol/file-state.ts";
import type { View, Views } from "../messages.ts";
import { holesOf, type Location, locate, namesIn, stateOf, statsOf, unlessGone } from "./file-states.ts";
import { lowerLayerTest } from "./lower-layers.ts";

/** Two writes within one tick of the kernel's clock leave the same time on a file. */
const TICK_MS = 11;
const ENTRIES_PER_TURN = 500;
const WHOLE: View = { root: "", usr: "/usr" };

type Signature = Pick<Stats, "ctimeMs" | "mtimeMs" | "mode" | "size" | "ino">;

export interface Node {
  state: FileState;
  room: number;
  /** Without one, the next scan counts the path as changed. */
  signature?: Signature;
  /** Only a file with several names has this. */
  inode?: string;
  /** Of a folder. With overlayfs, these are its names in the upper layer alone. */
  children?: Map<string, Node>;
  /** Whether the folder also has the contents that the lower layers give it. */
  showsLower?: boolean;
  /** It is the image's, with all that is below it, and nothing there can change without changing its signature. */
  isUntouched?: boolean;
}

export interface Difference {
  path: string;
  before?: FileState;
  node: Node;
}

/** What has changed since the ledger last took a scan up. */
export interface Scan {
  removed: Difference[];
  written: Difference[];
  /** How much more room the files take than before. */
  growth: number;
  /** What the scan had to look at. */
  entries: number;
  room: number;
  /** Makes these changes part of what the ledger knows. */
  commit(): void;
}

const REMOVED: Node = { state: { type: "removal" }, room: 0 };

/**
 * Finds what has changed in the sandbox, whatever changed it, by each path's `ctime`, which no program can set. With
 * overlayfs it looks only at the upper layer, and learns what a path was from the lower ones when it first appears there.
 * A container cannot see its layers apart, so it looks at everything once, and then passes over the untouched folders.
 */
export class Ledger {
  private readonly root: Node;
  readonly upper: View;

  constructor(
    readonly views: Views | undefined,
    readonly skipped: Set<string>,
  ) {
    this.upper = views?.upper ?? WHOLE;
    this.root = { ...REMOVED, children: new Map(), showsLower: views !== undefined };
  }

  /** A write through a memory map need not change a file's times, so the `mapped` files always count as changed. */
  async scan(mapped = new Set<string>()): Promise<Scan> {
    const isFirstInContainer = !this.views && this.root.children?.size === 0;
    const scanner = new Scanner(this, mapped, isFirstInContainer ? lowerLayerTest() : undefined);
    await scanner.scanFolder("", { ...this.root }, this.root);
    scanner.addOtherNames();
    await scanner.outwaitTick();
    return scanner;
  }
}

class Scanner implements Scan {
  readonly removed: Difference[] = [];
  readonly written: Difference[] = [];
  growth = 0;
  entries = 0;
  room = 0;
  private readonly updates: [children: Map<string, Node>, name: string, node: Node | undefined][] = [];
  private readonly recentLarge: { path: string; node: Node; signature: Signature }[] = [];
  private readonly unchangedLinks: Difference[] = [];
  private readonly recentAfter = Date.now() - TICK_MS;

  constructor(
    private readonly ledger: Ledger,
    private readonly mapped: Set<string>,
    private readonly isLower?: (stats: Stats) => boolean,
  ) {}

  commit(): void {
    for (const [children, name, node] of this.updates) node ? children.set(name, node) : children.delete(name);
  }

  /** `before` is the same node if the folder's own list of names is unchanged. */
  async scanFolder(path: string, folder: Node, before: Node | undefined): Promise<void> {
    const { children = new Map<string, Node>() } = folder;
    const names = folder === before ? [...children.keys()] : this.listAnew(path, folder, children);
    for (const name of names) {
      // The guest must go on answering.
      if (++this.entries % ENTRIES_PER_TURN === 0) await yieldTurn();
      const child = `${path}/${name}`;
      if (this.ledger.skipped.has(child)) continue;
      const known = children.get(name) ?? (before?.showsLower ? this.lowerNode(child) : undefined);
      const node = this.look(child, known);
      if (node !== known) this.updates.push([children, name, node]);
      else if (node?.inode) this.unchangedLinks.push({ path: child, before: node.state, node });
      this.room += node?.room ?? 0;
      const count = this.removed.length + this.written.length;
      if (node?.children && !(node === known && node.isUntouched))
        await this.scanFolder(child, node, known?.children && known);
      folder.isUntouched &&= node?.isUntouched;
      // A snapshot has every folder on the way to a change.
      const hasChanges = this.removed.length + this.written.length > count;
      if (hasChanges && node && node === known) this.written.push({ path: child, before: node.state, node });
    }
  }

  /** Renaming a folder gives a file a new name without touching it. Its other names must be sent along, to stay linked. */
  addOtherNames(): void {
    const inodes = new Set(this.written.map(({ node }) => node.inode));
    for (const link of this.unchangedLinks) if (inodes.has(link.node.inode)) this.written.push(link);
  }

  /** A small file that was just written is simply sent again by the next scan. For a large one, waiting is cheaper. */
  async outwaitTick(): Promise<void> {
    if (this.recentLarge.length > 0) await sleep(TICK_MS);
    for (const { path, node, signature } of this.recentLarge) {
      const stats = statsOf(locate(this.ledger.upper, path));
      if (stats && matches(signature, stats)) node.signature = signature;
    }
  }

  /** Notes what has gone from a folder, and gives the names that are there. */
  private listAnew(path: string, folder: Node, children: Map<string, Node>): string[] {
    const names = new Set(namesIn(locate(this.ledger.upper, path)));
    // With overlayfs, /usr has an upper layer of its own.
    if (path === "") names.add("usr");
    for (const [name, child] of children) {
      if (names.has(name)) continue;
      this.remove(`${path}/${name}`, child);
      this.updates.push([children, name, undefined]);
    }
    if (path !== "" && folder.showsLower && this.hidesLower(path, names)) {
      folder.showsLower = false;
      this.removeLower(path, (name) => names.has(name) || children.has(name));
    }
    return [...names];
  }

  /** The path's node as it is now, which is `known` itself if nothing has changed. */
  private look(path: string, known: Node | undefined): Node | undefined {
    if (path.length > MAX_PATH_BYTES) {
      return known?.state.type === "too long" ? known : this.write(path, { state: { type: "too long" }, room: 0 });
    }
    const location = locate(this.ledger.upper, path);
    const stats = statsOf(location);
    if (!stats) return void this.remove(path, known);
    const isMapped = this.mapped.size > 0 && this.mapped.has(path);
    if (known?.signature && matches(known.signature, stats, known.isUntouched) && !isMapped) return known;

    const { ctimeMs, mtimeMs, mode, size, ino } = stats;
    const signature = { ctimeMs, mtimeMs, mode, size, ino };
    const node = nodeOf(location, stats);
    node.isUntouched = this.isLower?.(stats);
    if (stats.ctimeMs < this.recentAfter && !isMapped) node.signature = signature;
    else if (stats.isFile() && stats.size > CHUNK_BYTES && !isMapped) this.recentLarge.push({ path, node, signature });
    if (node.state.type === "removal") {
      this.remove(path, known);
      return node;
    }
    if (node.children && known?.children)
      Object.assign(node, { children: known.children, showsLower: known.showsLower });
    else if (known) this.removeContents(path, known);
    if (stats.isFile() && stats.nlink > 1) node.inode = `${stats.dev} ${stats.ino}`;
    return this.write(path, node, known);
  }

  private write(path: string, node: Node, known?: Node): Node {
    this.written.push({ path, before: known?.state.type === "removal" ? undefined : known?.state, node });
    this.growth += node.room - (known?.room ?? 0);
    return node;
  }

  private remove(path: string, known: Node | undefined): void {
    if (!known || known.state.type === "removal") return;
    this.removed.push({ path, before: known.state, node: REMOVED });
    this.growth -= known.room;
    this.removeContents(path, known);
  }

  private removeContents(path: string, { children, showsLower }: Node): void {
    for (const [name, child] of children ?? []) this.remove(`${path}/${name}`, child);
    if (showsLower) this.removeLower(path, (name) => Boolean(children?.has(name)));
  }

  private removeLower(path: string, isAccountedFor: (name: string) => boolean): void {
    const { lower = WHOLE } = this.ledger.views ?? {};
    for (const name of namesIn(locate(lower, path))) {
      if (!isAccountedFor(name)) this.remove(`${path}/${name}`, this.lowerNode(`${path}/${name}`));
    }
  }

  private lowerNode(path: string): Node | undefined {
    if (path.length > MAX_PATH_BYTES || !this.ledger.views) return undefined;
    const location = locate(this.ledger.views.lower, path);
    const stats = statsOf(location);
    return stats && { ...nodeOf(location, stats), showsLower: stats.isDirectory() };
  }

  /** A folder that was deleted and made again hides all of the lower one, so one name that has vanished shows it. */
  private hidesLower(path: string, upperNames: Set<string>): boolean {
    const { lower = WHOLE, merged = WHOLE } = this.ledger.views ?? {};
    const folder = unlessGone(() => opendirSync(locate(lower, path), { encoding: "latin1" }));
    try {
      for (let entry = folder?.readSync(); entry; entry = folder?.readSync()) {
        const child = `${path}/${entry.name}`;
        // Overlayfs lists a deletion that hides nothing, and such a name is in neither view.
        if (!upperNames.has(entry.name) && this.lowerNode(child)) return !statsOf(locate(merged, child));
      }
      return false;
    } finally {
      folder?.closeSync();
    }
  }
}

function nodeOf(location: Location, stats: Stats): Node {
  const state = stateOf(location, stats);
  if (state.type === "removal") return { ...REMOVED };
  // A file can have room set aside beyond its end.
  const room = roomFor(stats.isFile() ? Math.max(stats.size - holesOf(stats), stats.blocks * 512) : 0);
  return { state, room, children: state.type === "folder" ? new Map() : undefined };
}

/**
 * Only the inode tells apart two folders that were made in one tick, if one takes the other's place. A container's
 * overlay renumbers folders at will, which costs a new listing, and those of the image can have no such twin.
 */
function matches({ ctimeMs, mtimeMs, mode, size, ino }: Signature, now: Stats, isUntouched = false): boolean {
  const isSameFile = (size === now.size && ino === now.ino) || (isUntouched && now.isDirectory());
  return ctimeMs === now.ctimeMs && mtimeMs === now.mtimeMs && mode === now.mode && isSameFile;
}
