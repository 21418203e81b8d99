#!/usr/bin/env python3
"""Lays out a digest as a PDF. Usage: build_pdf.py DIGEST.json DIGEST.pdf"""

import json
import sys
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

import pymupdf_fonts
from fpdf import FPDF

INK, GREY, BLUE = (25, 25, 25), (110, 110, 110), (20, 75, 140)
FONTS = {"": "figo", "B": "figbo"}
# Fonts placed here are used for the characters that FiraGO lacks, such as Chinese ones.
EXTRA_FONTS = Path(__file__).resolve().parent.parent / "fonts"
SHAPE = {
    "title": str,
    "date": str,
    "themes": [{"name": str, "stories": [{"headline": str, "summary": str, "sources": [str]}]}],
}


def check(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            raise ValueError(f"{where} must be an object with {', '.join(shape)}")
        for key, inner in shape.items():
            check(value.get(key), inner, f"{where}.{key}")
    elif isinstance(shape, list):
        if not isinstance(value, list) or not value:
            raise ValueError(f"{where} must be a list with at least one item")
        for index, item in enumerate(value):
            check(item, shape[0], f"{where}[{index}]")
    elif not isinstance(value, str) or not value.strip():
        raise ValueError(f"{where} must be text")
    elif ".sources[" in where and not value.startswith(("https://", "http://")):
        raise ValueError(f"{where} must be an http or https URL")


class Digest(FPDF):
    def __init__(self, scratch: Path) -> None:
        super().__init__(format="A4")
        for style, name in FONTS.items():
            (scratch / f"{name}.ttf").write_bytes(pymupdf_fonts.myfont(name))
            self.add_font("text", style, scratch / f"{name}.ttf")
        extras = sorted(EXTRA_FONTS.glob("*.[ot]tf"))
        for index, path in enumerate(extras):
            self.add_font(f"extra{index}", "", path)
        self.set_fallback_fonts([f"extra{index}" for index in range(len(extras))], exact_match=False)
        self.drawable = {chr(code) for font in self.fonts.values() for code in font.cmap}
        self.missing: set[str] = set()
        self.set_text_shaping(True)
        self.set_margins(22, 20)
        self.set_auto_page_break(True, 22)
        # Or "{nb}" in a story would become the number of pages.
        self.alias_nb_pages(None)

    def footer(self) -> None:
        self.set_y(-15)
        self.set_font("text", "", 8)
        self.set_text_color(GREY)
        self.cell(0, 5, str(self.page_no()), align="C")

    def keep_together(self, height: float) -> None:
        if self.will_page_break(height):
            self.add_page()

    def paragraph(self, text: str, size: float, style: str = "", colour: tuple = INK, link: str = "") -> None:
        text = unicodedata.normalize("NFC", " ".join(text.split()))
        # Format characters, such as joiners, steer the layout and need no glyph.
        lacking = {letter for letter in set(text) - self.drawable if unicodedata.category(letter) != "Cf"}
        self.missing |= lacking
        text = text.translate({ord(letter): "?" for letter in lacking})
        self.set_font("text", style, size)
        self.set_text_color(colour)
        self.multi_cell(0, size * 0.5, text, align="L", link=link, new_x="LMARGIN", new_y="NEXT")

    def lay_out(self, digest: dict[str, Any]) -> None:
        self.set_title(digest["title"])
        self.add_page()
        self.paragraph(digest["title"], 24, "B")
        self.paragraph(digest["date"], 11, colour=GREY)
        for theme in digest["themes"]:
            self.ln(5)
            self.keep_together(40)
            self.paragraph(theme["name"], 15, "B", BLUE)
            self.set_draw_color(BLUE)
            self.line(self.l_margin, self.y, self.w - self.r_margin, self.y)
            for story in theme["stories"]:
                self.ln(3)
                self.keep_together(22)
                self.paragraph(story["headline"], 11.5, "B")
                self.paragraph(story["summary"], 10.5)
                for source in story["sources"]:
                    self.paragraph(source, 8.5, colour=BLUE, link=source)


def main(source: Path, target: Path) -> None:
    try:
        digest = json.loads(source.read_bytes())
        check(digest, SHAPE, "digest")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot use {source}: {error}")
    with tempfile.TemporaryDirectory() as scratch:
        pdf = Digest(Path(scratch))
        pdf.lay_out(digest)
        pdf.output(str(target))
    stories = sum(len(theme["stories"]) for theme in digest["themes"])
    print(f"Wrote {target}. Themes: {len(digest['themes'])}, stories: {stories}, pages: {pdf.pages_count}.")
    if pdf.missing:
        print(f"No font has these characters, so each is shown as '?': {''.join(sorted(pdf.missing))!r}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
