"""Finds the user's home folder in the texts of a report that is to be shared."""

import re
from functools import reduce
from pathlib import PurePath

_SLASH = r"(?:/|\\\\?)"  # JSON doubles a backslash
_CUT = r"\.\.\."
_AT_THE_END = rf'(?={_CUT}|$|\\?"|[”」&])'


def home_in_any_spelling(home: PurePath) -> re.Pattern[str] | None:
    """With either slash, in any letter case, and where a long text was cut in the middle of it."""
    if not home.parts[1:]:
        return None
    signs = [_SLASH if sign in "/\\" else re.escape(sign) for sign in str(home)]
    parent, name = "".join(signs[: -len(home.name)]), signs[-len(home.name) :]
    any_start = reduce(lambda rest, sign: f"{sign}(?:{rest})?", reversed(name))
    any_end = reduce(lambda start, sign: f"(?:{start})?{sign}", signs)
    ways = ("".join(signs), f"{parent}{any_start}{_AT_THE_END}", f"{_CUT}{any_end}(?={_SLASH})")
    return re.compile("|".join(ways), re.IGNORECASE)
