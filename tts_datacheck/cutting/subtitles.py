"""The spoken lines of SRT and WebVTT subtitles. Their times are not used, so they may be off."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise

_TIMES = re.compile(r"\s*(\d+:)?\d+:\d+([.,:]\d+)?\s*-+>")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_NOT_SPOKEN = re.compile(r"\[[^\[\]]*\]|[♪♫]|^\s*(-\s+|(>>\s*)+)")  # [Music], and the marks of a change of speaker
_TIMED_WORD = re.compile(r"<\d+:\d+")
_FEWEST_REPEATS = 2  # one can be a line that is really said twice


def has_cues(lines: list[str]) -> bool:
    return any(map(_TIMES.match, lines))


def read_spoken_lines(lines: list[str]) -> list[str]:
    """Automatic captions roll: a cue begins with what the one before it ended with. Each word is taken once."""
    cues = [text for cue in _read_cues(lines) if (text := "\n".join(filter(None, map(_strip_unspoken, cue))))]
    repeated = [_count_repeated(before, cue) for before, cue in pairwise(["", *cues])]
    repeats = sum(map(bool, repeated))
    if any(map(_TIMED_WORD.search, lines)) or repeats >= max(_FEWEST_REPEATS, len(cues) / 2):
        cues = [cue[length:] for cue, length in zip(cues, repeated, strict=True)]
    return [line.strip() for cue in cues for line in cue.split("\n") if line.strip()]


def _strip_unspoken(line: str) -> str:
    return " ".join(_NOT_SPOKEN.sub("", html.unescape(_MARKUP.sub("", line))).split())


def _count_repeated(before: str, cue: str) -> int:
    """How many characters at its start are the last lines of the cue before. A line may have grown since."""
    lines = before.split("\n")
    endings = ("\n".join(lines[first:]) for first in range(len(lines)))
    return next((len(ending) for ending in endings if re.match(rf"{re.escape(ending)}(?![a-z])", cue)), 0)


def _read_cues(lines: list[str]) -> Iterator[list[str]]:
    """The lines after each pair of times, without the next cue's number or name."""
    cue: list[str] = []
    inside = False
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if _TIMES.match(line):
            yield cue
            cue, inside = [], True
        elif not before.strip() and line.startswith(("NOTE", "STYLE", "REGION")):
            inside = False
        elif inside and not (_TIMES.match(after) and (line.strip().isdigit() or not before.strip())):
            cue.append(line)
    yield cue
