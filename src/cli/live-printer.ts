import type { RunEvent } from "../protocol/events.ts";
import { progressPrinter, showThought } from "./progress.ts";
import { plain } from "./terminal.ts";

/** Matches the start of an escape sequence or of a surrogate pair, at the end of the text. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const UNFINISHED = /(?:\x1b\][^\x07\x1b\n]{0,2000}\x1b?|(?:\x1b\[|\x9b)[0-?]{0,64}|\x1b[(#)]?|[\ud800-\udbff])$/;

/** Applies `plain` to text that comes in pieces. Each piece is safe alone; holding back only avoids stray text. */
export class PlainStream {
  private held = "";

  push(piece: string): string {
    const text = this.held + piece;
    this.held = UNFINISHED.exec(text)?.[0] ?? "";
    return plain(text.slice(0, text.length - this.held.length));
  }

  end(): string {
    const rest = plain(this.held);
    this.held = "";
    return rest;
  }
}

/** Shows a turn with the model's text on stdout as it arrives, and the steps on stderr. */
export function livePrinter(): (event: RunEvent) => void {
  const showProgress = progressPrinter();
  const stream = new PlainStream();
  let thought = "";
  let isMidLine = false;
  const write = (text: string): void => {
    if (text) isMidLine = !text.endsWith("\n");
    process.stdout.write(text);
  };
  return (event) => {
    if (event.type === "accrued") return;
    if (event.type === "delta" && event.kind === "thought") {
      thought += event.text;
      return;
    }
    if (event.type !== "delta") write(stream.end());
    if (isMidLine && (event.type !== "delta" || thought.trim())) write("\n");
    showThought(thought);
    thought = "";
    if (event.type === "delta") write(stream.push(event.text));
    else if (event.type !== "reply") showProgress(event);
  };
}
