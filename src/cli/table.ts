import { plain, printJson, tell } from "./terminal.ts";

type Columns<Item> = Record<string, (item: Item) => string | number | undefined>;

export interface ListOptions {
  json?: boolean;
}

/** Aligned columns on stdout, or the items themselves as JSON. `whenEmpty` says what to do next. */
export function printList<Item>(items: Item[], columns: Columns<Item>, options: ListOptions, whenEmpty: string): void {
  if (options.json) printJson(items);
  else if (items.length === 0) tell(whenEmpty);
  else printTable([Object.keys(columns), ...items.map((item) => Object.values(columns).map((cell) => cell(item)))]);
}

function printTable(values: (string | number | undefined)[][]): void {
  const rows = values.map((row) => row.map((value) => plain(String(value ?? "-")).replace(/\s+/g, " ")));
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((cell, i) => Math.max(cell.length, widest[i] ?? 0)),
    [],
  );
  for (const row of rows) {
    console.log(
      row
        .map((cell, i) => cell.padEnd(widths[i] ?? 0))
        .join("  ")
        .trimEnd(),
    );
  }
}
