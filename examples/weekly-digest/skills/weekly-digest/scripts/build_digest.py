#!/usr/bin/env python3
"""Writes a digest of a folder of notes. Usage: build_digest.py NOTES DIGEST"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

# The words that put an item in a section, as a heading above it or a label before it ("Decided: ...").
LABELS = {
    "Highlights": r"highlights?|shipped|wins?|results?",
    "Decisions": r"decisions?|decided|agreed",
    "Follow-ups": r"follow[- ]?ups?|action items?|actions?|next steps?|to[- ]?dos?",
}
HEADING = re.compile(r"(#+)\s+(.*)")
BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+")
LABELLED = re.compile(r"[*_]*([\w -]+?)[*_]*:[*_]*\s*(.*)")
CHECKBOX = re.compile(r"\[([ xX])\]\s*(.*)")
URL = r"https?://(?:[^\s<>()]|\([^\s<>()]*\))+"
LINK = re.compile(rf"\[([^\[\]]+)\]\(({URL})\)|({URL})")


def section_for(label: str) -> Optional[str]:
    return next((name for name, words in LABELS.items() if re.fullmatch(words, label.strip(" *_:"), re.I)), None)


def passages(text: str) -> Iterator[str]:
    """Each heading, list item or paragraph, with its wrapped lines joined."""
    lines: list[str] = []
    for line in [*text.splitlines(), ""]:
        label = LABELLED.fullmatch(line.strip())
        starts_anew = not line.strip() or HEADING.match(line) or BULLET.match(line) or (label and section_for(label[1]))
        if lines and (starts_anew or HEADING.match(lines[0])):
            yield " ".join(lines)
            lines = []
        if line.strip():
            lines.append(line.strip())


def items(text: str) -> Iterator[tuple[Optional[str], str]]:
    """Each item of a note, with its section if it has one. Ticked tasks are dropped."""
    current, current_level = None, 0
    for passage in passages(text):
        if heading := HEADING.match(passage):
            if (section := section_for(heading[2])) or len(heading[1]) <= current_level:
                current, current_level = section, len(heading[1])
            continue
        bullet = BULLET.match(passage)
        item = passage[bullet.end() :] if bullet else passage
        if box := CHECKBOX.fullmatch(item):
            if box[1] == " ":
                yield "Follow-ups", box[2]
        elif (label := LABELLED.fullmatch(item)) and (section := section_for(label[1])):
            if label[2]:
                yield section, label[2]
            else:
                current, current_level = section, 6
        else:
            yield (current if bullet else None), item


def main(folder: Path, digest: Path) -> None:
    notes = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".md", ".txt") and path.is_file())
    if not notes:
        sys.exit(f"There are no .md or .txt notes in {folder}.")
    sections: dict[str, list[str]] = {name: [] for name in LABELS}
    links: dict[str, str] = {}
    left_out: list[str] = []
    for note in notes:
        source = note.relative_to(folder)
        try:
            text = note.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            sys.exit(f"{note} is not UTF-8 text. Save it as UTF-8.")
        for section, item in items(text):
            (sections[section] if section else left_out).append(f"- {item} ({source})")
        for title, target, bare in LINK.findall(text):
            url = target or bare.rstrip(".,;:!?")
            links.setdefault(url, f"- [{title}]({url}) ({source})" if title else f"- <{url}> ({source})")
    sections["Links"] = list(links.values())

    # The period comes from the notes' names, so the same notes give the same digest on any day.
    dates = sorted({date for note in notes for date in re.findall(r"\d{4}-\d\d-\d\d", note.name)})
    period = f", {dates[0]} to {dates[-1]}" if len(dates) > 1 else ""
    parts = ["# Weekly digest", f"From {len(notes)} note{'' if len(notes) == 1 else 's'}{period}."]
    for name, lines in sections.items():
        parts += [f"## {name}", "\n".join(lines) or "None this week."]
    text = "\n\n".join(parts) + "\n"
    digest.write_text(text, encoding="utf-8")
    print(f"Wrote {digest}:\n\n{text}\nLeft out of the digest:", *(left_out or ["Nothing."]), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
