import type { RunScript } from "./layer-sizes.ts";
import { PARTS } from "./layer-store.ts";
import { baseFolders, lowerFolders, mountOverlay } from "./outer-stage.ts";

/** A chain is flattened when it has more frozen layers than this. */
export const FLATTEN_ABOVE = 64;
/** A mount's options must fit in 4,096 bytes, and a layer takes 20. */
export const MAX_MOUNTABLE = 180;
/** The newest layers stay apart, so that recent checkpoints keep working. */
export const KEPT_ON_TOP = 16;
const MAX_KEPT_BELOW = 24;

/** Deletes from /c what is not in /b. Only folders that the flattened layers have (/a) can differ. */
const REPLAY_DELETIONS = `shopt -s dotglob nullglob
replay() {
  local entry path
  for entry in "/c$1"/*; do
    path=\${entry#/c}
    if [[ ! -L /b$path && ! -e /b$path ]]; then rm -rf -- "$entry"; touch -r "/a$1/" "/c$1/"
    elif [[ ! -L /a$path && -d /a$path ]]; then replay "$path"; fi
  done
}`;

/** Which layers to merge, given their sizes. A large old layer is left alone until those above it have caught up. */
export function chooseRange(sizes: number[]): { start: number; end: number } {
  const end = Math.min(sizes.length - KEPT_ON_TOP, MAX_MOUNTABLE);
  const above = (index: number): number => sizes.slice(index + 1, end).reduce((sum, size) => sum + size, 0);
  let start = 0;
  while (start < MAX_KEPT_BELOW && (sizes[start] ?? 0) > above(start)) start++;
  return { start, end };
}

/** Fills the empty layer `target` so that, on top of `below`, it shows the same as `merged` does. */
export async function flatten(below: string[], merged: string[], target: string, run: RunScript): Promise<void> {
  for (const part of PARTS) {
    const lower = [...lowerFolders(below, part), ...baseFolders(part)];
    const lines = [
      REPLAY_DELETIONS,
      mountOverlay("/a", lowerFolders(merged, part)),
      mountOverlay("/b", [...lowerFolders(merged, part), ...lower]),
      `cp -a --reflink=auto /a/. ${target}/${part}`,
      mountOverlay("/c", lower, { layer: target, part }),
      "replay ''",
      // The old layers are about to be deleted, and they may have been safely on disk for months.
      `sync -f ${target}/${part}`,
    ];
    await run(lines.join("\n"));
  }
}
