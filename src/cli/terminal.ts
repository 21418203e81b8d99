import { stripVTControlCharacters, styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Control characters other than newline and tab, and the marks that reorder a line. */
const UNPRINTABLE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model, sandbox or file, with nothing left in it that a terminal would act on. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(UNPRINTABLE, "");
}

/** Colour for text that goes to this stream, when that is a terminal. */
export function paint(style: Style, text: string, stream: { isTTY: boolean } = process.stderr): string {
  return stream.isTTY && !process.env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

/** A line for the person watching. Results go to stdout; everything else comes through here. */
export function tell(line = ""): void {
  process.stderr.write(`${line}\n`);
}

/** Writes results to stdout. A line break in a name must not pass for another line. */
export function printLines(lines: string[]): void {
  process.stdout.write(lines.map((line) => `${plain(line).replaceAll("\n", " ")}\n`).join(""));
}

export function printJson(value: unknown): void {
  // JSON escapes only the first 32 control characters; terminals act on others too.
  const json = JSON.stringify(value, null, 2).replace(
    UNPRINTABLE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  process.stdout.write(`${json}\n`);
}
