"""Printing for people. Everything goes out as plain text, so control codes in users' text stay inert."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from gettext import NullTranslations

import click

from tts_datacheck.core import words
from tts_datacheck.core.messages import as_sentence, translate

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}
VERDICT_COLOURS = {"crash": "red", "damaged": "yellow", "ok": "green"}
VERDICT_STYLES = {"crash": "bold red", "damaged": "bold yellow", "ok": "bold green"}
_NARROWEST, _WIDEST = 40, 120


def _style(text: str, style: str) -> str:
    """`style` has up to one colour, and "bold" or "dim"."""
    names = style.split()
    colour = next((name for name in names if name not in ("bold", "dim")), None)
    return click.style(text, colour, bold="bold" in names or None, dim="dim" in names or None) if names else text


def warn(*lines: str) -> None:
    click.echo("datacheck: " + "\n  ".join(map(words.printable, lines)), err=True)


class Screen:
    def __init__(self, catalogue: NullTranslations | None = None) -> None:
        self.catalogue = catalogue or NullTranslations()
        terminal = sys.stdout is not None and sys.stdout.isatty()
        self.colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        if self.colour and sys.platform == "win32":
            import colorama

            colorama.just_fix_windows_console()  # the classic console shows colour codes raw until it is asked
        self.width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST) if terminal else _WIDEST

    def word(self, text: str, most: int = sys.maxsize) -> str:
        """In the user's language. Only then can it be cut short."""
        return words.shortened(translate(text, self.catalogue) if text else "", most)

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """One unbroken line, as a command needs. A pair is text with its style."""
        styled = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
        self._write(*((self.word(text), style) for text, style in styled))

    def paragraph(self, text: str, first: str = "", style: str = "", most: int = sys.maxsize) -> None:
        """Wrapped, and indented under `first`."""
        self._wrap(self.word(text, most), self.word(first), style)

    def heading(self, text: str) -> None:
        self.line()
        self.line((text, "bold"))

    def remarks(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.paragraph(text, style="dim")

    def not_checked(self, subjects: Iterable[str]) -> None:
        for subject in subjects:
            self.paragraph(as_sentence(subject), "Not checked: ", "dim")

    def advice(self, text: str, most: int = sys.maxsize) -> None:
        self.paragraph(text, "  > ", "cyan", most)

    def command(self, command: str, label: str = "Next: ") -> None:
        self.line((label, "bold"), (command, "bold cyan"))

    def steps(self, text: str, first: str, most: int) -> None:
        """A paragraph whose indented lines are code, and stay whole."""
        for index, part in enumerate(self.word(text, most).split("\n")):
            lead = first if index == 0 else " " * len(first)
            if part.startswith(" "):
                self._write((lead, ""), (part, "cyan"))
            else:
                self._wrap(part, lead, "")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
        """After a blank line. The first column is set left, and the others right."""
        self.line()
        header, *rows = (list(map(self.word, row)) for row in (header, *rows))
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        for row, style in zip((header, *rows), ("dim", *(styles or [""] * len(rows))), strict=True):
            cells = (
                cell.rjust(width) if index else cell.ljust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            self._write(("  " + "   ".join(cells).rstrip(), style))

    def _wrap(self, text: str, first: str, style: str) -> None:
        wrapper = textwrap.TextWrapper(
            self.width - 1, first, " " * len(first), break_long_words=False, break_on_hyphens=False
        )
        for line in wrapper.wrap(words.printable(text)):
            self._write((line, style))

    def _write(self, *pieces: tuple[str, str]) -> None:
        click.echo("".join(_style(words.printable(text), style if self.colour else "") for text, style in pieces))
