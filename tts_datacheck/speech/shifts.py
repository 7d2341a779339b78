"""Runs of rows whose transcripts belong a line or a few away, as when one line was lost from a column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from tts_datacheck.speech.spelling import letters

_OFFSETS = (1, -1, 2, -2, 3, -3, 4, -4, 5, -5)
_NEAR = 0.5  # share of the letters; unrelated sentences differ in 0.6 or more
_SURE = 0.25  # for a match that no neighbour bears out: short sentences can be alike by chance
_LONGEST_GAP = 3  # rows of a run that were misheard, or have no audio
_FEWEST_MATCHES = 2


@dataclass(frozen=True, kw_only=True)
class Shift:
    """Rows are counted by their places in the list."""

    offset: int  # a clip's transcript stands this many rows below it
    sources: dict[int, int | None]  # for each row, the one that has its transcript; None if that is lost


def find_shifts(texts: Sequence[str], heard: Sequence[str | None], fits: Sequence[bool]) -> list[Shift]:
    """`fits` is true of the rows whose own transcripts are right, or nearly."""
    given = [letters(text) for text in texts]
    said = {at: letters(text) for at, text in enumerate(heard) if text and not fits[at]}

    def distance(row: int, source: int) -> float:
        is_there = row in said and 0 <= source < len(given) and given[source]
        return Levenshtein.normalized_distance(said[row], given[source]) if is_there else 1

    nearest = {row: min((0, *_OFFSETS), key=lambda offset: distance(row, row + offset)) for row in said}
    offsets = {row: offset for row, offset in nearest.items() if offset and distance(row, row + offset) < _NEAR}
    runs = [run for run in _runs(offsets) if len(run) >= _FEWEST_MATCHES]
    moved = {row for run in runs for row in range(run[0], run[-1] + 1)}
    shifts = []
    for run in runs:
        offset = offsets[run[0]]
        sources: dict[int, int | None] = {
            row: row + offset if row in offsets or not fits[row + offset] else None
            for row in range(run[0], run[-1] + 1)
            if not fits[row]
        }
        taken = {source for source in sources.values() if source is not None}
        # The rows at one end give their transcripts away. Their own may have come round to the other end.
        spare = sorted(sources.keys() - taken)
        for row in sorted(taken - moved):
            if not fits[row]:
                sources[row] = next((source for source in spare if distance(row, source) < _SURE), None)
        shifts.append(Shift(offset=offset, sources=sources))
    return shifts


def _runs(offsets: dict[int, int]) -> Iterator[list[int]]:
    run: list[int] = []
    for row, offset in offsets.items():
        if run and (offset != offsets[run[0]] or row - run[-1] > _LONGEST_GAP + 1):
            yield run
            run = []
        run.append(row)
    yield run
