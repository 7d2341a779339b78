"""Finds the user's home folder in the texts of a report that is to be shared."""

import re
from pathlib import PurePath

_SLASH = r"(?:/|\\{1,2})"  # JSON doubles a backslash
_CUT = r"\.\.\."
_AT_THE_END = rf'(?={_CUT}|$|\\?"|[”」]|&#34;)'
_BEFORE_A_SLASH = r'(?=/|\\[^"])'
_TELLING_LETTERS = 3  # fewer of a long name tell nothing, and may be a part of any text


def home_in_any_spelling(home: PurePath) -> re.Pattern[str] | None:
    """With either slash, in any letter case, and where a long text was cut in the middle of it."""
    if not home.parts[1:]:
        return None
    signs, fewest = list(map(_spellings, str(home))), _TELLING_LETTERS if len(home.name) > _TELLING_LETTERS else 1
    starts = ("".join(signs[:end]) for end in range(len(signs), len(signs) - len(home.name) + fewest - 1, -1))
    ends = ("".join(signs[start:]) for start in range(len(signs) - fewest + 1))
    cut_short, cut_into = (
        f"(?<![a-z])(?:{'|'.join(starts)}){_AT_THE_END}",
        f"{_CUT}(?:{'|'.join(ends)}){_BEFORE_A_SLASH}",
    )
    return re.compile("|".join(("".join(signs), cut_short, cut_into)), re.IGNORECASE)


def _spellings(sign: str) -> str:
    """JSON may have a letter by its number."""
    if sign in "/\\":
        return _SLASH
    return re.escape(sign) if sign.isascii() else rf"(?:{sign}|\\{{1,2}}u{ord(sign):04x})"
