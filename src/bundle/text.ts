export { decodeText, NOT_UTF8 } from "../protocol/text-file.ts";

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

/** The greatest length to which all texts can run within a budget, so that only the longest are cut. */
export function fairShare(lengths: number[], budget: number): number {
  let left = budget;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Number.POSITIVE_INFINITY;
}

/** A name or a value as a message shows it. */
export function quoted(text: string, length = 80): string {
  return JSON.stringify(shorten(text, length));
}
