/** Each byte becomes one character, so that a BOM and bytes that are not UTF-8 pass through unchanged. */
const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

/** Finds the places where a text occurs in a file. Unless that text has a `\r`, its `\n` also matches `\r\n`. */
export class TextSearch {
  /** Overlapping matches are not counted. */
  readonly count: number = 0;
  private readonly file: string;
  private readonly searched: string;
  private readonly wanted: string;
  private readonly literal: boolean;

  constructor(file: Buffer, wanted: string) {
    this.file = file.toString("latin1");
    this.wanted = asBytes(wanted);
    this.literal = wanted.includes("\r");
    this.searched = this.literal ? this.file : this.file.replaceAll("\r\n", "\n");
    for (const _ of this.matches(this.wanted.length)) this.count++;
  }

  /** Lists the lines where the first matches start. Overlapping ones count here, since they make an edit ambiguous. */
  lines(limit: number): number[] {
    const lines: number[] = [];
    let line = 1;
    let at = 0;
    for (const start of this.matches(1)) {
      for (; at < start; at++) if (this.searched[at] === "\n") line++;
      if (lines.push(line) === limit) break;
    }
    return lines;
  }

  /** The replacement takes the line ending of the line where it starts. */
  replace(replacement: string): Buffer {
    const verbatim = asBytes(replacement);
    const withCrlf = verbatim.replace(/\r?\n/g, "\r\n");
    const inFile = this.positionFinder();
    const lastLineEnd = this.file.lastIndexOf("\n");
    let lineEnd = -1;
    let result = "";
    let copied = 0;
    for (const match of this.matches(this.wanted.length)) {
      const start = inFile(match);
      if (lineEnd < start) lineEnd = start > lastLineEnd ? lastLineEnd : this.file.indexOf("\n", start);
      const crlf = !this.literal && this.file[lineEnd - 1] === "\r";
      result += this.file.slice(copied, start) + (crlf ? withCrlf : verbatim);
      copied = inFile(match + this.wanted.length);
    }
    return Buffer.from(result + this.file.slice(copied), "latin1");
  }

  private *matches(step: number): Generator<number> {
    for (let at = this.searched.indexOf(this.wanted); at >= 0; at = this.searched.indexOf(this.wanted, at + step)) {
      yield at;
    }
  }

  /** Maps rising positions in the searched text to positions in the file. */
  private positionFinder(): (position: number) => number {
    if (this.searched.length === this.file.length) return (position) => position;
    let inSearched = 0;
    let inFile = 0;
    return (position) => {
      for (; inSearched < position; inSearched++) inFile += this.file.startsWith("\r\n", inFile) ? 2 : 1;
      return inFile;
    };
  }
}
