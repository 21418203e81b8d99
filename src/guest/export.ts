import * as fs from "node:fs";
import { basename } from "node:path";
import { containedTarget, type TreeNode } from "../protocol/contained-links.ts";
import { hasCode } from "../protocol/errors.ts";
import { bytesOfPath, MAX_PATH_BYTES, pathOfText } from "../protocol/file-state.ts";
import { type Member, writeTar } from "../protocol/write-tar.ts";
import { errno } from "./failure.ts";
import { KERNEL_FOLDERS } from "./files.ts";
import { holesOf, namesIn, stateOf, statsOf, unlessGone } from "./tracking/file-states.ts";

const READ_BYTES = 256 * 1024;
const NOT_ON_DISK = [...KERNEL_FOLDERS, "/run"];

/** A folder or a file of the running sandbox, as a tar that is safe to extract anywhere. */
export function exportFolder(given: string, recursive: boolean): AsyncIterable<Buffer> {
  const real = fs.realpathSync.native(given, "latin1");
  const stats = fs.statSync(given);
  // A file that is asked for by name comes whole, holes and all.
  if (stats.isFile())
    return writeTar(fileMember(`/${pathOfText(basename(given))}`, real, false), async () => undefined);
  if (!stats.isDirectory()) throw errno("ENOTDIR", `${given} is not a folder.`);
  const root = real.replace(/\/$/, "");
  const look = (names: string[]): TreeNode => nodeAt(bytesOfPath([root, ...names].join("/")));
  return writeTar(members(root, "", recursive), async (path, target) => {
    if (!target.startsWith("/")) return containedTarget(path, target, look);
    return target.startsWith(`${root}/`) ? containedTarget(path, target.slice(root.length), look) : undefined;
  });
}

function* members(root: string, path: string, recursive: boolean): Generator<Member> {
  if ((root + path).length > MAX_PATH_BYTES) return yield { path, state: { type: "too long" } };
  const location = bytesOfPath(root + path || "/");
  const stats = statsOf(location);
  if (stats?.isFile()) return yield* fileMember(path, root + path, true);
  if (!stats || (stats.isDirectory() && path && (!recursive || NOT_ON_DISK.includes(root + path)))) return;
  yield { path, state: stateOf(location, stats) };
  if (stats.isDirectory())
    for (const name of namesIn(location).sort()) yield* members(root, `${path}/${name}`, recursive);
}

function* fileMember(path: string, location: string, countsHoles: boolean): Generator<Member> {
  const file = unlessGone(() => fs.openSync(bytesOfPath(location), fs.constants.O_RDONLY | fs.constants.O_NONBLOCK));
  if (file === undefined) return;
  try {
    const stats = fs.fstatSync(file);
    // On a filesystem that compresses, an ordinary file also takes less room than its size.
    const holes = countsHoles && holesOf(stats) > 0.9 * stats.size ? holesOf(stats) : 0;
    yield { path, state: stateOf(bytesOfPath(location), stats), holes, content: contentOf(file, stats.size, path) };
  } finally {
    fs.closeSync(file);
  }
}

function* contentOf(file: number, size: number, path: string): Generator<Buffer> {
  for (let done = 0; done < size; ) {
    const chunk = Buffer.allocUnsafe(Math.min(READ_BYTES, size - done));
    const count = fs.readSync(file, chunk);
    if (count === 0) throw errno("EIO", `.${path} shrank while it was being read.`);
    done += count;
    yield chunk.subarray(0, count);
  }
}

export function nodeAt(location: Buffer): TreeNode {
  try {
    const stats = fs.lstatSync(location);
    if (stats.isSymbolicLink()) return { target: fs.readlinkSync(location, "latin1") };
    return stats.isDirectory() ? "folder" : stats.isFile() ? "file" : "missing";
  } catch (error) {
    return hasCode(error, "ENOENT") ? "missing" : "unreachable";
  }
}
