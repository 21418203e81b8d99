import { posix } from "node:path";
import { type Entry, looksSame } from "../../snapshots/entry.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import { SnapshotRepository } from "./snapshot-repository.ts";

/** One side of an edit: a file or link, with its path from the repository's top, as latin1. */
export interface Version {
  path: string;
  /** As in git, a file's mode is 644 or 755. */
  entry: Entry & { type: "file" | "link" };
  /** A link's content is its target. */
  content(): AsyncIterable<Buffer> | Iterable<Buffer>;
  isInSubmodule: boolean;
}

/** An addition has no `from`, a deletion no `to`, and a rename two paths. */
export interface Edit {
  from?: Version;
  to?: Version;
}

/** What differs in a repository between two snapshots, without git's own files and what it ignores. */
export async function editsBetween(snapshots: Snapshots, from: string, to: string, top: string): Promise<Edit[]> {
  const [before, after] = [new SnapshotRepository(snapshots, from, top), new SnapshotRepository(snapshots, to, top)];
  const edits: Edit[] = [];
  for await (const [path, ...entries] of snapshots.compare(from, to)) {
    const [old, now] = entries.map(asGitSeesIt);
    if (!path.startsWith(`${top}/`) || /\/\.git(\/|$)/.test(path.slice(top.length))) continue;
    if (old && now ? looksSame(old, now) : !old && !now) continue;
    if ((await after.ignores(path)) && !(await after.tracks(path)) && !(await before.tracks(path))) continue;
    const isInSubmodule = (await before.cloneOf(path)) !== top;
    const version = (entry: Version["entry"]): Version => ({
      path: posix.relative(top, path),
      entry,
      content: () => (entry.type === "link" ? [Buffer.from(entry.target, "latin1")] : snapshots.read(entry)),
      isInSubmodule,
    });
    edits.push({ from: old && version(old), to: now && version(now) });
  }
  return withRenames(edits);
}

function asGitSeesIt(entry: Entry): Version["entry"] | undefined {
  if (entry.type !== "file" && entry.type !== "link") return undefined;
  return { ...entry, uid: 0, gid: 0, mode: entry.mode & 0o100 ? 0o755 : 0o644 } as Version["entry"];
}

/** A file that went, and one with the same content that came, are a rename. Empty files are too alike to tell. */
function withRenames(edits: Edit[]): Edit[] {
  const keyOf = (version?: Version): string => version?.entry.chunks?.map(([hash, size]) => hash + size).join() ?? "";
  const gone = new Map(edits.filter(({ to }) => !to).map((edit) => [keyOf(edit.from), edit]));
  gone.delete("");
  const moved = new Set<Edit>();
  for (const edit of edits) {
    const deletion = edit.from ? undefined : gone.get(keyOf(edit.to));
    if (!deletion || moved.has(deletion)) continue;
    moved.add(deletion);
    edit.from = deletion.from;
  }
  return edits.filter((edit) => !moved.has(edit));
}
