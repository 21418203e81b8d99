import * as fs from "node:fs";
import { dirname } from "node:path";
import { type Attributes, bytesOf, END, frame } from "./format.ts";
import type { Ledger } from "./ledger.ts";
import { statsOf, unlessGone } from "./walk.ts";

const CHUNK_BYTES = 256 * 1024;
const { O_RDONLY, O_NONBLOCK, O_NOFOLLOW } = fs.constants;

/** All that changed after a generation. What changes while this is read is found again by the next scan. */
export function* writeLayer(ledger: Ledger, after: number): Generator<Buffer> {
  const { removed, written } = ledger.since(after);
  for (const [path, { generation }] of removed) yield frame({ type: "removal", path, generation });
  const firstNames = new Map<string, string>();
  const folders = new Set(["/"]);
  for (const [path, { generation }] of written) {
    const location = ledger.root + path;
    const stats = folders.has(dirname(path)) ? statsOf(location) : undefined;
    if (stats?.isDirectory()) folders.add(path);
    const isWritten = stats && (yield* framesOf(bytesOf(location), stats, { path, generation }, firstNames));
    ledger.confirm(path, isWritten ? stats : undefined);
  }
  yield END;
}

/** Returns false if the path has gone in the meantime. `firstNames` has the files that other names may link to. */
function* framesOf(
  location: Buffer,
  stats: fs.Stats,
  place: { path: string; generation: number },
  firstNames: Map<string, string>,
): Generator<Buffer, boolean> {
  const change = { ...place, ...attributesOf(stats) };
  const inode = `${stats.dev} ${stats.ino} ${stats.ctimeMs} ${place.generation}`;
  const firstName = firstNames.get(inode);
  if (stats.isDirectory()) yield frame({ ...change, type: "folder" });
  else if (stats.isSymbolicLink()) {
    const target = unlessGone(() => fs.readlinkSync(location, "latin1"));
    if (target === undefined) return false;
    yield frame({ ...change, type: "link", target });
  } else if (firstName) yield frame({ ...place, type: "hardLink", target: firstName });
  else {
    const open = (): number => fs.openSync(location, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    const file = stats.isFile() ? unlessGone(open) : undefined;
    if (file === undefined) return false;
    try {
      if (stats.nlink > 1) firstNames.set(inode, place.path);
      yield frame({ ...change, type: "file" });
      yield* contentOf(file);
    } finally {
      fs.closeSync(file);
    }
  }
  return true;
}

function* contentOf(file: number): Generator<Buffer> {
  for (let left = fs.fstatSync(file).size; left > 0; ) {
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, left));
    const count = fs.readSync(file, chunk);
    if (count === 0) break;
    left -= count;
    yield frame(chunk.subarray(0, count));
  }
  yield END;
}

function attributesOf({ mode, uid, gid, mtimeMs }: fs.Stats): Attributes {
  return { mode: mode & 0o7777, uid, gid, mtimeMs };
}
