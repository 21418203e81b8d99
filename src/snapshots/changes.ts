/** A change to one snapshot, as a snapshot of its own that can be added to others. */

import { parentOf } from "../protocol/file-state.ts";
import type { Draft } from "./draft.ts";
import { ABSENT, looksSame } from "./entry.ts";
import type { Snapshots } from "./snapshots.ts";

/** At such a path, what a snapshot already has stays as it is. */
export type IsProtected = (path: string) => boolean;

/** Fills an empty draft with what has changed. Resolves with the protected paths, whose changes it leaves out. */
export async function draftChanges(
  snapshots: Snapshots,
  draft: Draft,
  { from, to }: { from: string; to: string },
  isProtected: IsProtected,
): Promise<string[]> {
  const leftOut: string[] = [];
  const folders = new Set([""]);
  for await (const [path, old, entry] of snapshots.compare(from, to)) {
    if (old !== ABSENT && old !== entry.base && isProtected(path)) {
      if (!looksSame(old, entry)) leftOut.push(path);
      continue;
    }
    await draft.set(path, entry);
    if (entry.type === "folder") folders.add(path);
    // A snapshot has every folder on the way to a change.
    for (let folder = parentOf(path); !folders.has(folder); folder = parentOf(folder)) {
      folders.add(folder);
      await draft.set(folder, (await snapshots.find(to, folder)) ?? ABSENT);
    }
  }
  return leftOut;
}

/** Adds the changes to a draft. Resolves with whether overlayfs would show the same, with their layer on top. */
export async function addChanges(
  snapshots: Snapshots,
  draft: Draft,
  changes: string,
  isProtected: IsProtected,
): Promise<boolean> {
  const refused = new Set<string>();
  let isOverlay = true;
  for await (const [path, entry] of snapshots.entries(changes)) {
    const own = isProtected(path) ? await draft.find(path) : undefined;
    const isRefused = refused.has(parentOf(path)) || (own && !(own.type === "folder" && entry.type === "folder"));
    // A layer can record only the removal of what the base image has.
    const isGone = entry.type === "removal" && !entry.base;
    if (isRefused) refused.add(path);
    else await draft.set(path, isGone ? undefined : entry);
    if (isRefused || isGone) isOverlay = false;
  }
  return isOverlay;
}
