"""Recordings in which several people seem to speak. A scan of their clips cannot tell that without --listen."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import FixOptions
from tts_datacheck.rules import acoustics
from tts_datacheck.speech import voices

_SECONDS_FOR_A_TURN = 300  # a rarer one may only join two sittings of one speaker's

Change = tuple[Path, Path]  # either clip may be the unwanted one


class Spoken(NamedTuple):
    row: int
    path: Path
    middle: float  # in seconds


@dataclass(frozen=True)
class Talk:
    name: str
    changes_at: Sequence[float]
    clips: Sequence[Spoken]  # in order: those in the set, and those that only a decision keeps out

    def find_change(self, dropped: Set[int]) -> Change | None:
        """The first two neighbours among the clips that stay which have a turn between them, and differ in voice."""
        for one, other in pairwise(clip for clip in self.clips if clip.row not in dropped):
            has_turn = bisect(self.changes_at, one.middle) != bisect(self.changes_at, other.middle)
            if has_turn and not voices.have_one_voice(one.path, other.path):
                return one.path, other.path
        return None


def is_a_talk(changes_at: Sequence[float], seconds: float) -> bool:
    return len(changes_at) * _SECONDS_FOR_A_TURN > seconds


def find_unsorted(talks: Iterable[Talk], dropped: Set[int]) -> dict[str, Change]:
    """The names of those that still have several voices, each with two clips that show it."""
    return {talk.name: change for talk in talks if (change := talk.find_change(dropped))}


def advise(unsorted: Mapping[str, Change], options: FixOptions) -> Iterator[str]:
    if unsorted:
        one, other = (clip.name for clip in next(iter(unsorted.values())))
        yield sentences(
            Message(
                "The set seems to have clips of several people: {one} and {other} differ in voice.",
                one=one,
                other=other,
            ),
            "Drop the others' in the report."
            if acoustics.other_voice.name in options.drop
            else "Drop the others' in the report, or use `datacheck fix --listen --drop other-voice`.",
            "If only one person speaks, use --ignore other-voice.",
        )
