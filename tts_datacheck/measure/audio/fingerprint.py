"""Fingerprints that survive re-encoding and trimming, after Haitsma and Kalker (2002), and an index of them."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.measure.audio.frames import Spectra

Words = NDArray[np.uint32]
_WORD = np.dtype("<u4")
_EDGES = np.geomspace(250, 3400, 34)
_LAG_FRAMES = 4
_SOUND_WITHIN_DB = 30
_LEAST_CHANGE = 0.2  # a steady tone's bits would say nothing of which take it is
_FEWEST_WORDS = 40
_LEAST_OVERLAP = 0.8
_MOST_DIFFERING_BITS = 0.25
_CANDIDATES = 4


def of_sound(fine: Spectra) -> bytes | None:
    """A word for each frame, whose bits say where the spectrum's slope rose. It is zero in a pause."""
    bands = fine.bands(_EDGES)
    slopes = np.diff(np.log(bands + bands.mean() * 1e-5 + 1e-20), axis=1)
    changes = slopes[_LAG_FRAMES:] - slopes[:-_LAG_FRAMES]
    words = np.packbits(changes > 0, axis=1).view(_WORD)[:, 0]
    loud = fine.loud(_SOUND_WITHIN_DB)
    words[~(loud[_LAG_FRAMES:] | loud[:-_LAG_FRAMES]) | (np.median(np.abs(changes), axis=1) < _LEAST_CHANGE)] = 0
    return words.tobytes() if np.count_nonzero(words) >= _FEWEST_WORDS else None


def sources(fingerprints: Sequence[bytes]) -> list[int]:
    """For each clip, the index of the fullest clip that holds the same recording, which may be its own."""
    given = [np.frombuffer(item, _WORD) for item in fingerprints]
    order = sorted(range(len(given)), key=lambda index: -np.count_nonzero(given[index]))
    clips = [given[index] for index in order]
    source, start = list(range(len(clips))), [0] * len(clips)
    for clip, earlier, shift in _candidates(clips):
        # Compared with the source itself, so that a chain of overlapping clips is not taken for one recording.
        if source[clip] == clip and _lies_in(clips[clip], clips[source[earlier]], start[earlier] + shift):
            source[clip], start[clip] = source[earlier], start[earlier] + shift
    return [order[source[place]] for place in np.argsort(order)]


def _candidates(clips: list[Words]) -> Iterator[list[int]]:
    """Each clip in turn, with the earlier clips and shifts at which most of its words recur.

    Sorting the words is the index. Each is paired only with its last occurrence, so the work grows with their number.
    """
    words = np.concatenate(clips)
    starts = np.cumsum([0, *map(len, clips)])
    places = np.flatnonzero(words)
    places = places[np.argsort(words[places], kind="stable")]
    recurs = np.flatnonzero(np.diff(words[places]) == 0)
    now, before = places[recurs + 1], places[recurs]
    clip, earlier = (np.searchsorted(starts, place, "right") - 1 for place in (now, before))
    shift = (before - starts[earlier]) - (now - starts[clip])
    pairs, votes = np.unique(np.c_[clip, earlier, shift][clip != earlier], axis=0, return_counts=True)
    pairs = pairs[np.lexsort((-votes, pairs[:, 0]))]
    rank = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    yield from pairs[rank < _CANDIDATES].tolist()


def _lies_in(part: Words, whole: Words, start: int) -> bool:
    ours, theirs = part[max(-start, 0) :], whole[max(start, 0) :]
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    shared = (ours != 0) & (theirs != 0)
    if shared.sum() < _LEAST_OVERLAP * np.count_nonzero(part):
        return False
    return bool(np.unpackbits((ours ^ theirs)[shared].view(np.uint8)).mean() < _MOST_DIFFERING_BITS)
