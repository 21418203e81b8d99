/** Text in this file is latin1, one character a byte, so that a diff keeps any encoding. */

import { type StructuredPatchHunk, structuredPatch } from "diff";
import { type Entry, hasSameContent, looksSame } from "../../snapshots/entry.ts";
import type { Change } from "../../snapshots/snapshots.ts";

/** A larger file is only said to differ. */
export const MAX_DIFFED_BYTES = 8 * 1024 * 1024;
/** The search for the shortest diff blocks the process. After this long, the file is shown as replaced. */
const SEARCH_MS = 100;
/** Git looks at this much of a file to tell whether it is binary. */
const SNIFFED_BYTES = 8000;
const NO_NEWLINE = "\\ No newline at end of file";

type Blob = Entry & { type: "file" | "link" };

/** Gives nothing for content that can no longer be read. */
export type ReadContent = (path: string, file: Entry & { type: "file" }) => Promise<Buffer | undefined>;

/** The changes as `git diff` would show them in a repository at `/`. Like git, it leaves out folders and FIFOs. */
export async function* gitDiff(changes: AsyncIterable<Change>, read: ReadContent): AsyncGenerator<Buffer> {
  for await (const [path, from, to] of changes) {
    if (looksSame(from, to)) continue;
    const [old, now] = [from, to].map((entry) => (entry.type === "file" || entry.type === "link" ? entry : undefined));
    const pairs = old && now && old.type !== now.type ? [[old], [undefined, now]] : [[old, now]];
    for (const [a, b] of pairs) {
      const lines = await fileDiff(path, a, b, read);
      if (lines.length > 0) yield Buffer.from(`${lines.join("\n")}\n`, "latin1");
    }
  }
}

async function fileDiff(
  path: string,
  old: Blob | undefined,
  now: Blob | undefined,
  read: ReadContent,
): Promise<string[]> {
  const [a, b] = [quoted(`a${path}`), quoted(`b${path}`)];
  const [oldName, newName] = [old ? a : "/dev/null", now ? b : "/dev/null"];
  const lines = modeLines(old && modeOf(old), now && modeOf(now));
  if (!(old && now && hasSameContent(old, now))) {
    const [before, after] = [await textOf(path, old, read), await textOf(path, now, read)];
    // Git marks the end of a name that has a space.
    const named = (name: string): string => (name.includes(" ") ? `${name}\t` : name);
    if (before === undefined || after === undefined) lines.push(`Binary files ${oldName} and ${newName} differ`);
    else if (before !== after) lines.push(`--- ${named(oldName)}`, `+++ ${named(newName)}`, ...hunks(before, after));
  }
  return lines.length > 0 ? [`diff --git ${a} ${b}`, ...lines] : [];
}

function modeOf({ type, mode }: Blob): string {
  return type === "link" ? "120000" : (0o100000 + mode).toString(8);
}

function modeLines(old: string | undefined, now: string | undefined): string[] {
  if (old === now) return [];
  return old && now
    ? [`old mode ${old}`, `new mode ${now}`]
    : [old ? `deleted file mode ${old}` : `new file mode ${now}`];
}

/** Gives nothing for a file that is not text. */
async function textOf(path: string, blob: Blob | undefined, read: ReadContent): Promise<string | undefined> {
  if (blob?.type !== "file") return blob?.target ?? "";
  const content = blob.size <= MAX_DIFFED_BYTES ? await read(path, blob) : undefined;
  return content?.subarray(0, SNIFFED_BYTES).includes(0) ? undefined : content?.toString("latin1");
}

/** Each string is one hunk. */
function hunks(before: string, after: string): string[] {
  const shortest =
    before && after ? structuredPatch("", "", before, after, "", "", { context: 3, timeout: SEARCH_MS }) : undefined;
  return (shortest?.hunks ?? [replacement(before, after)]).map(({ oldStart, oldLines, newStart, newLines, lines }) => {
    return `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@\n${lines.join("\n")}`;
  });
}

function replacement(before: string, after: string): StructuredPatchHunk {
  const side = (text: string, sign: string): [number, string[]] => {
    const lines = text.split("\n").map((line) => sign + line);
    return text === "" || text.endsWith("\n")
      ? [lines.length - 1, lines.slice(0, -1)]
      : [lines.length, lines.concat(NO_NEWLINE)];
  };
  const [[oldLines, removed], [newLines, added]] = [side(before, "-"), side(after, "+")];
  return { oldStart: 1, oldLines, newStart: 1, newLines, lines: removed.concat(added) };
}

function range(start: number, count: number): string {
  return count === 1 ? `${start}` : `${count === 0 ? start - 1 : start},${count}`;
}

/** Git writes an odd name as a C string. */
function quoted(name: string): string {
  const escapes: Record<string, string> = { '"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r" };
  const escaped = name.replace(
    /[^ -~]|["\\]/g,
    (byte) => escapes[byte] ?? `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return escaped === name ? name : `"${escaped}"`;
}
