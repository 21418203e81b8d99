"""Prints the inflated words and long sentences of a text file."""

import re
import sys
from pathlib import Path

PLAINER = {
    "utilize": "use",
    "leverage": "use",
    "in order to": "to",
    "prior to": "before",
    "functionality": "feature",
    "is able to": "can",
}
MAX_WORDS = 30


def findings(text):
    for paragraph in re.finditer(r"\S.*(?:\n(?![-*#]|\s*$).*)*", text):
        start = paragraph.start()
        for sentence in re.finditer(r"\S.*?(?:[.!?](?=\s)|\Z)", paragraph[0], re.S):
            words = len(sentence[0].split())
            if words > MAX_WORDS:
                yield start + sentence.start(), f"a sentence of {words} words: split it"
    for phrase, plain in PLAINER.items():
        for match in re.finditer(r"\b" + phrase.replace(" ", r"\s+"), text, re.I):
            yield match.start(), f'"{phrase}": write "{plain}"'


def main(path):
    text = Path(path).read_text(encoding="utf-8-sig")
    found = sorted(findings(text))
    for offset, message in found:
        line = text.count("\n", 0, offset) + 1
        print(f"{path}:{line}: {message}")
    if not found:
        print("Nothing to change.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: check.py FILE")
    main(sys.argv[1])
