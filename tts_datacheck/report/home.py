"""Finds the user's home folder in the texts of a report that is to be shared."""

import json
import re
from pathlib import PurePath

_SLASH = r"(?:/|\\{1,2})"  # JSON doubles a backslash
_CUT = r"\.\.\."
_AT_THE_END = rf'(?={_CUT}|$|\\?"|[”」]|&#34;)'
_BEFORE_A_SLASH = r'(?=/|\\[^"])'
_TELLING_LETTERS = 3  # fewer of a long name tell nothing, and may be a part of any text


def home_in_any_spelling(home: PurePath, shown: str = "") -> re.Pattern[str] | None:
    """With either slash, in any letter case, and where a long text was cut in the middle of it.

    `shown` is its path from the current folder, where that lies above it.
    """
    if not home.parts[1:]:
        return None
    signs = list(map(_spellings, str(home)))
    fewest = _TELLING_LETTERS if len(home.name) > _TELLING_LETTERS and home.name.isascii() else 1
    starts = ("".join(signs[:end]) for end in range(len(signs), len(signs) - len(home.name) + fewest - 1, -1))
    ends = ("".join(signs[start:]) for start in range(len(signs) - fewest + 1))
    cut_short, cut_into = (
        f"(?<![a-z])(?:{'|'.join(starts)}){_AT_THE_END}",
        f"{_CUT}(?:{'|'.join(ends)}){_BEFORE_A_SLASH}",
    )
    relative = [_as_relative("".join(map(_spellings, shown)))] if shown else []
    return re.compile("|".join(("".join(signs), cut_short, cut_into, *relative)), re.IGNORECASE)


def _as_relative(home: str) -> str:
    """At the start of a path, or as the whole value of an option. Elsewhere it may be a word of a transcript."""
    starting = rf"(?:(?<![\w/\\.-])|(?<=\./)|(?<=\.\\)|(?<=\.\\\\)){home}{_BEFORE_A_SLASH}"
    return rf"{starting}|(?:(?<=--out\s)|(?<=--root\s)){home}(?![\w.-])|^{home}$"


def _spellings(sign: str) -> str:
    """JSON may have a letter by its number."""
    if sign in "/\\":
        return _SLASH
    escaped = json.dumps(sign).strip('"').replace("\\", r"\\{1,2}")
    return re.escape(sign) if sign.isascii() else f"(?:{sign}|{escaped})"
