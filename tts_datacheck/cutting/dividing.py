"""Divides a clip and its transcript at pauses. Every sample and every word ends up in one part."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rapidfuzz.distance import Levenshtein

from tts_datacheck.cutting.ear import Ear
from tts_datacheck.cutting.lengths import Lengths, grouped, joined
from tts_datacheck.cutting.passages import Script
from tts_datacheck.cutting.pauses import PER_SECOND, Stretch
from tts_datacheck.measure.speech import spelling

_TRIES = 4
_WORDS_TRIED = 4  # on each side of the first estimate
_MOST_EDITS = 0.6  # phonemes are about 0.45 from their spelling, and another text 0.75
_DOUBTED = -100.0


@dataclass(frozen=True)
class Division:
    cuts: tuple[float, ...]  # in seconds
    texts: tuple[str, ...]


class NoDivisionError(Exception):
    """The message says why."""


def divided(ear: Ear, text: str, seconds: float, longest: float) -> Division:
    """In as few parts as fit the limit, at the longest pauses. One that cannot be found in the text is given up."""
    found, script = ear.recording.stretches, Script(text)
    edges = [0, *((first.end + second.start) // 2 for first, second in pairwise(found)), int(seconds * PER_SECOND)]
    spans = [Stretch(start, end, 0) for start, end in pairwise(edges)]
    worth = [min(item.pause, 0.8) - 1 for item in found] or [0]
    for attempt in range(_TRIES):
        groups = grouped(spans, worth, Lengths(longest=longest - 0.1))
        parts = [joined(spans, group) for group in groups]
        if len(parts) == 1 or any(part.end - part.start > longest * PER_SECOND for part in parts):
            raise NoDivisionError("there is no pause to cut at")
        heard = [spelling.letters(said) for said, _ in ear.hear(parts, digits=any(map(str.isdigit, script.letters)))]
        if attempt == 0 and Levenshtein.normalized_distance(script.letters, "".join(heard)) > _MOST_EDITS:
            raise NoDivisionError("what is heard is not the transcript")
        starts = _starts(script, heard)
        if doubted := [group[-1] for group, start in zip(groups, starts, strict=False) if start is None]:
            worth = [_DOUBTED if at in doubted else value for at, value in enumerate(worth)]
            continue
        passages = pairwise([0, *filter(None, starts), len(script.words)])
        texts = tuple(script.spelt(range(*passage)) for passage in passages)
        return Division(tuple(part.start / PER_SECOND for part in parts[1:]), texts)
    raise NoDivisionError("it is not clear which words are said before each pause")


def _starts(script: Script, heard: list[str]) -> list[int | None]:
    """The first word of each part but the first, if one is clearly the best."""
    steps = Levenshtein.opcodes("".join(heard), script.letters)
    rough = [0]
    for offset in accumulate(map(len, heard[:-1])):
        step = steps[min(bisect_left(steps, offset, key=lambda step: step.src_end), len(steps) - 1)]
        rough.append(bisect_left(script.edges, min(step.dest_start + offset - step.src_start, step.dest_end)))
    rough.append(len(script.words))
    starts: list[int | None] = []
    for at, (first, second) in enumerate(pairwise(heard)):
        both = range((starts[-1] if starts else 0) or rough[at], rough[at + 2])
        near = range(rough[at + 1] - _WORDS_TRIED, rough[at + 1] + _WORDS_TRIED + 1)
        starts.append(_clear_best(script, both, script.divisions(both, near, first, second), first, second))
    return starts


def _clear_best(script: Script, both: range, ranked: list[tuple[int, int]], first: str, second: str) -> int | None:
    if not ranked:
        return None
    (edits, word), others = ranked[0], ranked[1:]
    sides = ((range(both.start, word), first), (range(word, both.stop), second))
    if any(script.edits(side, said) > _MOST_EDITS * max(script.length(side), len(said)) for side, said in sides):
        return None
    # A reader pauses at a mark, so one counts for an edit.
    merit = bool(script.break_before(word)) - edits
    return word if all(merit - (bool(script.break_before(other)) - more) >= 2 for more, other in others) else None
