"""How numbers, paths, commands and users' text are written for people."""

import math
import os
import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from tts_datacheck.core.messages import Joined, Message, Plural
from tts_datacheck.core.workspace import working_folder

# Control codes, line and direction overrides, the byte order mark, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
_NOTES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_PLAIN_ON_WINDOWS = re.compile(r"[\w./\\:=+-]+")


def count(number: int, noun: str) -> Message:
    """Such as "3 rows". A catalogue has an entry for each noun."""
    return Plural(f"{{count:,}} {noun}", f"{{count:,}} {noun}s", number)


def duration(seconds: float, beside: float = 0) -> str:
    """In the unit of a longer time that it stands `beside`."""
    seconds = round(seconds, 2)  # as results store them, so that a sum reads the same wherever it is shown
    unit = unit_of(max(seconds, beside))
    if unit == 1:
        return Message("{seconds:.1f} s", seconds=seconds)
    if unit == 60:
        return Message("{minutes:.1f} min", minutes=seconds / unit)
    return Message("{hours:,.1f} h", hours=seconds / unit)


def unit_of(seconds: float) -> int:
    """In seconds."""
    return 1 if seconds < 90 else 60 if seconds < 5400 else 3600


def pitch(hertz: float) -> str:
    """With the nearest note, which singers know better."""
    octave, step = divmod(round(12 * math.log2(hertz / 440)) + 57, 12)
    return Message("{hertz:.0f} Hz ({note})", hertz=hertz, note=f"{_NOTES[step]}{octave}")


def size(byte_count: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= factor:
            return f"{byte_count / factor:,.1f} {unit}"
    return Message("{count:.0f} bytes", count=byte_count)


def some(items: Iterable[object], most: int = 5) -> Message:
    """The first few items, and how many more there are."""
    listed = list(items)
    first = Joined(", ", listed[:most])
    return Message("{first} and {count:,} more", first=first, count=len(listed) - most) if listed[most:] else first


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey or hide."""
    return _UNPRINTABLE.sub(lambda match: f"<U+{ord(match.group()):04X}>", text)


def symbol_name(symbol: str) -> str:
    """A symbol as users can find it: a single character comes with its code point."""
    if len(symbol) != 1:
        return f'"{symbol}"'
    visible = unicodedata.category(symbol)[0] not in "CZM"
    label = f'"{symbol}"' if visible else unicodedata.name(symbol, "control code").lower()
    return f"{label} (U+{ord(symbol):04X})"


def shown(path: str | Path) -> str:
    """A path that opens from the current folder, relative where it lies inside it."""
    return relative(working_folder() / path, working_folder())


def relative(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def command(arguments: Sequence[object], windows: bool = os.name == "nt") -> str:
    """A command line to paste into the user's shell."""
    quote = _quote_for_windows if windows else shlex.quote
    return " ".join(quote(str(argument)) for argument in arguments)


def _quote_for_windows(argument: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(argument):
        return argument
    # Double quotes suit both cmd and PowerShell, but they expand these; PowerShell's single quotes never do.
    if re.search('[$`%"“”„]', argument):
        return "'" + re.sub("(['‘’‚‛])", r"\1\1", argument) + "'"
    return '"' + re.sub(r"(\\+)$", r"\1\1", argument) + '"'


def with_out(text: str, flags: str) -> str:
    """Advice knows no --out, without which its `fix` or `undo` would work on another set."""
    bare = r"(?:(?<=`)|(?<=<code>))datacheck (?:fix|undo)(?:(?!--out)[^`<])*(?=`|</code>)"
    return re.sub(bare, lambda found: f"{found[0]} {flags}", text) if flags else text
