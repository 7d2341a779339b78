"""Text by the columns that it takes in a terminal, where a Chinese or Japanese character takes two."""

import re
import unicodedata
from collections.abc import Iterator

from tts_datacheck.core.messages import WIDE

_OPENING, _CLOSING = "（「『【“", "、。，；：！？）」』】”ー"
# A line may break at a space, and between wide characters unless that would strand a bracket or a stop.
_PATH = rf"[^ {WIDE}]*[/\\][^ {_OPENING}{_CLOSING[:-1]}]*"
_UNBROKEN = re.compile(rf" *[{_OPENING}]*(?:{_PATH}|[{WIDE}]|[^ {WIDE}]+)[{_CLOSING}]*")


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(item) in "WF") for item in text if not unicodedata.combining(item))


def padding(text: str, columns: int) -> str:
    return " " * (columns - width(text))


def wrap(text: str, columns: int, first: str = "", rest: str | None = None) -> Iterator[str]:
    """The first line starts with `first`, and the others with `rest` or under its end. A long path stays whole."""
    line, lead = "", first
    for part in _UNBROKEN.findall(text):
        if line and width(lead + line + part) > columns:
            yield lead + line
            line, lead = "", " " * width(first) if rest is None else rest
        line += part if line else part.lstrip(" ")
    if line:
        yield lead + line
