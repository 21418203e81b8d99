import { StringDecoder } from "node:string_decoder";
import { SavedOutput } from "./saved-output.ts";

interface Overflow {
  add(chunk: Buffer): void;
  /** Says where the output can be found. */
  finish(): string;
}

/** One stream of a command's output. It holds at most `maxBytes`: beyond that, the head and the tail. */
export class CappedOutput {
  private total = 0;
  private chunks: Buffer[] = [];
  private cut?: { head: Buffer; tail: Buffer; overflow: Overflow };

  constructor(
    name: string,
    private readonly maxBytes: number,
    private readonly openOverflow: () => Overflow = () => new SavedOutput(name),
  ) {}

  add(chunk: Buffer): void {
    this.total += chunk.length;
    if (this.cut) {
      this.cut.overflow.add(chunk);
      shiftIn(this.cut.tail, chunk);
      return;
    }
    this.chunks.push(Buffer.from(chunk));
    if (this.total <= this.maxBytes) return;
    const all = Buffer.concat(this.chunks.splice(0));
    const headBytes = Math.floor(this.maxBytes / 2);
    const tail = all.subarray(all.length - (this.maxBytes - headBytes));
    this.cut = { head: all.subarray(0, headBytes), tail, overflow: this.openOverflow() };
    this.cut.overflow.add(all);
  }

  finish(): string {
    if (!this.cut) return Buffer.concat(this.chunks).toString();
    // The decoder holds back a character that is cut short.
    const head = new StringDecoder().write(this.cut.head);
    const tail = fromCharacterStart(this.cut.tail).toString();
    return `${head}\n[Output cut here: it has ${this.total} bytes in all. ${this.cut.overflow.finish()}]\n${tail}`;
  }
}

function shiftIn(window: Buffer, chunk: Buffer): void {
  const size = Math.min(chunk.length, window.length);
  window.copyWithin(0, size);
  chunk.copy(window, window.length - size, chunk.length - size);
}

function fromCharacterStart(bytes: Buffer): Buffer {
  let start = 0;
  while (start < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return bytes.subarray(start);
}
