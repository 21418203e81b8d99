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

interface Comparison {
  from: string;
  to: string;
  top: string;
  /** Whether the client has a file of `from`, which a setup script may have made instead. By default, if git tracks it. */
  isSupplied?(path: string): boolean;
}

/** What differs in a repository between two snapshots, without git's own files and what it ignores. */
export async function editsBetween(
  snapshots: Snapshots,
  { from, to, top, isSupplied }: Comparison,
): Promise<{ edits: Edit[]; hasNewRefs: boolean }> {
  const [before, after] = [new SnapshotRepository(snapshots, from, top), new SnapshotRepository(snapshots, to, top)];
  const edits: Edit[] = [];
  let hasNewRefs = false;
  for await (const [path, ...entries] of snapshots.compare(from, to)) {
    const name = path.slice(top.length + 1);
    if (!path.startsWith(`${top}/`)) continue;
    hasNewRefs ||= /^\.git\/(HEAD$|packed-refs$|refs\/)/.test(name);
    if (/(^|\/)\.git(\/|$)/.test(name) || isSameToGit(...entries)) continue;
    if (
      (await after.ignores(path)) &&
      !(await after.tracks(path)) &&
      !(await before.tracks(path)) &&
      !isSupplied?.(name)
    )
      continue;
    const old = (isSupplied?.(name) ?? (await before.tracks(path))) ? asGitSeesIt(entries[0]) : undefined;
    const now = asGitSeesIt(entries[1]);
    if (!old && !now) continue;
    const isInSubmodule = (await before.cloneOf(path)) !== top;
    const version = (entry: Version["entry"]): Version => ({
      path: name,
      entry,
      content: () => (entry.type === "link" ? [Buffer.from(entry.target, "latin1")] : snapshots.read(entry)),
      isInSubmodule,
    });
    edits.push({ from: old && version(old), to: now && version(now) });
  }
  return { edits: withRenames(edits), hasNewRefs };
}

export function isSameToGit(...entries: [Entry | undefined, Entry | undefined]): boolean {
  const [a, b] = entries.map(asGitSeesIt);
  return a && b ? looksSame(a, b) : a === b;
}

function asGitSeesIt(entry: Entry | undefined): Version["entry"] | undefined {
  if (entry?.type !== "file" && entry?.type !== "link") return undefined;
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
