import type { Readable } from "node:stream";

const PIECES_TO_JOIN = 256;

/**
 * Keeps a stalled HTTP/2 stream's memory near the size of its window. Node buffers each frame as a view of the whole
 * read that brought it, so a sandbox that sends single bytes could hold 64 kB of the server's memory with each.
 */
export function bufferCompactly<Stream extends Readable>(stream: Stream): Stream {
  const [push, read] = [stream.push.bind(stream), stream.read.bind(stream)];
  const pieces: Buffer[] = [];
  const flush = (): void => {
    if (pieces.length > 0) push(copyOf(Buffer.concat(pieces.splice(0))));
  };
  stream.push = (chunk: Buffer | null): boolean => {
    if (chunk && stream.readableLength >= stream.readableHighWaterMark) {
      if (pieces.push(copyOf(chunk)) >= PIECES_TO_JOIN) flush();
      return false;
    }
    flush();
    return push(chunk && copyOf(chunk));
  };
  stream.read = (size?: number): unknown => {
    flush();
    return read(size);
  };
  return stream;
}

/** `Buffer.from` would put a small copy into a pool, and hold all of that. */
function copyOf(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  bytes.copy(copy);
  return copy;
}
