import { Readable } from "node:stream";
import { containedTarget, type TreeNode } from "../../../protocol/contained-links.ts";
import { parentOf } from "../../../protocol/file-state.ts";
import { type Member, writeTar } from "../../../protocol/write-tar.ts";
import { depthFirst } from "../../../snapshots/depth-first.ts";
import { type Entry, storedBytes } from "../../../snapshots/entry.ts";
import type { Snapshots } from "../../../snapshots/snapshots.ts";
import { EMPTY } from "../../../snapshots/tree.ts";
import { isAtOrBelow, movesFor, underBothNames } from "./aliased-paths.ts";

export interface DownloadOptions {
  /** Only what has changed since this snapshot is wanted. */
  since?: string;
  /** The paths at which a client put files. */
  placed?: string[];
}

/** A snapshot's files as a tar that is safe to extract anywhere. No sandbox is needed. */
export function tarOfSnapshot(snapshots: Snapshots, snapshot: string, options: DownloadOptions): Readable {
  const find = (path: string): Promise<Entry | undefined> => snapshots.find(snapshot, path);
  const look = async (names: string[]): Promise<TreeNode> => {
    const entry = await find(`/${names.join("/")}`);
    if (entry?.type === "link") return { target: entry.target };
    return entry?.type === "file" || entry?.type === "folder" ? entry.type : "missing";
  };

  async function* members(): AsyncGenerator<Member> {
    yield { path: "", state: { type: "folder", mode: 0o755, uid: 0, gid: 0, mtimeMs: Date.now() } };
    const moves = await movesFor(options.placed ?? [], find);
    const entries = written(snapshots, options.since ?? EMPTY, snapshot);
    for await (const [path, entry] of depthFirst(entries, ([, { type }]) => type === "folder")) {
      const holes = entry.type === "file" ? entry.size - storedBytes(entry) : 0;
      const member = { path, state: entry, holes, content: snapshots.read(entry) };
      const move = moves.find(({ link, real }) => path === link || isAtOrBelow(path, real));
      if (!move) yield member;
      else if (path !== move.link) yield* underBothNames(member, move);
    }
  }
  const tar = writeTar(members(), (path, target) => containedTarget(path, target, look));
  return Readable.from(tar, { objectMode: false });
}

/** What `to` has of its own and `from` has not, with the folders on the way to it. */
async function* written(snapshots: Snapshots, from: string, to: string): AsyncGenerator<[string, Entry]> {
  const folders = new Set([""]);
  async function* withFolders(path: string, entry: Entry | undefined): AsyncGenerator<[string, Entry]> {
    const parent = parentOf(path);
    if (!folders.has(parent)) yield* withFolders(parent, await snapshots.find(to, parent));
    if (entry?.type === "folder") folders.add(path);
    if (entry) yield [path, entry];
  }
  for await (const [path, old, entry] of snapshots.compare(from, to)) {
    if (entry.type !== "removal" && entry !== old.base) yield* withFolders(path, entry);
  }
}
