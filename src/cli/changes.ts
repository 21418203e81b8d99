import type { Change } from "../protocol/summary.ts";
import { paint, plain } from "./terminal.ts";

const MARKS = { added: "+", removed: "-", changed: "~" };

/** On stdout, with what needs review first. */
export function printChanges(changes: Change[]): void {
  const groups = {
    "Review these first:": changes.filter(({ needs_review }) => needs_review),
    "Changes:": changes.filter(({ needs_review }) => !needs_review),
  };
  for (const [heading, members] of Object.entries(groups)) {
    if (members.length > 0) console.log(coloured("bold", heading));
    for (const { kind, subject, patch, needs_review } of members) {
      const line = `  ${MARKS[kind]} ${plain(subject).replaceAll("\n", "\\n")}`;
      console.log(needs_review ? coloured("yellow", line) : line);
      for (const text of patch ? plain(patch).split("\n") : []) {
        console.log(`      ${coloured(text.startsWith("+") ? "green" : text.startsWith("-") ? "red" : "dim", text)}`);
      }
    }
  }
}

function coloured(style: Parameters<typeof paint>[0], text: string): string {
  return paint(style, text, process.stdout);
}
