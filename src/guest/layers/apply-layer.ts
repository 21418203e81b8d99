import * as fs from "node:fs";
import { dirname } from "node:path";
import type { Requests } from "../messages.ts";
import { type Attributes, bytesOf, type Change, FrameReader } from "./format.ts";
import type { Ledger } from "./ledger.ts";
import { statsOf, unlessGone } from "./walk.ts";

/** Makes a layer's changes below the ledger's root, and notes them in it. */
export async function applyLayer(
  ledger: Ledger,
  { inheritedAs, after = 0 }: Pick<Requests["apply"], "inheritedAs" | "after">,
  layer: AsyncIterable<Buffer>,
): Promise<void> {
  const { root, skipped } = ledger;
  const frames = new FrameReader(layer);
  const folders = new Map<string, Attributes>();
  for await (const header of frames.untilEnd()) {
    const change: Change = JSON.parse(header.toString());
    const { path, type } = change;
    const generation = inheritedAs ?? change.generation;
    // Other changes follow their folders, but a removal may be below what is now a link.
    const isMoot = type === "removal" && !leadsThroughNoLink(root + path);
    if (generation <= after || skipped.has(path) || isMoot) {
      if (type === "file") for await (const _ of frames.untilEnd());
      continue;
    }
    const location = bytesOf(root + path);
    const old = statsOf(root + path);
    const isKept = type === "folder" && old?.isDirectory();
    if (old && !isKept) remove(location);
    if (type === "removal") {
      if (old) ledger.noteRemoval(path, generation);
      continue;
    }
    ledger.noteWrite(path, generation, old !== undefined);
    if (change.type === "folder") {
      if (!isKept) fs.mkdirSync(location);
      folders.set(path, change);
    } else if (change.type === "hardLink") unlessGone(() => fs.linkSync(bytesOf(root + change.target), location));
    else if (change.type === "link") {
      fs.symlinkSync(bytesOf(change.target), location);
      setOwnerAndTime(location, change);
    } else if (change.type === "file") {
      await writeFile(location, frames.untilEnd());
      setAttributes(location, change);
    }
  }
  // Last, because filling a folder changes its time.
  for (const [path, attributes] of folders) setAttributes(bytesOf(root + path), attributes);
}

function leadsThroughNoLink(location: string): boolean {
  const folder = dirname(location);
  return unlessGone(() => fs.realpathSync.native(bytesOf(folder), "latin1")) === folder;
}

function remove(location: Buffer): void {
  // Some versions of Node take a link that leads nowhere for one that is already gone.
  if (fs.lstatSync(location).isDirectory()) fs.rmSync(location, { recursive: true });
  else fs.unlinkSync(location);
}

async function writeFile(location: Buffer, content: AsyncIterable<Buffer>): Promise<void> {
  const file = fs.openSync(location, "wx");
  try {
    for await (const chunk of content) fs.writeFileSync(file, chunk);
  } finally {
    fs.closeSync(file);
  }
}

function setAttributes(location: Buffer, attributes: Attributes): void {
  // A change of owner clears the set-id bits.
  setOwnerAndTime(location, attributes);
  fs.chmodSync(location, attributes.mode);
}

function setOwnerAndTime(location: Buffer, { uid, gid, mtimeMs }: Attributes): void {
  fs.lchownSync(location, uid, gid);
  // Node takes a negative number for the present, but not one in a string.
  const seconds = String(mtimeMs / 1000);
  fs.lutimesSync(location, seconds, seconds);
}
