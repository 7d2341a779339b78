"""Recordings in which several people seem to speak. A scan of their clips cannot tell that without --listen."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import FixOptions
from tts_datacheck.rules import acoustics
from tts_datacheck.speech import voices

_SECONDS_FOR_A_TURN = 300  # a rarer one may only join two sittings of one speaker's


class Spoken(NamedTuple):
    row: int
    path: Path
    middle: float  # in seconds


@dataclass(frozen=True)
class Talk:
    name: str
    changes_at: Sequence[float]
    clips: Sequence[Spoken]  # in order: those in the set, and those that only a decision keeps out

    def find_other_voice(self, dropped: Set[int]) -> Path | None:
        """The first clip that stays, follows a turn, and is not in the voice of the one that stays before it."""
        for one, other in pairwise(clip for clip in self.clips if clip.row not in dropped):
            has_turn = bisect(self.changes_at, one.middle) != bisect(self.changes_at, other.middle)
            if has_turn and not voices.have_one_voice(one.path, other.path):
                return other.path
        return None


def is_a_talk(changes_at: Sequence[float], seconds: float) -> bool:
    return len(changes_at) * _SECONDS_FOR_A_TURN > seconds


def find_unsorted(talks: Iterable[Talk], dropped: Set[int]) -> dict[str, Path]:
    """The names of those that still have several voices, each with a clip at which the voice changes."""
    return {talk.name: clip for talk in talks if (clip := talk.find_other_voice(dropped))}


def advise(unsorted: Mapping[str, Path], options: FixOptions) -> Iterator[str]:
    if unsorted:
        clips = words.some([clip.name for clip in unsorted.values()], 3)
        yield sentences(
            Message("The set seems to have clips of several people: the voice first changes at {clips}.", clips=clips),
            "Drop the others' in the report."
            if acoustics.other_voice.name in options.drop
            else "Drop the others' in the report, or use `datacheck fix --listen --drop other-voice`.",
            "If only one person speaks, use --ignore other-voice.",
        )
