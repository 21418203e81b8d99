import { MAX_PATH_BYTES } from "../../protocol/file-state.ts";

const HEADER_BYTES = 12;
/** An entry starts with the file's times, inode, mode, owner and size. */
const STAT_BYTES = 40;
const HAS_MORE_FLAGS = 0x4000;

/** The paths in a git index, as latin1. An agent can write anything there, and what makes no sense ends the list. */
export function pathsInIndex(index: Buffer, idBytes: number): Set<string> {
  const paths = new Set<string>();
  if (index.length < HEADER_BYTES || index.toString("latin1", 0, 4) !== "DIRC") return paths;
  // Version 4 gives a path as a count of bytes to drop from the one before, and a new ending.
  const isCompressed = index.readUInt32BE(4) === 4;
  let [start, previous] = [HEADER_BYTES, ""];
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    let at = start + STAT_BYTES + idBytes + 2;
    if (at > index.length) break;
    if (index.readUInt16BE(at - 2) & HAS_MORE_FLAGS) at += 2;
    let dropped = -1;
    for (let more = isCompressed; more; more = (index[at++] ?? 0) > 127)
      dropped = (dropped + 1) * 128 + ((index[at] ?? 0) & 127);
    const end = index.indexOf(0, at);
    const path = (isCompressed ? previous.slice(0, previous.length - dropped) : "") + index.toString("latin1", at, end);
    if (end < 0 || path.length > MAX_PATH_BYTES) break;
    paths.add(path);
    previous = path;
    start = isCompressed ? end + 1 : start + ((end - start + 8) & ~7);
  }
  return paths;
}
