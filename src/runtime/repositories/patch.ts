import { createHash } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { constants, createDeflate } from "node:zlib";
import { fileDiff, headerOf, modeLines, quoted } from "../checkpoints/git-diff.ts";
import type { Edit, Version } from "./edits.ts";

const BASE85 = Buffer.from("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~");
/** A line of a binary patch holds this many bytes, and starts with a letter for their count. */
const LINE_BYTES = 52;

/** A patch for `git apply`. `hash` is the repository's, by which git checks a binary file. */
export async function* patchOf(edits: Edit[], hash: string): AsyncGenerator<Buffer> {
  for (const { from, to } of edits) {
    if (from && to && from.path !== to.path) {
      const names = [`rename from ${quoted(from.path)}`, `rename to ${quoted(to.path)}`];
      yield headerOf(`/${from.path}`, `/${to.path}`, [
        ...modeLines(from.entry, to.entry),
        "similarity index 100%",
        ...names,
      ]);
    } else if (from && to && from.entry.type !== to.entry.type) yield* patchOf([{ from }, { to }], hash);
    else {
      const path = `/${(to ?? from)?.path}`;
      const read = (_: string, entry: object): Promise<Buffer> => contentOf(entry === from?.entry ? from : to);
      yield* fileDiff(path, from?.entry, to?.entry, read, () => binaryPatch(from, to, hash));
    }
  }
}

function contentOf(version: Version | undefined): Promise<Buffer> {
  return buffer(Readable.from(version?.content() ?? []));
}

async function* binaryPatch(from: Version | undefined, to: Version | undefined, hash: string): AsyncGenerator<Buffer> {
  const ids = `${await blobId(from, hash)}..${await blobId(to, hash)}`;
  yield Buffer.from(`index ${ids}\nGIT binary patch\n`);
  // The second half is for `git apply -R`.
  for (const version of [to, from]) yield* literal(version);
}

async function* literal(version: Version | undefined): AsyncGenerator<Buffer> {
  yield Buffer.from(`literal ${sizeOf(version)}\n`);
  const deflate = createDeflate({ level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 });
  let rest = Buffer.alloc(0);
  for await (const piece of pipeline(Readable.from(version?.content() ?? []), deflate, () => {})) {
    const bytes = Buffer.concat([rest, piece]);
    const whole = bytes.length - (bytes.length % LINE_BYTES);
    yield base85Lines(bytes.subarray(0, whole));
    rest = bytes.subarray(whole);
  }
  yield Buffer.concat([base85Lines(rest), Buffer.from("\n")]);
}

function sizeOf(version: Version | undefined): number {
  return version?.entry.type === "file" ? version.entry.size : 0;
}

async function blobId(version: Version | undefined, hash: string): Promise<string> {
  const id = createHash(hash).update(`blob ${sizeOf(version)}\0`);
  for await (const piece of version?.content() ?? []) id.update(piece);
  return version ? id.digest("hex") : id.digest("hex").replace(/./g, "0");
}

function base85Lines(bytes: Buffer): Buffer {
  const padded = Buffer.concat([bytes], bytes.length + (-bytes.length & 3));
  const lines = Buffer.alloc((padded.length / 4) * 5 + 2 * Math.ceil(bytes.length / LINE_BYTES), "\n");
  for (let start = 0, at = 0; start < bytes.length; start += LINE_BYTES, at++) {
    const count = Math.min(LINE_BYTES, bytes.length - start);
    lines[at++] = BASE85[9 + count] ?? 0;
    for (let offset = start; offset < start + count; offset += 4, at += 5) {
      let value = padded.readUInt32BE(offset);
      for (let digit = 4; digit >= 0; digit--, value = Math.floor(value / 85))
        lines[at + digit] = BASE85[value % 85] ?? 0;
    }
  }
  return lines;
}
