/**
 * How changes to files travel between the host and the guest: as frames, each a 32-bit length and that many bytes. A
 * frame of JSON describes one path. A file's is followed by its content, in frames. An empty frame ends each file, and
 * then the changes. A length with its top bit set stands for a hole, and has no bytes.
 */

import { CHUNK_BYTES, type FileState } from "./file-state.ts";

const LENGTH_BYTES = 4;
const HOLE = 2 ** 31;
export const MAX_HOLE_FRAME_BYTES = HOLE - 1;
const GATHER_BYTES = 64 * 1024;

/** From the guest, `before` is what the path held at the last checkpoint. The host sends a further name as a `hardLink`. */
export type FileChange = { path: string; before?: FileState } & (FileState | { type: "hardLink"; target: string });

/** Content, a hole of so many bytes, or JSON. */
export type Frame = Buffer | number | object;
export const END = Buffer.alloc(0);

/** Small frames are gathered, because each write to the pipe has a fixed cost. */
export async function* encodeFrames(frames: AsyncIterable<Frame> | Iterable<Frame>): AsyncGenerator<Buffer> {
  let [pieces, size]: [Buffer[], number] = [[], 0];
  for await (const frame of frames) {
    const bytes = typeof frame === "number" ? END : Buffer.isBuffer(frame) ? frame : Buffer.from(JSON.stringify(frame));
    const length = Buffer.allocUnsafe(LENGTH_BYTES);
    length.writeUInt32BE(typeof frame === "number" ? HOLE + frame : bytes.length);
    pieces.push(length, bytes);
    size += LENGTH_BYTES + bytes.length;
    if (size < GATHER_BYTES) continue;
    yield Buffer.concat(pieces);
    [pieces, size] = [[], 0];
  }
  yield Buffer.concat(pieces);
}

export class FrameReader {
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = END;

  constructor(bytes: AsyncIterable<Buffer>) {
    this.chunks = bytes[Symbol.asyncIterator]();
  }

  /** Resolves with nothing at an empty frame. */
  async next(): Promise<Buffer | number | undefined> {
    const length = (await this.take(LENGTH_BYTES)).readUInt32BE();
    if (length >= HOLE) return length - HOLE;
    if (length > CHUNK_BYTES) throw new SyntaxError("A frame is too long.");
    return length === 0 ? undefined : this.take(length);
  }

  async nextJson(): Promise<unknown> {
    const frame = await this.next();
    return frame && JSON.parse(frame.toString());
  }

  /** Lets the stream end in order, or throws its failure. */
  async finish(): Promise<void> {
    while (!(await this.chunks.next()).done);
  }

  private async take(count: number): Promise<Buffer> {
    const pieces: Buffer[] = [];
    let missing = count;
    while (this.rest.length < missing) {
      pieces.push(this.rest);
      missing -= this.rest.length;
      const next = await this.chunks.next();
      if (next.done) throw new SyntaxError("The changes are cut short.");
      this.rest = next.value;
    }
    pieces.push(this.rest.subarray(0, missing));
    this.rest = this.rest.subarray(missing);
    return Buffer.concat(pieces);
  }
}
