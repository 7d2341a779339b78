"""Comparing two texts by how they sound, whatever their case, punctuation, spacing or script."""

import re
import unicodedata
from dataclasses import dataclass

from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Thai, Lao, kana and Han
_PIECE = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}\\-–—]+")
_NOT_A_LETTER = re.compile("[^a-z0-9]")


@dataclass(frozen=True, kw_only=True)
class Token:
    """A word, or a character of a script that has no spaces, with its place in the text."""

    letters: str
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A stretch in which two texts part. Either side may be empty."""

    given: tuple[Token, ...]
    heard: tuple[Token, ...]
    place: int  # in the heard text, where its side starts or would
    at_start: bool
    at_end: bool


def letters(text: str) -> str:
    """In lower-case Latin letters, so that homophones and traditional forms in Chinese are equal."""
    spoken = "".join(mark for mark in unicodedata.normalize("NFKC", text) if unicodedata.category(mark)[0] in "LMN")
    return _NOT_A_LETTER.sub("", anyascii(spoken).lower())


def word_gap(language: str) -> str:
    """What Whisper writes between two words."""
    return "" if language in ("zh", "ja") else " "


def tokenize(text: str) -> list[Token]:
    found = (Token(letters=letters(match[0]), start=match.start(), end=match.end()) for match in _PIECE.finditer(text))
    return [piece for piece in found if piece.letters]


def join_letters(stretch: tuple[Token, ...]) -> str:
    return "".join(piece.letters for piece in stretch)


def distance(given: str, heard: str) -> float:
    """The share of letters that differ: 0 for the same words, and about 0.7 or more for unrelated ones."""
    return Levenshtein.normalized_distance(letters(given), letters(heard))


def differences(given: str, heard: str, bridged: int = 0) -> list[Difference]:
    """Two that only `bridged` letters keep apart are one: so short a match between mishearings is often chance."""
    ours, theirs = tokenize(given), tokenize(heard)
    steps = Levenshtein.opcodes([piece.letters for piece in ours], [piece.letters for piece in theirs])
    same = [
        step
        for number, step in enumerate(steps)
        if step.tag == "equal"
        and (number in (0, len(steps) - 1) or len(join_letters(tuple(ours[step.src_start : step.src_end]))) > bridged)
    ]
    places = [*(piece.start for piece in theirs), theirs[-1].end if theirs else 0]
    starts = [(0, 0), *((step.src_end, step.dest_end) for step in same)]
    ends = [*((step.src_start, step.dest_start) for step in same), (len(ours), len(theirs))]
    found = (
        Difference(
            given=tuple(ours[start[0] : end[0]]),
            heard=tuple(theirs[start[1] : end[1]]),
            place=places[start[1]],
            at_start=start == (0, 0),
            at_end=end == (len(ours), len(theirs)),
        )
        for start, end in zip(starts, ends, strict=True)
    )
    return [difference for difference in found if join_letters(difference.given) != join_letters(difference.heard)]
