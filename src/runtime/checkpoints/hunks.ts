import { structuredPatch } from "diff";

/** The search for the shortest diff blocks the process. Past either limit, the changed stretch is shown as replaced. */
const SEARCH = { ms: 100, lines: 50_000 };
const CONTEXT_LINES = 3;
const NEWLINE = 0x0a;
const NO_NEWLINE = Buffer.from("\n\\ No newline at end of file\n");
const NOTHING = Buffer.alloc(0);

interface Hunk {
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  body: Buffer[];
}

/** The hunks of a unified diff, in pieces. Only the stretch between the first and the last difference is searched. */
export function hunks(before: Buffer, after: Buffer): Buffer[] {
  if (before.equals(after)) return [];
  const { start, tail } = commonEnds(before, after);
  const [head, rest] = [before.subarray(0, start), before.subarray(before.length - tail)];
  const found = search(before.subarray(start, before.length - tail), after.subarray(start, after.length - tail));
  const skipped = countLines(head);
  return found.flatMap(({ oldStart, oldLines, newStart, newLines, body }, index) => {
    const above = index === 0 ? lastLines(head) : NOTHING;
    const below = index === found.length - 1 ? firstLines(rest) : NOTHING;
    const range = (first: number, lines: number): string => {
      const [from, count] = [skipped + first - countLines(above), countLines(above) + lines + countLines(below)];
      return count === 1 ? `${from}` : `${count === 0 ? from - 1 : from},${count}`;
    };
    const header = Buffer.from(`@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@\n`);
    return [header, marked(above, " "), ...body, marked(below, " ")].filter(({ length }) => length > 0);
  });
}

/** The bytes of the whole lines that both have at their start, and at their end. */
function commonEnds(a: Buffer, b: Buffer): { start: number; tail: number } {
  const shorter = Math.min(a.length, b.length);
  let [start, tail] = [0, 0];
  for (let at = 0; at < shorter && a[at] === b[at]; at++) if (a[at] === NEWLINE) start = at + 1;
  const startsLine = (text: Buffer, at: number): boolean => at === 0 || text[at - 1] === NEWLINE;
  for (let count = 1; count <= shorter - start && a[a.length - count] === b[b.length - count]; count++) {
    if (startsLine(a, a.length - count) && startsLine(b, b.length - count)) tail = count;
  }
  return { start, tail };
}

function search(old: Buffer, now: Buffer): Hunk[] {
  const [oldLines, newLines] = [countLines(old), countLines(now)];
  const options = { context: CONTEXT_LINES, timeout: SEARCH.ms };
  const shortest =
    oldLines > 0 && newLines > 0 && oldLines + newLines <= SEARCH.lines
      ? structuredPatch("", "", old.toString("latin1"), now.toString("latin1"), "", "", options)
      : undefined;
  if (!shortest) return [{ oldStart: 1, oldLines, newStart: 1, newLines, body: [marked(old, "-"), marked(now, "+")] }];
  return shortest.hunks.map(({ lines, ...place }) => ({
    ...place,
    body: [Buffer.from(`${lines.join("\n")}\n`, "latin1")],
  }));
}

/** Puts a sign before each line. Strings for millions of lines would take gigabytes, so it copies bytes. */
function marked(text: Buffer, sign: string): Buffer {
  const result = Buffer.alloc(text.length + countLines(text), sign);
  for (let from = 0, to = 1; from < text.length; from++) {
    result[to] = text[from] ?? 0;
    to += text[from] === NEWLINE ? 2 : 1;
  }
  return isUnfinished(text) ? Buffer.concat([result, NO_NEWLINE]) : result;
}

function countLines(text: Buffer): number {
  let count = Number(isUnfinished(text));
  for (let at = 0; at < text.length; at++) if (text[at] === NEWLINE) count++;
  return count;
}

function isUnfinished(text: Buffer): boolean {
  return text.length > 0 && text.at(-1) !== NEWLINE;
}

function firstLines(text: Buffer): Buffer {
  let end = 0;
  for (let count = 0; count < CONTEXT_LINES; count++) end = text.indexOf(NEWLINE, end) + 1 || text.length;
  return text.subarray(0, end);
}

function lastLines(text: Buffer): Buffer {
  let start = text.length;
  for (let count = 0; count < CONTEXT_LINES; count++) start = start < 2 ? 0 : text.lastIndexOf(NEWLINE, start - 2) + 1;
  return text.subarray(start);
}
