"""Divides a clip and its transcript at pauses. Every sample and every word ends up in one part."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

from rapidfuzz.distance import Levenshtein

from tts_datacheck.cutting.lengths import group_segments, join_segments
from tts_datacheck.cutting.passages import ReferenceText
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece
from tts_datacheck.cutting.transcriber import Transcriber
from tts_datacheck.speech import spelling
from tts_datacheck.trainers.base import Lengths

_TRIES = 4
_WORDS_TRIED = 4  # on each side of the first estimate
_MOST_EDITS = 0.6  # phonemes are about 0.45 from their spelling, and another text 0.75
_GIVEN_UP = -100.0
_UNCLEAR = "it is not clear which words are said before each cut"
_LONGEST_HEARD = 28 * PER_SECOND  # the recogniser would ignore what comes after its window
_LEAD = 1.3  # how much longer a sentence's pause must be than any other that could be taken for it
_SLACK_SECONDS, _SLACK_SHARE = 0.35, 0.1  # how far a reader strays from an even pace; the share is of the shorter side


class NoDivisionError(Exception):
    """The message says why."""


def divide(transcriber: Transcriber, text: str, longest: float) -> list[Piece]:
    """In as few parts as fit the limit, at the longest pauses. One that cannot be found in the text is given up."""
    found, script = transcriber.recording.segments, ReferenceText(text)
    if len(found) < 2:
        raise NoDivisionError("there is no pause to cut at")
    last = int(transcriber.recording.track.seconds * PER_SECOND)
    edges = [0, *((first.end + second.start) // 2 for first, second in pairwise(found)), last]
    spans = [Segment(start, end, 0) for start, end in pairwise(edges)]
    worth = [min(item.pause, 0.8) - 1 for item in found]
    for _ in range(_TRIES):
        groups = group_segments(spans, worth, Lengths(longest=longest - 0.1))
        parts = [join_segments(spans, group) for group in groups]
        if len(parts) == 1 or any(part.end - part.start > longest * PER_SECOND for part in parts):
            raise NoDivisionError("there is no pause to cut at")
        starts = find_first_words(transcriber, script, parts)
        if unclear := [group[-1] for group, start in zip(groups, starts, strict=False) if start is None]:
            worth = [_GIVEN_UP if at in unclear else value for at, value in enumerate(worth)]
            continue
        texts = zip(parts, divide_text(script, starts), strict=True)
        return [Piece(part.start / PER_SECOND, part.end / PER_SECOND, own) for part, own in texts]
    raise NoDivisionError(_UNCLEAR)


def divide_text(script: ReferenceText, starts: Sequence[int | None]) -> tuple[str, ...]:
    """The text of each part, given the first word of each but the first."""
    edges = [0, *filter(None, starts), len(script.words)]
    if None in starts or any(start >= stop for start, stop in pairwise(edges)):
        raise NoDivisionError(_UNCLEAR)
    return tuple(script.spell(range(*passage)) for passage in pairwise(edges))


def find_first_words(transcriber: Transcriber, script: ReferenceText, parts: Sequence[Segment]) -> list[int | None]:
    """The first word of each part but the first, if one is clearly the best."""
    windows = [_cut_into_windows(part) for part in parts]
    said = iter(transcriber.transcribe([span for own in windows for span in own], digits=script.has_digits))
    heard = ["".join(spelling.letters(next(said).text) for _ in own) for own in windows]
    if not script.words or Levenshtein.normalized_distance(script.letters, "".join(heard)) > _MOST_EDITS:
        raise NoDivisionError("what is heard is not the transcript")
    # A recogniser that mishears much can find a clause, but not the one word at which a cut falls.
    return [
        word if word and (transcriber.is_reliable or script.break_before(word)) else None
        for word in _match_starts(script, heard)
    ]


def _cut_into_windows(part: Segment) -> list[Segment]:
    length = part.end - part.start
    count = math.ceil(length / _LONGEST_HEARD) or 1
    return [Segment(*ends, 0) for ends in pairwise(part.start + length * at // count for at in range(count + 1))]


def _match_starts(script: ReferenceText, heard: list[str]) -> list[int | None]:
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
        starts.append(_pick_clear_best(script, both, script.rank_divisions(both, near, first, second), first, second))
    return starts


def _pick_clear_best(
    script: ReferenceText, both: range, ranked: list[tuple[int, int]], first: str, second: str
) -> int | None:
    if not ranked:
        return None
    (edits, word), others = ranked[0], ranked[1:]
    sides = ((range(both.start, word), first), (range(word, both.stop), second))
    if any(script.edits(side, said) > _MOST_EDITS * max(script.length(side), len(said)) for side, said in sides):
        return None
    # A reader pauses at a mark, so one counts for an edit.
    merit = bool(script.break_before(word)) - edits
    return word if all(merit - (bool(script.break_before(other)) - more) >= 2 for more, other in others) else None


def find_sentence(script: ReferenceText, segments: Sequence[Segment], cut: float) -> int | None:
    """The first word after a cut, without a recogniser. Pace must pair its pause with one sentence's end alone."""
    pause = next((at for at in range(len(segments) - 1) if _is_in_pause(segments, at, cut)), None)
    if pause is None:
        return None
    # Times count speech alone, in which letters come at a nearly even pace.
    *pauses, total = accumulate((item.end - item.start) / PER_SECOND for item in segments)
    words = range(1, len(script.words))
    marks = {word: total * script.edges[word] / len(script.letters) for word in words if script.break_before(word)}
    slack = _SLACK_SECONDS + _SLACK_SHARE * min(pauses[pause], total - pauses[pause])
    near = [word for word, time in marks.items() if abs(time - pauses[pause]) < 2 * slack]
    if len(near) != 1 or script.break_before(near[0]) < 2 or abs(marks[near[0]] - pauses[pause]) > slack:
        return None
    rivals = (at for at, time in enumerate(pauses) if at != pause and abs(time - marks[near[0]]) < 2 * slack)
    return near[0] if all(segments[pause].pause > _LEAD * segments[at].pause for at in rivals) else None


def _is_in_pause(segments: Sequence[Segment], at: int, cut: float) -> bool:
    middle = (segments[at].end + segments[at + 1].start) / 2 / PER_SECOND
    return abs(cut - middle) <= segments[at].pause / 2 + 0.05
