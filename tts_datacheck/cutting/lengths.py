"""How long each trainer likes its clips, and which cuts give those lengths."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.trainers import TRAINERS
from tts_datacheck.trainers.base import Lengths, Setup

_LONGEST_PAUSE_IN_A_CLIP = 1.2
_UNUSABLE = 10.0  # outweighs what any cut is worth
_TURN = 12.0  # but for one between two voices: better to lose a short reply than the clip beside it too


def wanted_by(trainer: str, setup: Setup) -> Lengths:
    usual = TRAINERS[trainer].clip_lengths
    if setup.sampler is None:
        return usual
    top = setup.sampler.buckets.boundaries[-1] * setup.sampler.frame_seconds
    return replace(usual, longest=min(usual.longest, top - 0.1), limit=min(usual.limit, top))


def group_segments(segments: Sequence[Segment], worth: Sequence[float], lengths: Lengths) -> list[range]:
    """The segments of each clip. `worth` is what a cut after each one gains; the best sum is found exactly."""
    best, first_of = [0.0], [0]
    for last, closing in enumerate(segments):
        best.append(-math.inf)
        first_of.append(last)
        for first in range(last, -1, -1):
            seconds = (closing.end - segments[first].start) / PER_SECOND
            if first < last and (seconds > lengths.longest or segments[first].pause > _LONGEST_PAUSE_IN_A_CLIP):
                break
            score = best[first] + worth[last] + _TURN * closing.ends_turn - _cost(seconds, lengths)
            if score > best[-1]:
                best[-1], first_of[-1] = score, first
    groups, end = [], len(segments)
    while end:
        groups.append(range(first_of[end], end))
        end = first_of[end]
    return groups[::-1]


def _cost(seconds: float, lengths: Lengths) -> float:
    return _UNUSABLE if seconds < lengths.shortest else 3 * max(1 - seconds / lengths.good, 0)


def group_at_pauses(segments: Sequence[Segment], lengths: Lengths, worthwhile: float) -> list[range]:
    """A pause of `worthwhile` seconds or more gets a cut where the lengths allow, and a shorter one where they must."""
    return group_segments(segments, [min(item.pause / worthwhile, 3) / 3 - 1 / 3 for item in segments], lengths)


def join_segments(segments: Sequence[Segment], group: range) -> Segment:
    return replace(segments[group[-1]], start=segments[group[0]].start)


def cut_at_pauses(segments: Sequence[Segment], lengths: Lengths, worthwhile: float) -> list[Segment]:
    return [join_segments(segments, group) for group in group_at_pauses(segments, lengths, worthwhile)]
