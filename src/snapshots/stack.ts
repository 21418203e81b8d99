import { parentOf } from "../protocol/file-state.ts";
import type { Draft } from "./draft.ts";
import type { Snapshots } from "./snapshots.ts";

/** Adds to a draft what a lower snapshot has and the draft does not hide. As in overlayfs, folders merge. */
export async function slideUnder(snapshots: Snapshots, draft: Draft, lower: string): Promise<void> {
  const hidden = new Set<string>();
  for await (const [path, entry] of snapshots.entries(lower)) {
    const upper = await draft.find(path);
    const isHidden = hidden.has(parentOf(path));
    if (isHidden || (upper && upper.type !== "folder")) hidden.add(path);
    if (upper) continue;
    if (!isHidden) await draft.set(path, entry);
    else if (entry.base) await draft.set(path, { type: "removal", base: entry.base });
  }
}
