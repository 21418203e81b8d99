import * as fs from "node:fs";
import { Header, type HeaderData } from "tar/header";
import { Pax } from "tar/pax";

// Tar's own parser does not fit: it refuses the whiteouts that Docker writes as plain files with a link target.

const BLOCK_BYTES = 512;
const MAX_EXTENSION_BYTES = 1024 * 1024;
const LONG_NAMES: Record<string, string> = { NextFileHasLongPath: "path", NextFileHasLongLinkpath: "linkpath" };

export interface TarMember extends Pick<HeaderData, "mode" | "mtime" | "linkpath" | "comment"> {
  type: string;
  path: string;
  size: number;
  /** Can be read until the next member is asked for. */
  content: AsyncIterable<Buffer>;
}

/** The types of a member that is a regular file. */
export const FILE_TYPES = ["File", "OldFile", "ContiguousFile"];

export class DamagedTar extends Error {
  constructor(readonly isCutShort: boolean) {
    super(isCutShort ? "it is cut short, or no tar" : "it is no tar, or a damaged one");
  }
}

/** The members of a plain tar. It is read to its very end, so that a digest covers all of it. */
export async function* tarMembers(tar: AsyncIterable<Buffer>): AsyncGenerator<TarMember> {
  const chunks = tar[Symbol.asyncIterator]();
  let held: Buffer = Buffer.alloc(0);
  let position = 0;

  async function* upTo(end: number): AsyncGenerator<Buffer> {
    while (position < end) {
      if (held.length === 0) held = (await chunks.next()).value;
      if (!held) throw new DamagedTar(true);
      const piece = held.subarray(0, end - position);
      held = held.subarray(piece.length);
      position += piece.length;
      yield piece;
    }
  }

  async function take(size: number): Promise<Buffer> {
    const pieces = [];
    for await (const piece of upTo(position + size)) pieces.push(piece);
    return Buffer.concat(pieces);
  }

  try {
    for (let extension: HeaderData = {}; ; ) {
      const header = new Header(await take(BLOCK_BYTES));
      if (header.nullBlock) break;
      const { type, cksumValid } = header;
      const isExtension = type in LONG_NAMES || type.endsWith("ExtendedHeader");
      const {
        path = "",
        size = 0,
        linkpath,
        mode,
        mtime,
        comment,
      } = { ...header, ...(isExtension ? {} : extension) } as HeaderData;
      if (!cksumValid || !Number.isSafeInteger(size) || size < 0 || (isExtension && size > MAX_EXTENSION_BYTES)) {
        throw new DamagedTar(false);
      }
      const next = position + Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
      const text = isExtension ? (await take(size)).toString() : "";
      const field = LONG_NAMES[type];
      if (field) Object.assign(extension, { [field]: text.split("\0")[0] });
      else if (type === "ExtendedHeader") {
        const given = Object.entries(Pax.parse(text)).filter(([, value]) => value !== undefined);
        Object.assign(extension, Object.fromEntries(given));
      } else if (!isExtension) {
        extension = {};
        yield { type, path, size, linkpath, mode, mtime, comment, content: upTo(position + size) };
      }
      for await (const _skipped of upTo(next));
    }
    while (!(await chunks.next()).done);
  } finally {
    await chunks.return?.();
  }
}

/** Makes a new file of a member, with its time. */
export async function writeMember(path: string, { content, mtime }: TarMember, mode: number): Promise<void> {
  const file = fs.openSync(path, "wx", 0o600);
  try {
    for await (const chunk of content) fs.writeFileSync(file, chunk);
    fs.fchmodSync(file, mode);
    // Python's caches hold the time of their sources.
    if (mtime) fs.futimesSync(file, mtime, mtime);
  } finally {
    fs.closeSync(file);
  }
}
