import * as fs from "node:fs";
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
  for (const [path, { generation }] of written) {
    const location = bytesOf(ledger.root + path);
    const stats = statsOf(ledger.root + path);
    if (!stats) continue;
    const change = { path, generation, ...attributesOf(stats) };
    const inode = `${stats.dev} ${stats.ino} ${stats.ctimeMs} ${generation}`;
    const firstName = firstNames.get(inode);
    if (stats.isDirectory()) yield frame({ ...change, type: "folder" });
    else if (stats.isSymbolicLink()) {
      const target = unlessGone(() => fs.readlinkSync(location, "latin1"));
      if (target !== undefined) yield frame({ ...change, type: "link", target });
    } else if (firstName) yield frame({ type: "hardLink", path, generation, target: firstName });
    else if (stats.isFile()) {
      const file = unlessGone(() => fs.openSync(location, O_RDONLY | O_NONBLOCK | O_NOFOLLOW));
      if (file === undefined) continue;
      try {
        if (stats.nlink > 1) firstNames.set(inode, path);
        yield frame({ ...change, type: "file" });
        yield* contentOf(file);
      } finally {
        fs.closeSync(file);
      }
    }
  }
  yield END;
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
