/** Text in this file is latin1, one character a byte, so that a diff keeps any encoding. */

import { type Entry, hasSameContent, looksSame } from "../../snapshots/entry.ts";
import type { Change } from "../../snapshots/snapshots.ts";
import { hunks } from "./hunks.ts";

/** A larger file is only said to differ. */
export const MAX_DIFFED_BYTES = 8 * 1024 * 1024;
/** Git looks at this much of a file to tell whether it is binary. */
const SNIFFED_BYTES = 8000;

type Blob = Entry & { type: "file" | "link" };

/** Gives nothing for content that can no longer be read. */
export type ReadContent = (path: string, file: Entry & { type: "file" }) => Promise<Buffer | undefined>;

/** The changes as `git diff` would show them in a repository at `/`. Like git, it leaves out folders and FIFOs. */
export async function* gitDiff(changes: AsyncIterable<Change>, read: ReadContent): AsyncGenerator<Buffer> {
  for await (const [path, from, to] of changes) {
    if (looksSame(from, to)) continue;
    const [old, now] = [from, to].map((entry) => (entry.type === "file" || entry.type === "link" ? entry : undefined));
    const pairs = old && now && old.type !== now.type ? [[old], [undefined, now]] : [[old, now]];
    for (const [a, b] of pairs) yield* fileDiff(path, a, b, read);
  }
}

async function* fileDiff(
  path: string,
  old: Blob | undefined,
  now: Blob | undefined,
  read: ReadContent,
): AsyncGenerator<Buffer> {
  const [a, b] = [quoted(`a${path}`), quoted(`b${path}`)];
  const [oldName, newName] = [old ? a : "/dev/null", now ? b : "/dev/null"];
  const lines = modeLines(old && modeOf(old), now && modeOf(now));
  let body: Buffer[] = [];
  if (!(old && now && hasSameContent(old, now))) {
    const [before, after] = [await textOf(path, old, read), await textOf(path, now, read)];
    // Git marks the end of a name that has a space.
    const named = (name: string): string => (name.includes(" ") ? `${name}\t` : name);
    if (before === undefined || after === undefined) lines.push(`Binary files ${oldName} and ${newName} differ`);
    else body = hunks(before, after);
    if (body.length > 0) lines.push(`--- ${named(oldName)}`, `+++ ${named(newName)}`);
  }
  if (lines.length > 0) yield Buffer.from(`diff --git ${a} ${b}\n${lines.join("\n")}\n`, "latin1");
  yield* body;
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
async function textOf(path: string, blob: Blob | undefined, read: ReadContent): Promise<Buffer | undefined> {
  if (blob?.type !== "file") return Buffer.from(blob?.target ?? "", "latin1");
  const content = blob.size <= MAX_DIFFED_BYTES ? await read(path, blob) : undefined;
  return content?.subarray(0, SNIFFED_BYTES).includes(0) ? undefined : content;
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
