"""Printing for people. Everything goes out as plain text, so control codes in users' text stay inert."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence

import click

from tts_datacheck.core import translation, words
from tts_datacheck.core.messages import Message, as_sentence
from tts_datacheck.core.translation import localised
from tts_datacheck.report import columns

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}
TONE_STYLES = {
    "crash": "bold red",
    "damaged": "bold yellow",
    "warning": "bold yellow",
    "note": "bold",
    "ok": "bold green",
}
_NARROWEST, _WIDEST = 40, 120
_IN_EVERY_CODE_PAGE = str.maketrans("⟦⟧", "【】")  # of Chinese and Japanese


def _style(text: str, style: str) -> str:
    """`style` has up to one colour, and "bold" or "dim"."""
    names = style.split()
    colour = next((name for name in names if name not in ("bold", "dim")), None)
    return click.style(text, colour, bold="bold" in names or None, dim="dim" in names or None) if names else text


def warn(*lines: str) -> None:
    click.echo("datacheck: " + "\n  ".join(words.printable(localised(line)) for line in lines), err=True)


def verbatim(text: str) -> Message:
    """A path or another text of the user's, which is not to be looked up in the catalogue."""
    return Message("{text}", text=text)


class Screen:
    def __init__(self, is_verbose: bool = False) -> None:
        self.is_verbose, self.out_flags = is_verbose, ""
        terminal = sys.stdout is not None and sys.stdout.isatty()
        self.colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        if self.colour and sys.platform == "win32":
            import colorama

            colorama.just_fix_windows_console()  # the classic console shows colour codes raw until it is asked
        self.width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST) if terminal else _WIDEST

    def word(self, text: str, most: int = sys.maxsize) -> str:
        """In the user's language. Only then can it be cut short, after a whole word."""
        own = words.with_out(localised(text), self.out_flags)
        return own if len(own) <= most else re.sub(r"[ ,;:]+[!-~]{,30}(?=\.\.\.$)", "", words.shortened(own, most))

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """One unbroken line, as a command needs. A pair is text with its style."""
        styled = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
        self._write(*((self.word(text), style) for text, style in styled))

    def paragraph(self, text: str, first: str = "", style: str = "", most: int = sys.maxsize) -> None:
        """Wrapped, and indented under `first`."""
        self._wrap(self.word(text, most), self.word(first), style)

    def labelled(self, label: tuple[str, str], text: str, style: str = "") -> None:
        """A paragraph after a styled label, indented a little."""
        first = self.word(label[0])
        opening, *rest = [*columns.wrap(words.printable(self.word(text)), self.width - 1, first, "  ")] or [first]
        self._write((first, label[1]), (opening.removeprefix(first), style))
        for line in rest:
            self._write((line, style))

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
        self.line((label, "bold"), (verbatim(command), "bold cyan"))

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
        widths = [max(map(columns.width, column)) for column in zip(header, *rows, strict=True)]
        for row, style in zip((header, *rows), ("dim", *(styles or [""] * len(rows))), strict=True):
            cells = (
                columns.padding(cell, width) + cell if index else cell + columns.padding(cell, width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            self._write(("  " + "   ".join(cells).rstrip(), style))

    def _wrap(self, text: str, first: str, style: str) -> None:
        for line in columns.wrap(words.printable(text), self.width - 1, first):
            self._write((line, style))

    def _write(self, *pieces: tuple[str, str]) -> None:
        line = "".join(_style(words.printable(text), style if self.colour else "") for text, style in pieces)
        click.echo(line if translation.language() == translation.ENGLISH else line.translate(_IN_EVERY_CODE_PAGE))
