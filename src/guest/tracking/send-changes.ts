import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { CHUNK_BYTES } from "../../protocol/file-state.ts";
import { END, type Frame } from "../../protocol/frames.ts";
import type { View } from "../messages.ts";
import { locate, unlessGone } from "./file-states.ts";
import type { Difference, Scan } from "./ledger.ts";

const { O_RDONLY, O_NONBLOCK, O_NOFOLLOW } = fs.constants;

/** Removals come first, so that the host knows the content of a renamed file. What changes meanwhile is found next time. */
export function* framesOf({ removed, written }: Scan, upper: View): Generator<Frame> {
  for (const { path, before } of removed) yield { path, before, type: "removal" };
  const groups = linkGroups(written);
  for (const { path, before, node } of written) {
    const { state } = node;
    if (state.type !== "file") {
      yield { path, before, ...state };
      continue;
    }
    const file = unlessGone(() => fs.openSync(locate(upper, path), O_RDONLY | O_NONBLOCK | O_NOFOLLOW));
    try {
      const stats = file === undefined ? undefined : fs.fstatSync(file);
      yield { path, before, ...state, linkGroup: groups.get(node.inode ?? "") };
      // A file that has just gone is sent empty, so that the host and the ledger agree until the next scan.
      if (file === undefined || !stats?.isFile()) node.signature = undefined;
      else yield* contentOf(file, stats.size, state.isSparse);
      yield END;
    } finally {
      if (file !== undefined) fs.closeSync(file);
    }
  }
  yield END;
}

/** A scan that has one name of a file has them all. */
function linkGroups(written: Difference[]): Map<string, string> {
  const names = new Map<string, string[]>();
  for (const { path, node } of written) {
    if (!node.inode) continue;
    const paths = names.get(node.inode) ?? [];
    names.set(node.inode, paths);
    paths.push(path);
  }
  const nameOf = (paths: string[]): string => createHash("sha1").update(paths.sort().join("\0")).digest("base64url");
  return new Map([...names].flatMap(([inode, paths]) => (paths.length > 1 ? [[inode, nameOf(paths)]] : [])));
}

function* contentOf(file: number, size: number, isSparse?: boolean): Generator<Buffer | number> {
  const zeros = isSparse ? Buffer.alloc(CHUNK_BYTES) : undefined;
  for (let left = size; left > 0; ) {
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, left));
    const chunk = buffer.subarray(0, fs.readSync(file, buffer));
    if (chunk.length === 0) return;
    left -= chunk.length;
    yield zeros?.subarray(0, chunk.length).equals(chunk) ? chunk.length : chunk;
  }
}
