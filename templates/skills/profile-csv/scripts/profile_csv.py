#!/usr/bin/env python3
"""Profiles every CSV file under a folder. Usage: profile_csv.py FOLDER REPORT"""

import csv
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
MOST_DISTINCT = 10_000


def code(text: str) -> str:
    """Data as a Markdown code span, so that it stays text in a table."""
    return "`" + " ".join(text.split())[:60].replace("`", "'").replace("|", "\\|") + "`"


@dataclass
class Problem:
    count: int = 0
    first_line: int = 0

    def add(self, line: int) -> None:
        self.count += 1
        self.first_line = self.first_line or line

    def describe(self, what: str) -> list[str]:
        return [f"- {what}: {self.count}, first on line {self.first_line}"] if self.count else []


@dataclass
class Column:
    name: str
    values: Counter[str] = field(default_factory=Counter)
    blanks: Problem = field(default_factory=Problem)
    texts: Problem = field(default_factory=Problem)
    numbers: int = 0
    low: float = float("inf")
    high: float = float("-inf")

    def add(self, value: str, line: int) -> None:
        if not value:
            self.blanks.add(line)
            return
        if len(self.values) < MOST_DISTINCT or value in self.values:
            self.values[value] += 1
        if NUMBER.fullmatch(value):
            self.numbers += 1
            self.low, self.high = min(self.low, float(value)), max(self.high, float(value))
        else:
            self.texts.add(line)

    def table_row(self) -> str:
        distinct = f"{len(self.values)}{'+' if len(self.values) == MOST_DISTINCT else ''}"
        if self.numbers > self.texts.count:
            kind, summary = "number", f"{self.low:.15g} to {self.high:.15g}"
        else:
            kind, summary = "text", ", ".join(f"{code(value)} ({n})" for value, n in self.values.most_common(3))
        return f"| {code(self.name)} | {kind} | {self.blanks.count} | {distinct} | {summary} |"

    def problems(self) -> list[str]:
        found = self.blanks.describe(f"Blanks in {code(self.name)}")
        if self.numbers > self.texts.count:
            found += self.texts.describe(f"Values in {code(self.name)} that are not plain numbers")
        spellings: dict[str, str] = {}
        for value in self.values:
            if (other := spellings.setdefault(value.casefold(), value)) != value:
                return [*found, f"- Mixed letter case in {code(self.name)}, such as {code(other)} and {code(value)}"]
        return found


def profile(path: Path) -> list[str]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        header = next((line for line in file if line.strip()), "")
        file.seek(0)
        reader = csv.reader(file, delimiter=max(",;\t|", key=header.count))
        rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
        columns = [Column(name) for name in next(rows, [])]
        count, seen, repeated, ragged = 0, set(), Problem(), Problem()
        for count, row in enumerate(rows, 1):
            if (fingerprint := hash(tuple(row))) in seen:
                repeated.add(reader.line_num)
            seen.add(fingerprint)
            if len(row) != len(columns):
                ragged.add(reader.line_num)
                continue
            for column, value in zip(columns, row):
                column.add(value, reader.line_num)

    problems = ragged.describe("Rows that do not fit the header and are left out of the table")
    problems += repeated.describe("Duplicate rows")
    problems += [problem for column in columns for problem in column.problems()]
    return [
        f"Rows: {count}. Columns: {len(columns)}.\n",
        "| Column | Kind | Blank | Distinct | Range or commonest |\n|---|---|---|---|---|",
        *(column.table_row() for column in columns),
        "\n### Needs attention\n",
        *(problems or ["Nothing found."]),
    ]


def main(folder: Path, report: Path) -> None:
    paths = sorted(path for path in folder.rglob("*.[cC][sS][vV]") if path.is_file())
    if not paths:
        sys.exit(f"There is no CSV file under {folder}.")
    lines = ["# Data profile"]
    for path in paths:
        lines.append(f"\n## {code(str(path.relative_to(folder)))}\n")
        try:
            lines += profile(path)
        except (UnicodeDecodeError, csv.Error) as error:
            lines.append(f"Not read ({error}). Save it as CSV in UTF-8.")
    text = "\n".join(lines) + "\n"
    report.write_text(text, encoding="utf-8")
    print(text, end="")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
