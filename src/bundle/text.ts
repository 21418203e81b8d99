export const NOT_UTF8 = "This file is not UTF-8 text. Save it as UTF-8.";

/** A file's text without its byte-order mark and with `\n` line ends, or undefined if it is not UTF-8 text. */
export function decodeText(bytes: Uint8Array): string | undefined {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return text.includes("\0") ? undefined : text.replace(/\r\n?/g, "\n");
  } catch {
    return undefined;
  }
}

export function oneLine(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

/** At most `length` characters, ending in an ellipsis if any were dropped. */
export function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** An order that is the same in every locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Without repeats. */
export function sorted(texts: string[]): string[] {
  return [...new Set(texts)].sort(compareText);
}
