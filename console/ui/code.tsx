import { type ReactNode, useState } from "react";
import { plural, revealed } from "./format.ts";

const FOLDED_LINES = 12;
const FOLDED_LENGTH = 2000;
/** Past this a diff is one block of text, and not an element for each line. */
const MAX_COLOURED_LINES = 3000;
const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

interface Props {
  text: string;
  className?: string;
  /** Each line then begins with +, -, @ or a space. */
  isDiff?: boolean;
}

/** Shows text as it is, folded if it is long. */
export function Code({ text, className = "", isDiff = false }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const all = text.replace(/\n$/, "");
  const lines = all.split("\n");
  const isLong = lines.length > FOLDED_LINES + 2 || all.length > FOLDED_LENGTH;
  const shown = revealed(isLong && !isOpen ? lines.slice(0, FOLDED_LINES).join("\n").slice(0, FOLDED_LENGTH) : all);
  return (
    <div className={`code ${className}`}>
      <pre>{isDiff && (!isOpen || lines.length <= MAX_COLOURED_LINES) ? coloured(shown) : shown}</pre>
      {isLong && (
        <button type="button" className="quiet more" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Show less" : lines.length > FOLDED_LINES ? `Show all ${plural(lines.length, "line")}` : "Show all"}
        </button>
      )}
    </div>
  );
}

function coloured(diff: string): ReactNode {
  return diff.split("\n").map((line, index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: a line has no other identity
    <span key={index} className={`line ${LINE_CLASSES[line.charAt(0)] ?? ""}`}>
      {line.startsWith("@") ? `${line}\n` : `${line.charAt(0)} ${line.slice(1)}\n`}
    </span>
  ));
}
