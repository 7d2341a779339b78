"""How long each trainer likes its clips, and which cuts give those lengths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.trainers.base import Setup

_LONGEST_PAUSE_IN_A_CLIP = 1.2
_UNUSABLE = 10.0  # outweighs what any cut is worth


@dataclass(frozen=True)
class Lengths:
    """In seconds. Clips are cut to lie between `good` and `longest`."""

    shortest: float = 0.8  # under this, a clip is set aside
    good: float = 2.0
    longest: float = 10.0
    limit: float = 15.0  # over this, a clip without a pause is set aside, and `fix --split-long` cuts one


_SINGING = Lengths(shortest=1.0, good=4.0, longest=15.0, limit=30.0)
_OF_TRAINER = {
    "gpt-sovits-s1": Lengths(good=3.0),  # a clip of 3 to 10 s can serve as the reference too
    "gpt-sovits-s2": Lengths(good=3.0),
    "coqui-xtts": Lengths(limit=11.0),  # its demo skips longer ones
    "style-bert-vits2": Lengths(limit=11.6),  # these reach their buckets only after preprocessing
    "bert-vits2": Lengths(limit=11.6),
    "melotts": Lengths(limit=11.6),
    "vits-fast": Lengths(longest=7.5, limit=11.6),  # it drops a text of over 150 characters
    "f5-tts": Lengths(shortest=1.0, good=3.0, longest=15.0),
    "rvc": _SINGING,
    "applio": _SINGING,
    "so-vits-svc": _SINGING,
    "ddsp-svc": replace(_SINGING, shortest=2.1),  # it trains on a neighbour in place of a shorter one
}


def wanted_by(trainer: str, setup: Setup) -> Lengths:
    usual = _OF_TRAINER.get(trainer, Lengths())
    if setup.sampler is None:
        return usual
    top = setup.sampler.buckets.boundaries[-1] * setup.sampler.frame_seconds
    return replace(usual, longest=min(usual.longest, top - 0.1), limit=min(usual.limit, top))


def group_segments(stretches: Sequence[Segment], worth: Sequence[float], lengths: Lengths) -> list[range]:
    """The stretches of each clip. `worth` is what a cut after each one gains; the best sum is found exactly."""
    best, first_of = [0.0], [0]
    for last, closing in enumerate(stretches):
        best.append(-math.inf)
        first_of.append(last)
        for first in range(last, -1, -1):
            seconds = (closing.end - stretches[first].start) / PER_SECOND
            if first < last and (seconds > lengths.longest or stretches[first].pause > _LONGEST_PAUSE_IN_A_CLIP):
                break
            score = best[first] + worth[last] - _cost(seconds, lengths)
            if score > best[-1]:
                best[-1], first_of[-1] = score, first
    groups, end = [], len(stretches)
    while end:
        groups.append(range(first_of[end], end))
        end = first_of[end]
    return groups[::-1]


def _cost(seconds: float, lengths: Lengths) -> float:
    return _UNUSABLE if seconds < lengths.shortest else 3 * max(1 - seconds / lengths.good, 0)


def at_pauses(stretches: Sequence[Segment], lengths: Lengths, worthwhile: float) -> list[range]:
    """A pause of `worthwhile` seconds or more gets a cut where the lengths allow, and a shorter one where they must."""
    return group_segments(stretches, [min(item.pause / worthwhile, 3) / 3 - 1 / 3 for item in stretches], lengths)


def join_segments(stretches: Sequence[Segment], group: range) -> Segment:
    return replace(stretches[group[-1]], start=stretches[group[0]].start)
