import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { type Attributes, bytesOfPath, parentOf } from "../../protocol/file-state.ts";
import { type FileChange, FrameReader } from "../../protocol/frames.ts";
import { statsOf, unlessGone } from "./file-states.ts";

/** Makes the changes, of which each folder comes before its contents. The `skipped` paths belong to the platform. */
export async function applyChanges(bytes: AsyncIterable<Buffer>, skipped: Set<string>): Promise<void> {
  const frames = new FrameReader(bytes);
  /** Their attributes are set last, because filling a folder changes its time. */
  const folders = new Map<string, Attributes | undefined>();
  for (;;) {
    const change = (await frames.nextJson()) as FileChange | undefined;
    if (!change) break;
    const { path } = change;
    const parent = parentOf(path);
    if (!folders.has(parent)) folders.set(parent, attributesOfFolder(parent));
    if (skipped.has(path) || !folders.get(parent) || change.type === "too long") {
      if (change.type === "file") while (await frames.next());
      continue;
    }
    const location = bytesOfPath(path);
    const old = statsOf(location);
    const isKept = change.type === "folder" && old?.isDirectory();
    // Some versions of Node take a link that leads nowhere for one that is already gone.
    if (old && !isKept) old.isDirectory() ? fs.rmSync(location, { recursive: true }) : fs.unlinkSync(location);
    if (change.type === "folder") {
      if (!isKept) fs.mkdirSync(location);
      folders.set(path, change);
      continue;
    }
    folders.delete(path);
    if (change.type === "hardLink") unlessGone(() => fs.linkSync(bytesOfPath(change.target), location));
    else if (change.type !== "removal") {
      if (change.type === "link") fs.symlinkSync(bytesOfPath(change.target), location);
      else if (change.type === "file") await writeFile(location, frames);
      else makeFifo(path);
      setAttributes(location, change, change.type === "link");
    }
  }
  for (const [path, attributes] of folders) {
    if (path && attributes && attributesOfFolder(path)) setAttributes(bytesOfPath(path), attributes);
  }
}

/** Nothing unless a real folder is there, with no link on the way to it. */
function attributesOfFolder(path: string): Attributes | undefined {
  const location = bytesOfPath(path || "/");
  const stats = statsOf(location);
  if (!stats?.isDirectory() || fs.realpathSync.native(location, "latin1") !== (path || "/")) return undefined;
  return { mode: stats.mode & 0o7777, uid: stats.uid, gid: stats.gid, mtimeMs: stats.mtimeMs };
}

async function writeFile(location: Buffer, frames: FrameReader): Promise<void> {
  const file = fs.openSync(location, "ax");
  try {
    for (let frame = await frames.next(), size = 0; frame; frame = await frames.next()) {
      size += typeof frame === "number" ? frame : frame.length;
      if (typeof frame === "number") fs.ftruncateSync(file, size);
      else fs.writeFileSync(file, frame);
    }
  } finally {
    fs.closeSync(file);
  }
}

/** Node has no call for it, and a program's argument must be UTF-8, so the FIFO is made beside its place first. */
function makeFifo(path: string): void {
  const draft = `.berth-fifo-${randomUUID()}`;
  const folder = fs.openSync(bytesOfPath(`${parentOf(path)}/`), "r");
  try {
    execFileSync("/usr/bin/mkfifo", [`/proc/self/fd/0/${draft}`], { stdio: [folder] });
    fs.renameSync(`/proc/self/fd/${folder}/${draft}`, bytesOfPath(path));
  } finally {
    fs.closeSync(folder);
  }
}

function setAttributes(location: Buffer, { mode, uid, gid, mtimeMs }: Attributes, isLink = false): void {
  // A change of owner clears the set-id bits, so it comes first. A local sandbox has no users but root.
  unlessGone(() => fs.lchownSync(location, uid, gid));
  if (!isLink) fs.chmodSync(location, mode);
  // Node takes a negative number for the present, but not one in a string. It also drops what is below a microsecond.
  const seconds = String(mtimeMs / 1000 + 4e-7);
  fs.lutimesSync(location, seconds, seconds);
}
