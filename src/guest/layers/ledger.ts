import type { Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import type { ScanAnswer } from "../messages.ts";
import { walk } from "./walk.ts";

/** The generation of what came with the image. */
const IMAGE = 0;
const BLOCK_BYTES = 4096;
/** Two writes within one tick of the kernel's clock leave the same time on a file. */
const TICK_MS = 11;
/** Where most of an image's files are, and few are ever edited in place. */
const SKIMMED = /^\/(usr|opt)\//;

interface History {
  /** When it last changed, or something in it did. */
  generation: number;
  /** When it first existed. */
  born: number;
}

interface Entry extends History {
  signature?: string;
  isFolder?: boolean;
  /** The last walk that found it. */
  seen?: number;
  /** Only for a folder that can be skimmed. */
  contents?: { folders: string[]; others: Entry[] };
}

/** Knows in which generation each path below a root last changed, and so what any layer must hold. */
export class Ledger {
  private readonly entries = new Map<string, Entry>();
  private readonly removals = new Map<string, History>();
  private walks = 0;
  private newest = IMAGE;

  /** `root` is empty for `/`. */
  constructor(
    readonly root: string,
    readonly skipped: Set<string>,
  ) {}

  /** A layer is about to write a path. */
  noteWrite(path: string, generation: number, exists: boolean): void {
    this.entries.set(path, { generation, born: exists ? this.birthOf(path) : generation });
  }

  noteRemoval(path: string, generation: number): void {
    const born = Math.min(this.birthOf(path), this.removals.get(path)?.born ?? generation);
    this.removals.set(path, { generation, born });
  }

  /** Takes the files as they are now for what the image and the layers hold. Resolves with `usedBytes`. */
  async begin(): Promise<number> {
    let usedBytes = 0;
    await this.look(false, (path, stats, entry) => {
      const recorded = this.record(path, stats, entry ?? { generation: IMAGE, born: IMAGE });
      if (entry) usedBytes += roomFor(stats);
      else if (recorded.isFolder && SKIMMED.test(path)) recorded.contents = { folders: [], others: [] };
      const siblings = this.entries.get(dirname(path))?.contents;
      if (recorded.isFolder) siblings?.folders.push(basename(path));
      else siblings?.others.push(recorded);
    });
    for (const [path, { seen }] of this.entries) if (seen !== this.walks) this.entries.delete(path);
    return usedBytes;
  }

  /**
   * Gives a generation to all that has changed since the last scan. It may be the same one again. A quick scan skims:
   * it passes over the image's files in folders that have not changed.
   */
  async scan(generation: number, isQuick: boolean): Promise<Omit<ScanAnswer, "isAlone">> {
    const size = { files: 0, bytes: 0, usedBytes: 0 };
    await this.look(isQuick, (path, stats, entry) => {
      if (entry?.signature !== signatureOf(stats)) {
        if (entry?.isFolder && !stats.isDirectory()) this.noteRemoval(path, generation);
        this.record(path, stats, { generation, born: entry?.born ?? generation });
        this.raiseParents(path, generation);
      } else if (entry.generation === IMAGE) return;
      size.usedBytes += roomFor(stats);
      if (!stats.isFile()) return;
      size.files++;
      size.bytes += stats.size;
    });
    for (const [path, { seen }] of this.entries) {
      if (seen === this.walks) continue;
      const parent = this.entries.get(dirname(path));
      if (dirname(path) === "/" || (parent?.seen === this.walks && parent.isFolder)) {
        this.noteRemoval(path, generation);
        this.raiseParents(path, generation);
      }
      this.entries.delete(path);
    }
    return { ...size, isChanged: this.newest >= generation };
  }

  /** The room that is taken beyond the image. It records nothing, and may run during a scan. */
  async usedBytes(): Promise<number> {
    let total = 0;
    const count = (path: string, stats: Stats): void => {
      const entry = this.entries.get(path);
      if (entry?.generation !== IMAGE || entry.signature !== signatureOf(stats)) total += roomFor(stats);
    };
    await walk(this.root, this.skipped, count, () => undefined);
    return total;
  }

  /** What turns the files of one generation into those of the last scan. Each folder comes before its contents. */
  since(after: number): Record<"removed" | "written", [path: string, history: History][]> {
    const byPath = ([a]: [string, History], [b]: [string, History]): number => (a < b ? -1 : 1);
    return {
      removed: [...this.removals].filter(([, { generation, born }]) => generation > after && born <= after),
      written: [...this.entries].filter(([, { generation }]) => generation > after).sort(byPath),
    };
  }

  /** A layer got something else than the last scan saw, or nothing, so the next scan must count the path as changed. */
  confirm(path: string, written: Stats | undefined): void {
    const entry = this.entries.get(path);
    if (entry && (!written || entry.signature !== signatureOf(written))) entry.signature = undefined;
  }

  private async look(skims: boolean, visit: (path: string, stats: Stats, entry?: Entry) => void): Promise<void> {
    this.walks++;
    let latestMs = 0;
    const note = (path: string, stats: Stats): void => {
      const entry = this.entries.get(path);
      if (entry) entry.seen = this.walks;
      latestMs = Math.max(latestMs, stats.ctimeMs);
      visit(path, stats, entry);
    };
    await walk(this.root, this.skipped, note, (folder) => (skims ? this.skim(folder) : undefined));
    // From here on, any write changes a signature.
    if (Date.now() - latestMs < TICK_MS) await pause(TICK_MS);
  }

  private skim(folder: string): string[] | undefined {
    const entry = this.entries.get(folder);
    if (entry?.generation !== IMAGE) return undefined;
    for (const other of entry.contents?.others ?? []) other.seen = this.walks;
    return entry.contents?.folders;
  }

  private record(path: string, stats: Stats, { generation, born }: History): Entry {
    const entry = { generation, born, signature: signatureOf(stats), isFolder: stats.isDirectory(), seen: this.walks };
    this.entries.set(path, entry);
    return entry;
  }

  /** A layer has every folder on the way to a change, so that it fits on top of any other. */
  private raiseParents(path: string, generation: number): void {
    this.newest = generation;
    for (let folder = dirname(path); folder !== "/"; folder = dirname(folder)) {
      const entry = this.entries.get(folder);
      if (!entry || entry.generation === generation) return;
      entry.generation = generation;
    }
  }

  private birthOf(path: string): number {
    return this.entries.get(path)?.born ?? IMAGE;
  }
}

/** No program can set `ctime`. A folder's inode number does not last on every filesystem. */
function signatureOf(stats: Stats): string {
  const { mode, uid, gid, mtimeMs, ctimeMs, size, ino } = stats;
  return `${mode} ${uid} ${gid} ${mtimeMs} ${ctimeMs} ${stats.isDirectory() ? "" : `${size} ${ino}`}`;
}

/** Holes count, because a layer has none. */
function roomFor({ size }: Stats): number {
  return Math.max(Math.ceil(size / BLOCK_BYTES), 1) * BLOCK_BYTES;
}
