"""Printing for people. Everything goes out as plain text, so users' brackets and control codes stay inert."""

import sys
import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from tts_datacheck import words

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}
_WIDEST = 120


class Screen:
    def __init__(self, stderr: bool = False) -> None:
        self.console = Console(file=sys.stderr if stderr else sys.stdout, highlight=False, soft_wrap=True)
        self.width = min(self.console.width, _WIDEST) if self.console.is_terminal else _WIDEST

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """One unbroken line, as a command needs. A pair is text with its style."""
        styled = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
        self.console.print(Text.assemble(*((words.printable(text), style) for text, style in styled)))

    def paragraph(self, text: str, first: str = "", style: str = "") -> None:
        """Wrapped, and indented under `first`."""
        wrapper = textwrap.TextWrapper(
            self.width - 1, first, " " * len(first), break_long_words=False, break_on_hyphens=False
        )
        for line in wrapper.wrap(words.printable(text)):
            self.line((line, style))

    def steps(self, text: str, first: str) -> None:
        """A paragraph whose indented lines are code, and stay whole."""
        for index, part in enumerate(text.split("\n")):
            lead = first if index == 0 else " " * len(first)
            self.line(lead, (part, "cyan")) if part.startswith(" ") else self.paragraph(part, lead)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
        """The first column is set left, and the others right."""
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        for row, style in zip((header, *rows), ("dim", *(styles or [""] * len(rows))), strict=True):
            cells = (
                cell.rjust(width) if index else cell.ljust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            self.line(("  " + "   ".join(cells).rstrip(), style))
