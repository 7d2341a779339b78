"""Reads what was meant to be said, from plain text or subtitles. Their times are not used, so they may be off."""

import html
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.core import limits, storage
from tts_datacheck.core.decoding import BOM, Decoded, decode, unify_line_ends

SUFFIXES = (".txt", ".srt", ".vtt")  # the first that exists is the script
_TIMES = re.compile(r"\s*(\d+:)?\d+:\d+([.,:]\d+)?\s*-+>")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_NOT_SPOKEN = re.compile(r"\[[^\[\]]*\]|[♪♫]|^\s*(-\s+|(>>\s*)+)")  # [Music], and the marks of a change of speaker
_TIMED_WORD = re.compile(r"<\d+:\d+")


def decoded_script(path: Path, encoding: str | None) -> Decoded:
    return decode(storage.read_bytes(path, "script", limits.CONFIG_BYTES), path, encoding)


def read_script(path: Path, encoding: str | None) -> str:
    text = unify_line_ends(decoded_script(path, encoding).text).replace(BOM, "")
    lines = unicodedata.normalize("NFC", text).split("\n")
    return "\n".join(_spoken(lines) if any(map(_TIMES.match, lines)) else lines)


def _spoken(lines: list[str]) -> Iterator[str]:
    rolls = any(map(_TIMED_WORD.search, lines))  # automatic captions show each line again above the next
    last = None
    for line in _of_cues(lines):
        text = _NOT_SPOKEN.sub("", html.unescape(_MARKUP.sub("", line))).strip()
        if text and not (rolls and text == last):
            yield (last := text)


def _of_cues(lines: list[str]) -> Iterator[str]:
    """The lines after each pair of times, without the next cue's number or name."""
    inside = False
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if _TIMES.match(line):
            inside = True
        elif not before.strip() and line.startswith(("NOTE", "STYLE", "REGION")):
            inside = False
        elif inside and not (_TIMES.match(after) and (line.strip().isdigit() or not before.strip())):
            yield line
