import { Header } from "tar";
import { BerthError } from "../../../protocol/errors.ts";

/*
 * A backup is a tar inside gzip, whose checksum and length reveal damage. A tar entry states its size first, which a
 * stream cannot, so each member is stored in pieces: NAME.00000000, NAME.00000001 and so on.
 */

const BLOCK = 512;
const PIECE_BYTES = 1024 * 1024;
const PIECE_NAME = /^(.+)\.\d{8}$/;

export interface Member {
  name: string;
  bytes: AsyncIterable<Buffer> | Iterable<Buffer>;
}

export function damaged(cause: string): BerthError {
  return new BerthError(
    "invalid_request",
    `The file is damaged, cut short or not a backup (${cause}). Use another copy.`,
  );
}

export async function* writeMembers(members: AsyncIterable<Member> | Iterable<Member>): AsyncGenerator<Buffer> {
  for await (const { name, bytes } of members) {
    let count = 0;
    for await (const piece of inPieces(bytes)) {
      const path = `${name}.${String(count++).padStart(8, "0")}`;
      const header = Buffer.alloc(BLOCK);
      new Header({ path, type: "File", size: piece.length, mode: 0o600, mtime: new Date() }).encode(header);
      yield Buffer.concat([header, piece], BLOCK + padded(piece.length));
    }
  }
  yield Buffer.alloc(2 * BLOCK);
}

/** At least one piece, so that an empty member exists too. */
async function* inPieces(bytes: Member["bytes"]): AsyncGenerator<Buffer> {
  let gathered: Buffer[] = [];
  let size = 0;
  for await (const chunk of bytes) {
    gathered.push(chunk);
    for (size += chunk.length; size > PIECE_BYTES; size -= PIECE_BYTES) {
      const whole = Buffer.concat(gathered);
      gathered = [whole.subarray(PIECE_BYTES)];
      yield whole.subarray(0, PIECE_BYTES);
    }
  }
  yield Buffer.concat(gathered);
}

export class MemberReader {
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);
  private piece: { name: string; data: Buffer } | undefined;
  private failure: BerthError | undefined;

  constructor(tar: AsyncIterable<Buffer>) {
    this.chunks = tar[Symbol.asyncIterator]();
  }

  /** Each member must be read to its end before the next is asked for. */
  async *members(): AsyncGenerator<{ name: string; bytes: AsyncIterable<Buffer> }> {
    await this.advance();
    while (this.piece) yield { name: this.piece.name, bytes: this.bytesOf(this.piece.name) };
    await this.verify();
  }

  /** Reads to the end, where the checksum is. */
  async verify(): Promise<void> {
    while (await this.nextChunk());
  }

  private async *bytesOf(name: string): AsyncGenerator<Buffer> {
    for (; this.piece?.name === name; await this.advance()) yield this.piece.data;
  }

  private async advance(): Promise<void> {
    const { nullBlock, cksumValid, path = "", size = 0 } = new Header(await this.take(BLOCK));
    this.piece = undefined;
    if (nullBlock) return;
    const name = PIECE_NAME.exec(path)?.[1];
    if (!cksumValid || !name || size > PIECE_BYTES) throw this.fail("an entry is not one of Berth's");
    this.piece = { name, data: (await this.take(padded(size))).subarray(0, size) };
  }

  private async take(length: number): Promise<Buffer> {
    const parts = [this.rest];
    for (let size = this.rest.length; size < length; ) {
      const chunk = await this.nextChunk();
      if (!chunk) throw this.fail("it ends early");
      parts.push(chunk);
      size += chunk.length;
    }
    const whole = parts.length > 1 ? Buffer.concat(parts) : this.rest;
    this.rest = whole.subarray(length);
    return whole.subarray(0, length);
  }

  private async nextChunk(): Promise<Buffer | undefined> {
    if (this.failure) throw this.failure;
    try {
      return (await this.chunks.next()).value;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw code?.startsWith("Z_") ? this.fail(message) : error;
    }
  }

  private fail(cause: string): BerthError {
    this.failure = damaged(cause);
    return this.failure;
  }
}

function padded(size: number): number {
  return Math.ceil(size / BLOCK) * BLOCK;
}
