/**
 * A snapshot can name another as its baseline: the files as a client supplied them. The name is an entry that is no path,
 * so it goes wherever the snapshot goes, through forks, undos and backups, and no guest can touch it.
 */

import type { Draft } from "./draft.ts";
import type { Snapshots } from "./snapshots.ts";

const KEY = "baseline";

export async function baselineOf(snapshots: Snapshots, snapshot: string): Promise<string | undefined> {
  return (await snapshots.find(snapshot, KEY))?.chunks?.[0]?.[2];
}

/** The baseline must be held until the draft is finished. */
export function setBaseline(draft: Draft, baseline: string): Promise<void> {
  return draft.set(KEY, { type: "removal", chunks: [["", 0, baseline, 0]] });
}
