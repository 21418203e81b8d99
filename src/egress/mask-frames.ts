import { Masker } from "./masker.ts";

const FINAL = 0x80;
const CONTROL = 0x08;
const MAX_CONTROL_BYTES = 125;

/**
 * Masks secrets in a server's WebSocket frames. Messages are cut into new fragments as they arrive, so that none is
 * held in memory, and a secret is found even if the server's own fragments split it.
 */
export async function* maskFrames(source: AsyncIterable<Buffer>, variants: Buffer[]): AsyncGenerator<Buffer> {
  const masker = new Masker(variants);
  let data: Buffer = Buffer.alloc(0);
  let frame: FrameHeader | undefined;
  for await (const chunk of source) {
    data = Buffer.concat([data, chunk]);
    for (;;) {
      if (!frame) {
        frame = readHeader(data);
        if (!frame) break;
        data = data.subarray(frame.size);
      }
      const ends = data.length >= frame.remaining;
      if (!ends && (frame.opcode & CONTROL || data.length === 0)) break;
      const piece = data.subarray(0, frame.remaining);
      data = data.subarray(piece.length);
      if (frame.opcode & CONTROL) yield frameOf(FINAL | frame.opcode, new Masker(variants).end(piece));
      else if (ends && frame.final) yield frameOf(FINAL | frame.opcode, masker.end(piece));
      else yield frameOf(frame.opcode, masker.push(piece));
      frame = ends ? undefined : { ...frame, opcode: 0, remaining: frame.remaining - piece.length };
    }
  }
}

interface FrameHeader {
  size: number;
  final: boolean;
  opcode: number;
  remaining: number;
}

function readHeader(data: Buffer): FrameHeader | undefined {
  const [first, short] = data;
  if (first === undefined || short === undefined) return undefined;
  if (first & 0x70 || short & 0x80 || (first & CONTROL && short > MAX_CONTROL_BYTES)) {
    throw new Error("The server sent a compressed or malformed WebSocket frame.");
  }
  const size = short === 127 ? 10 : short === 126 ? 4 : 2;
  if (data.length < size) return undefined;
  const remaining = size === 10 ? Number(data.readBigUInt64BE(2)) : size === 4 ? data.readUInt16BE(2) : short;
  return { size, final: Boolean(first & FINAL), opcode: first & 0x0f, remaining };
}

function frameOf(first: number, payload: Buffer): Buffer {
  const { length } = payload;
  const wide = Buffer.alloc(8);
  wide.writeBigUInt64BE(BigInt(length));
  const size = length < 126 ? [length] : length < 65_536 ? [126, ...wide.subarray(6)] : [127, ...wide];
  return Buffer.concat([Buffer.from([first, ...size]), payload]);
}
