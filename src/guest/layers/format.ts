/**
 * A layer is a row of frames, each a 32-bit length and that many bytes. A frame of JSON describes one change. A file's
 * is followed by its content, in frames. An empty frame ends each file, and then the layer.
 *
 * Paths are absolute latin1 strings, one character a byte, because a name need not be UTF-8.
 */

import { errno } from "../failure.ts";

const LENGTH_BYTES = 4;

export interface Attributes {
  mode: number;
  uid: number;
  gid: number;
  mtimeMs: number;
}

/** `generation` numbers the save that first held the change. */
export type Change = { path: string; generation: number } & (
  | { type: "removal" }
  | { type: "hardLink"; target: string }
  | ({ type: "folder" | "file" } & Attributes)
  | ({ type: "link"; target: string } & Attributes)
);

export const END = frame(Buffer.alloc(0));

export function frame(content: Buffer | Change): Buffer {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
}

export function bytesOf(path: string): Buffer {
  return Buffer.from(path, "latin1");
}

export class FrameReader {
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);

  constructor(layer: AsyncIterable<Buffer>) {
    this.chunks = layer[Symbol.asyncIterator]();
  }

  /** The frames before the next empty one. */
  async *untilEnd(): AsyncGenerator<Buffer> {
    for (;;) {
      const length = (await this.take(LENGTH_BYTES)).readUInt32BE();
      if (length === 0) return;
      yield await this.take(length);
    }
  }

  private async take(count: number): Promise<Buffer> {
    const pieces: Buffer[] = [];
    let missing = count;
    while (this.rest.length < missing) {
      pieces.push(this.rest);
      missing -= this.rest.length;
      const next = await this.chunks.next();
      if (next.done) throw errno("EINVAL", "The layer is cut short.");
      this.rest = next.value;
    }
    pieces.push(this.rest.subarray(0, missing));
    this.rest = this.rest.subarray(missing);
    return Buffer.concat(pieces);
  }
}
