"""Tables with their notes, for the terminal and as Markdown, CSV, LaTeX and HTML."""

import html
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

STYLE = (
    "body{font:15px system-ui;margin:2em}table{border-collapse:collapse;margin:1.5em 0}"
    "th,td{padding:.3em .8em;border-bottom:1px solid #ccc;text-align:left}"
)
LATEX_SYMBOLS = {"±": r"$\pm$", "[": "{[}", "]": "{]}"}


@dataclass(frozen=True)
class Document:
    title: str
    sheets: list[pd.DataFrame]  # of text, to read
    notes: list[str]
    numbers: pd.DataFrame  # to compute with

    def write(self, stem: Path) -> None:
        renderings = {
            ".md": self._markdown(),
            ".tex": self._latex(),
            ".html": self._html(),
            ".csv": self.numbers.to_csv(index=False, float_format="%.4f", lineterminator="\n"),
        }
        for suffix, text in renderings.items():
            stem.with_suffix(suffix).write_text(text, "utf-8")

    def _markdown(self) -> str:
        sheets = [sheet.to_markdown(index=False, disable_numparse=True) for sheet in self.sheets]
        notes = "\n".join(f"- {html.escape(note, quote=False)}" for note in self.notes)
        return "\n\n".join([f"# {self.title}", *sheets, notes]) + "\n"

    def _latex(self) -> str:
        """A fragment to input; it needs the booktabs package."""
        notes = pd.DataFrame({self.title: self.notes})
        parts = [sheet.to_latex(index=False, escape=True) for sheet in self.sheets]
        parts = [part.translate(str.maketrans(LATEX_SYMBOLS)) for part in parts]
        return "\n".join(
            [*parts, notes.to_latex(index=False, escape=True, column_format=r"p{\linewidth}")]
        )

    def _html(self) -> str:
        title = html.escape(self.title)
        sheets = "\n".join(sheet.to_html(index=False, border=0) for sheet in self.sheets)
        notes = "".join(f"<li>{html.escape(note)}</li>\n" for note in self.notes)
        return (
            f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>\n'
            f"<style>{STYLE}</style>\n<h1>{title}</h1>\n{sheets}\n<ul>\n{notes}</ul></html>\n"
        )
