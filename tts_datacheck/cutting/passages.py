"""A script as a row of words, and where in it a heard text lies. A passage is a range of those words."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from tts_datacheck.speech import spelling

_OPENERS = "“‘«‹(\\[{「『（《〈【¿¡„"
# What of the marks between two words belongs to the second: all after the last space, and opening brackets.
_LEADS_IN = re.compile(rf"(?:(?<=\s)[{_OPENERS}]\s+)*(?<=\s)\S*\Z|[{_OPENERS}]*\Z")
_WORD = re.compile(r"[^\W_](?:.*[^\W_])?")
_BREAK_WITHOUT_SPACE = re.compile(r"(?<=[\u3001-\u9fff\uff00-\uffef])\n+(?=[\u3001-\u9fff\uff00-\uffef])")
_SENTENCE_END = re.compile(r"[.!?…。！？؟।]|\n\s*\n")
_CLAUSE_END = re.compile(r"[,;:—–()，、；：،\n]")
_SPACE_IN_THAI = re.compile(r"(?<=[\u0e00-\u0eff] )[\u0e00-\u0eff]")  # Thai and Lao have no other mark
_ABBREVIATION = re.compile(r"(?i)\W*(mrs?|ms|dr|st|prof|[a-z]|[a-z]\.[a-z])\.")
# In letters: how far from the expected place a text is sought first, and the length of a key to find it elsewhere.
_NEARBY, _KEY = 600, 8
_JUMP = 2  # edits that it costs to leave the expected place
_MOST_EDITS, _MOST_EDITS_ELSEWHERE, _FEWEST_LETTERS_ELSEWHERE = 0.5, 0.35, 10


class ReferenceText:
    def __init__(self, text: str) -> None:
        self.text, self.words = text, spelling.tokenize(text)
        self.letters = "".join(word.letters for word in self.words)
        self.has_digits = any(map(str.isdigit, self.letters))
        self.edges = [0, *accumulate(len(word.letters) for word in self.words)]
        bare = [_WORD.search(text, word.start, word.end) for word in self.words]
        spans = [
            found.span() if found else (word.start, word.end) for found, word in zip(bare, self.words, strict=True)
        ]
        gaps = [(end, text[end:start]) for (_, end), (start, _) in pairwise(spans)]
        self._marks = ["\n\n", *(gap for _, gap in gaps), "\n\n"]  # before each word, and after the last
        self._starts = [0, *(end + _own_marks(gap) for end, gap in gaps), len(text)]
        self._codes = np.frombuffer(self.letters.encode(), np.uint8)
        self._is_edge = np.zeros(len(self.letters) + 1, bool)
        self._is_edge[self.edges] = True

    def spell(self, passage: range) -> str:
        """As it is written, on one line."""
        text = self.text[self._starts[passage.start] : self._starts[passage.stop]]
        return " ".join(_BREAK_WITHOUT_SPACE.sub("", text).split())

    def length(self, passage: range) -> int:
        return self.edges[passage.stop] - self.edges[passage.start]

    def edits(self, passage: range, heard: str) -> int:
        return Levenshtein.distance(self.letters[self.edges[passage.start] : self.edges[passage.stop]], heard)

    def break_before(self, word: int) -> int:
        """2 after a sentence, 1 after a clause or a line, and otherwise 0."""
        marks = self._marks[word]
        is_short_form = word and "\n" not in marks and _ABBREVIATION.fullmatch(self.spell(range(word - 1, word)))
        if _SENTENCE_END.search(marks) and not is_short_form:
            return 2
        return int(bool(_CLAUSE_END.search(marks) or _SPACE_IN_THAI.match(self.text, self._starts[word])))

    def rank_divisions(self, both: range, words: Iterable[int], first: str, second: str) -> list[tuple[int, int]]:
        """For each word at which the second of two heard texts may begin: the edits and that word, the best first."""
        found = [
            (self.edits(range(both.start, word), first) + self.edits(range(word, both.stop), second), word)
            for word in words
            if both.start < word < both.stop
        ]
        return sorted(found, key=lambda item: (item[0], -self.break_before(item[1])))

    def locate(self, heard: str, expected: int) -> range | None:
        """The passage that these letters fit best, by preference one that starts at the `expected` word."""
        if not heard:
            return None
        at = self.edges[expected]
        edits, passage = self._best(heard, at, at)
        if edits > _MOST_EDITS_ELSEWHERE * len(heard) and (elsewhere := self._by_keys(heard, at)) is not None:
            edits, passage = min((edits, passage), self._best(heard, elsewhere, at), key=lambda found: found[0])
        if abs(self.edges[passage.start] - at) < _FEWEST_LETTERS_ELSEWHERE:
            return passage if passage and edits <= _MOST_EDITS * len(heard) else None
        is_telling = len(heard) >= _FEWEST_LETTERS_ELSEWHERE and edits <= _MOST_EDITS_ELSEWHERE * len(heard)
        return passage if passage and is_telling else None

    def _by_keys(self, heard: str, at: int) -> int | None:
        """Roughly where it starts, by the votes of those of its short runs that the script has too."""
        votes: Counter[int] = Counter()
        for offset in range(0, len(heard) - _KEY + 1, _KEY // 2):
            key = heard[offset : offset + _KEY]
            for found in {self.letters.find(key, at), self.letters.rfind(key, 0, at)} - {-1}:
                votes[max(found - offset, 0) // _NEARBY] += 1
        return votes.most_common(1)[0][0] * _NEARBY if votes else None

    def _best(self, heard: str, around: int, expected: int) -> tuple[int, range]:
        """Edit distance with free ends, which lie between words. A cell holds its cost and start in one number."""
        low, high = max(around - _NEARBY, 0), min(around + _NEARBY + 2 * len(heard), len(self.letters))
        places = np.arange(low, high + 1)
        size, nearest_first = len(places), np.argsort(np.abs(places - expected), kind="stable")
        is_edge, steps, never = self._is_edge[low : high + 1], np.arange(size) * size, 2**30 * size
        row = np.where(is_edge, (places != expected) * _JUMP * size + nearest_first.argsort(), never)
        for letter in heard.encode():
            matched = row[:-1] + (self._codes[low:high] != letter) * size
            row = np.concatenate([row[:1] + size, np.minimum(row[1:] + size, matched)])
            row = np.minimum.accumulate(row - steps) + steps
        end = int(np.where(is_edge, row, never).argmin())
        start = int(nearest_first[row[end] % size])
        passage = range(bisect_left(self.edges, low + start), min(bisect_left(self.edges, low + end), len(self.words)))
        return self.edits(passage, heard), passage


def _own_marks(gap: str) -> int:
    """How many of the marks after a word are its own."""
    leading = _LEADS_IN.search(gap[-20:])
    return len(gap) - len(leading[0] if leading else "")
