import { readFileSync } from "node:fs";

const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

/** The rows that docs/limits.md calls capped, each with the section that it is in. */
export function cappedRows() {
  const rows = [];
  let section;
  for (const line of readFileSync("docs/limits.md", "utf8").split("\n")) {
    const [, what, limit, setting, , tested] = line.split("|").map((cell) => cell.trim());
    section = /^\*\*(.+)\*\*$/.exec(what)?.[1] ?? section;
    if (tested !== "Capped") continue;
    const [, digits, unit] = /^([\d,]+) ?(\w*)/.exec(limit) ?? [];
    const number = digits && Number(digits.replaceAll(",", ""));
    rows.push({ section, what, number, value: number * (UNITS[unit] ?? 1), variable: /BERTH_\w+/.exec(setting)?.[0] });
  }
  return rows;
}
