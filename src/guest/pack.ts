import { isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import { Header, type HeaderData } from "tar/header";
import { Pax } from "tar/pax";
import { containedTarget, type TreeNode } from "./contained-links.ts";
import { errno, hasCode } from "./failure.ts";
import { KERNEL_FOLDERS } from "./files.ts";

// Paths in this file are latin1 strings, one character a byte, because a name need not be UTF-8.

const BLOCK_BYTES = 512;
const CHUNK_BYTES = 256 * 1024;
const LATEST_TIME_MS = (8 ** 11 - 1) * 1000;
const NOT_ON_DISK = [...KERNEL_FOLDERS, "/run"];

interface Rules {
  modeMask: number;
  /** What a link points to in the archive. Nothing leaves the link out. */
  linkTarget(path: string[], target: string): string | undefined;
  skipsFolder?(path: string[]): boolean;
}

/** A folder as it is, for unpacking in another sandbox. */
export function pack(folder: string): Iterable<Buffer> {
  return archive(rootOf(folder), { modeMask: 0o7777, linkTarget: (_path, target) => target });
}

/** A folder that stands for the sandbox's root, in a form that is safe to extract anywhere. */
export function snapshot(folder: string): Iterable<Buffer> {
  const root = rootOf(folder);
  const look = (path: string[]): TreeNode => nodeAt(locate(root, path));
  return archive(root, { modeMask: 0o777, linkTarget: (path, target) => containedTarget(path, target, look) });
}

/** A folder of a running sandbox, in a form that is safe to extract anywhere. */
export function exportFolder(folder: string, recursive: boolean): Iterable<Buffer> {
  const root = rootOf(folder);
  const prefix = root.replace(/\/?$/, "/");
  const look = (path: string[]): TreeNode => nodeAt(locate(root, path));
  return archive(root, {
    modeMask: 0o777,
    linkTarget(path, target) {
      if (!target.startsWith("/")) return containedTarget(path, target, look);
      return target.startsWith(prefix) ? containedTarget(path, target.slice(prefix.length - 1), look) : undefined;
    },
    skipsFolder: (path) => path.length > 0 && (!recursive || NOT_ON_DISK.includes(prefix + path.join("/"))),
  });
}

function rootOf(folder: string): string {
  if (!fs.statSync(folder).isDirectory()) throw errno("ENOTDIR", `${folder} is not a folder.`);
  return fs.realpathSync.native(folder, "latin1");
}

function* archive(root: string, rules: Rules): Generator<Buffer> {
  const pending: string[][] = [[]];
  for (let path = pending.pop(); path; path = pending.pop()) {
    const location = locate(root, path);
    const stats = unlessGone(() => fs.lstatSync(location));
    if (!stats) continue;
    const member = {
      path: toText([".", ...path].join("/")),
      mode: stats.mode & rules.modeMask,
      mtime: new Date(Math.min(Math.max(stats.mtimeMs, 0), LATEST_TIME_MS)),
    };
    if (stats.isDirectory()) {
      if (rules.skipsFolder?.(path)) continue;
      yield header({ ...member, type: "Directory" });
      for (const name of namesIn(location).reverse()) pending.push([...path, name]);
    } else if (stats.isSymbolicLink()) {
      const target = rules.linkTarget(path, fs.readlinkSync(location, "latin1"));
      if (target !== undefined) yield header({ ...member, type: "SymbolicLink", linkpath: toText(target) });
    } else if (stats.isFile()) yield* fileMember(location, { ...member, type: "File" }, stats.size);
  }
  yield Buffer.alloc(2 * BLOCK_BYTES);
}

function* fileMember(location: Buffer, member: HeaderData, size: number): Generator<Buffer> {
  const descriptor = unlessGone(() => fs.openSync(location, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK));
  if (descriptor === undefined) return;
  try {
    yield header({ ...member, size });
    for (let done = 0; done < size; ) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - done));
      const count = fs.readSync(descriptor, chunk);
      if (count === 0) throw errno("EIO", `${member.path} shrank while it was being read.`);
      done += count;
      yield chunk.subarray(0, count);
    }
    if (size % BLOCK_BYTES) yield Buffer.alloc(BLOCK_BYTES - (size % BLOCK_BYTES));
  } finally {
    fs.closeSync(descriptor);
  }
}

function header(member: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK_BYTES);
  const fields = new Header({ size: 0, uid: 0, gid: 0, uname: "root", gname: "root", ...member });
  // Splitting a long name over the two fields of a plain header would lose its `./`.
  if (!fields.encode(block) && Buffer.byteLength(member.path ?? "") < 100) return block;
  return Buffer.concat([new Pax({ path: member.path, linkpath: member.linkpath, size: member.size }).encode(), block]);
}

function namesIn(folder: Buffer): string[] {
  const names = (unlessGone(() => fs.readdirSync(folder, "latin1")) ?? []).sort();
  const clash = names.length - new Set(names.map(toText)).size;
  if (clash) throw errno("EILSEQ", `Two names in ${folder} are the same once written as UTF-8. Rename one.`);
  return names;
}

/** A name that is not UTF-8 gets its high bytes written as `%E9`. */
function toText(path: string): string {
  const names = path.split("/").map((name) => {
    const bytes = Buffer.from(name, "latin1");
    return isUtf8(bytes)
      ? bytes.toString()
      : name.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  });
  return names.join("/");
}

function locate(root: string, path: string[]): Buffer {
  return Buffer.from([root, ...path].join("/"), "latin1");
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

function unlessGone<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}
