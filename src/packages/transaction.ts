import { cpSync, lstatSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { partialPath, removePartials } from "../durability/partial-files.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";

export interface Replacement {
  path: string;
  /** Creates the new file or folder at `staged`. Without it, `path` is removed. */
  make?(staged: string): void;
}

/**
 * Makes every replacement or none. All is first written under `near`, and then renamed into place.
 * Nothing here yields, so no signal handler or other task sees the middle.
 */
export function transact(near: string, replacements: Replacement[]): void {
  if (replacements.length === 0) return;
  const undo: (() => void)[] = [];
  const makeFolder = (folder: string): void => {
    const first = mkdirSync(folder, { recursive: true });
    if (first) undo.push(() => rmSync(first, { recursive: true }));
  };
  const move = (from: string, to: string): void => {
    renameSync(from, to);
    undo.push(() => renameSync(to, from));
  };
  // With a listener, Ctrl-C waits for the end of this function.
  const hold = (): void => {};
  process.on("SIGINT", hold).on("SIGTERM", hold);
  let stage: string;
  try {
    makeFolder(near);
    removePartials(near);
    stage = partialPath(join(near, ".stage"));
    mkdirSync(stage, { mode: 0o700 });
    undo.push(() => rmSync(stage, { recursive: true }));
    for (const [index, { make }] of replacements.entries()) make?.(join(stage, `new-${index}`));
    for (const [index, { path, make }] of replacements.entries()) {
      const [old, aside] = [lstatSync(path, { throwIfNoEntry: false }), join(stage, `old-${index}`)];
      // A file such as agent.yaml is replaced in one step, so that a killed process never leaves its only copy here.
      if (make && old?.isFile() && lstatSync(join(stage, `new-${index}`)).isFile()) {
        cpSync(path, aside, { preserveTimestamps: true });
        undo.push(() => renameSync(aside, path));
      } else if (old) move(path, aside);
      if (!make) continue;
      makeFolder(dirname(path));
      move(join(stage, `new-${index}`), path);
    }
  } catch (cause) {
    for (const step of undo.reverse()) step();
    const message = `Cannot write in ${near} (${messageOf(cause)}). Nothing was changed. Check its permissions and free space.`;
    throw new BerthError("failed_precondition", message, { cause });
  } finally {
    process.off("SIGINT", hold).off("SIGTERM", hold);
  }
  rmSync(stage, { recursive: true, force: true });
}
