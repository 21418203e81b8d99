import { END, type Frame, MAX_HOLE_FRAME_BYTES } from "../protocol/frames.ts";
import type { Snapshots } from "./snapshots.ts";

/** The frames that turn the files of one snapshot into those of another. */
export async function* sendChanges(snapshots: Snapshots, from: string, to: string): AsyncGenerator<Frame> {
  const firstNames = new Map<string, string>();
  for await (const [path, , entry] of snapshots.compare(from, to)) {
    const { chunks: _, base: __, ...state } = entry;
    const group = state.type === "file" ? state.linkGroup : undefined;
    const target = group && firstNames.get(group);
    yield target ? { path, type: "hardLink", target } : { path, ...state };
    if (target || state.type !== "file") continue;
    if (group) firstNames.set(group, path);
    for await (const chunk of snapshots.chunks(entry)) {
      if (typeof chunk !== "number") yield chunk;
      else for (let left = chunk; left > 0; left -= MAX_HOLE_FRAME_BYTES) yield Math.min(left, MAX_HOLE_FRAME_BYTES);
    }
    yield END;
  }
  yield END;
}

/** False if the way leads back to a file of the base image, which no snapshot holds, or past a path that is too long. */
export async function canSendChanges(snapshots: Snapshots, from: string, to: string): Promise<boolean> {
  for await (const [, old, entry] of snapshots.compare(from, to)) {
    const needsBase = entry === old.base && !(old.type === "folder" && entry.type === "folder");
    if (needsBase || old.type === "too long") return false;
  }
  return true;
}
