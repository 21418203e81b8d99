import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { styleText } from "node:util";
import type { ChangedFile, ChangeSummary, Undo } from "../protocol/checkpoint.ts";
import { hasCode } from "../protocol/errors.ts";
import { commandHere } from "./process.ts";
import { paint, plain, tell } from "./terminal.ts";

const MAX_SHOWN = 10;
const COLOURS = { added: "green", modified: "yellow", deleted: "red" } as const;
const KINDS = ["added", "modified", "deleted"] as const;

/** A name with a line break must not pass for two lines of the list. */
export function changeLine({ path, change }: ChangedFile): string {
  return `${change.padEnd(8)} ${plain(/\p{Cc}/u.test(path) ? JSON.stringify(path) : path)}`;
}

export function showChanges(summary: ChangeSummary): void {
  const total = summary.added + summary.modified + summary.deleted;
  const counts = KINDS.filter((kind) => summary[kind] > 0).map(
    (kind) => `${summary[kind].toLocaleString("en")} ${kind}`,
  );
  tell(total > 0 ? `Files: ${counts.join(", ")}` : paint("dim", "No files changed."));
  for (const file of summary.first.slice(0, MAX_SHOWN)) tell(`  ${paint(COLOURS[file.change], changeLine(file))}`);
  if (total > MAX_SHOWN) tell(`  and ${(total - MAX_SHOWN).toLocaleString("en")} more`);
}

/** Ends a run's output. */
export function showRunChanges(id: string, summary: ChangeSummary): void {
  showChanges(summary);
  if (summary.first.length === 0) return;
  tell(paint("dim", `See:  ${commandHere("runs", "diff", id)}\nUndo: ${commandHere("runs", "undo", id)}`));
}

/** `redo` is what the user would type to undo the undo. */
export function showUndo(undo: Undo, redo: string): void {
  showChanges(undo.changes);
  const later = undo.later_interaction_ids;
  if (later.length > 0) tell(`This also undid what later runs changed: ${plain(later.join(", "))}`);
  if (undo.later_deleted_runs) {
    tell(
      paint(
        "yellow",
        `It also undid runs that are not stored (${undo.later_deleted_runs}). What they sent is not known.`,
      ),
    );
  }
  if (undo.requests.length > 0) tell(paint("yellow", "These left the sandbox, and stay done:"));
  for (const { step, method, host, path = "", count } of undo.requests) {
    const what =
      method === "MCP"
        ? `MCP tool ${host}:${path}`
        : method === "CONNECT"
          ? `a connection to ${host}, whose requests Berth cannot see`
          : `${method} ${host}${path}`;
    tell(`  step ${step}: ${plain(what).replace(/\s/g, " ")}${count > 1 ? ` (${count} times)` : ""}`);
  }
  if (undo.requests_cut) tell("  There were more than Berth lists.");
  tell(paint("dim", `To take this back: ${plain(redo)}`));
}

/** A pipe gets the exact bytes, so that the diff can be applied. A terminal gets nothing that it would act on. */
export async function printDiff(diff: Readable): Promise<void> {
  // A reader such as `head` may have seen enough.
  const unlessClosed = (error: unknown) => (hasCode(error, "EPIPE") ? undefined : Promise.reject(error));
  if (!process.stdout.isTTY) return pipeline(diff, process.stdout, { end: false }).catch(unlessClosed);
  let isEmpty = true;
  for await (const line of createInterface({ input: diff, crlfDelay: Number.POSITIVE_INFINITY })) {
    const style = /^(diff |--- |\+\+\+ )/.test(line)
      ? "bold"
      : ({ "+": "green", "-": "red", "@": "cyan" } as const)[line.charAt(0) as "+"];
    console.log(style && !process.env.NO_COLOR ? styleText(style, plain(line)) : plain(line));
    isEmpty = false;
  }
  if (isEmpty) tell("No file differs.");
}
