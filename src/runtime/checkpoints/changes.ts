import type { ChangedFile, ChangeSummary } from "../../protocol/checkpoint.ts";
import { textOfPath } from "../../protocol/file-state.ts";
import { depthFirst } from "../../snapshots/depth-first.ts";
import { looksSame } from "../../snapshots/entry.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";

/** A summary names this many files. */
export const MAX_SUMMARY_FILES = 100;

/** The changes as a person would list them. A folder that came or went is named only if nothing in it is. */
export async function* changesBetween(snapshots: Snapshots, from: string, to: string): AsyncGenerator<ChangedFile> {
  const changes = depthFirst(
    snapshots.compare(from, to),
    ([, old, now]) => old.type === "folder" || now.type === "folder",
  );
  let folder: ChangedFile | undefined;
  for await (const [bytes, old, now] of changes) {
    if (looksSame(old, now)) continue;
    const path = textOfPath(bytes);
    if (folder && !path.startsWith(`${folder.path}/`)) yield folder;
    const change = old.type === "removal" ? "added" : now.type === "removal" ? "deleted" : "modified";
    const isFolder = change !== "modified" && (old.type === "folder" || now.type === "folder");
    folder = isFolder ? { path, change } : undefined;
    if (!isFolder) yield { path, change };
  }
  if (folder) yield folder;
}

export async function summariseChanges(snapshots: Snapshots, from: string, to: string): Promise<ChangeSummary> {
  const summary: ChangeSummary = { added: 0, modified: 0, deleted: 0, first: [] };
  const others: ChangedFile[] = [];
  for await (const file of changesBetween(snapshots, from, to)) {
    summary[file.change]++;
    const list = isWork(file.path) ? summary.first : others;
    if (list.length < MAX_SUMMARY_FILES) list.push(file);
  }
  return { ...summary, first: [...summary.first, ...others].slice(0, MAX_SUMMARY_FILES) };
}

/** Packages and caches would otherwise crowd the work out of a summary. */
function isWork(path: string): boolean {
  return !/^\/(usr|var|tmp|root\/\.)|\/(\.git|node_modules|\.venv|__pycache__)\//.test(path);
}
