import * as fs from "node:fs";
import { join } from "node:path";
import { flushPaths } from "../../durability/flush-paths.ts";
import { partialPath, removePartials } from "../../durability/partial-files.ts";
import { BerthError, messageOf, unlessThrown } from "../../protocol/errors.ts";
import type { Edit } from "../../runtime/repositories/edits.ts";
import { foldersOf, type Plan, placeOf, planApply } from "./plan-apply.ts";

/**
 * Merges the agent's edits into a working tree: all of them, or none. Resolves with the conflicts that stopped it.
 * `check` sees the result, and takes it all back by throwing.
 */
export async function applyEdits(
  root: string,
  edits: Edit[],
  check?: (staging: string) => void,
): Promise<Plan["conflicts"]> {
  removePartials(root);
  const staging = partialPath(join(root, ".apply"));
  fs.mkdirSync(staging, { mode: 0o700 });
  try {
    const { steps, conflicts } = await planApply(root, edits, staging);
    if (conflicts.length > 0) return conflicts;
    // Content is on the disk before it gets its name, or a power cut could leave an empty file in place of a good one.
    for (const draft of steps.values()) if (draft && fs.lstatSync(draft).isFile()) await flushPaths(draft);
    carryOut(root, steps, staging, check);
    return [];
  } finally {
    fs.rmSync(staging, { recursive: true, force: true });
  }
}

/** What is replaced or deleted is kept in `staging`, so that a failure midway can be taken back. */
function carryOut(root: string, steps: Plan["steps"], staging: string, check?: (staging: string) => void): void {
  const undo: (() => void)[] = [];
  const move = (from: fs.PathLike, to: fs.PathLike): void => {
    fs.renameSync(from, to);
    undo.push(() => fs.renameSync(to, from));
  };
  const setAside = (path: string): void => move(placeOf(root, path), join(staging, `old-${undo.length}`));
  const statsOf = (path: string): fs.Stats | undefined => fs.lstatSync(placeOf(root, path), { throwIfNoEntry: false });
  const deleted = [...steps].flatMap(([path, draft]) => (draft ? [] : path));
  try {
    deleted.forEach(setAside);
    for (const [path, draft] of steps) {
      if (!draft) continue;
      for (const folder of foldersOf(path).filter((folder) => !statsOf(folder)?.isDirectory())) {
        fs.mkdirSync(placeOf(root, folder));
        undo.push(() => fs.rmdirSync(placeOf(root, folder)));
      }
      // A second name keeps the old file, so that its path is never empty, even if this process is killed.
      const [old, kept] = [statsOf(path), join(staging, `old-${undo.length}`)];
      const isKept = old?.isFile() && unlessThrown(() => fs.linkSync(placeOf(root, path), kept) ?? true);
      if (isKept) undo.push(() => fs.renameSync(kept, placeOf(root, path)));
      else if (old) setAside(path);
      move(draft, placeOf(root, path));
    }
    check?.(staging);
  } catch (cause) {
    for (const step of undo.reverse()) step();
    throw new BerthError("failed_precondition", `Nothing was applied: ${messageOf(cause)}`, { cause });
  }
  // As in git, a folder goes with its last file.
  const emptied = new Set(deleted.flatMap(foldersOf));
  for (const folder of [...emptied].sort().reverse()) {
    if (foldersOf(`${folder}/.`).every((each) => statsOf(each)?.isDirectory()))
      unlessThrown(() => fs.rmdirSync(placeOf(root, folder)));
  }
}
