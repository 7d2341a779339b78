"""Recordings in which several people seem to speak. A scan of their clips cannot tell that without --listen."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Scan, named_by
from tts_datacheck.project.matching import Decided
from tts_datacheck.rules import acoustics, findings_of

_FEWEST_TURNS, _SECONDS_FOR_A_TURN = 2, 90
_RULE = acoustics.other_voice.name


@dataclass(frozen=True)
class Talk:
    name: str
    rows: frozenset[int]  # the ids of its clips that are not held back
    turns: int

    @property
    def fewest_of_others(self) -> int:
        """Of its clips. A turn leads to each passage of theirs, and another back."""
        return min(math.ceil(self.turns / 2), len(self.rows) - 1)


def is_a_talk(turns: int, seconds: float) -> bool:
    """The model takes a pause of one speaker's for a change at times."""
    return turns >= max(_FEWEST_TURNS, seconds / _SECONDS_FOR_A_TURN)


def name_unsorted(talks: Iterable[Talk], clips: Scan, decided: Decided, options: FixOptions) -> tuple[str, ...]:
    """Those of which too few clips are dropped for only one voice to be left."""
    if _RULE in clips.ignored:
        return ()
    others = findings_of(clips.findings, acoustics.other_voice) if _RULE in options.drop else []
    dropped = decided.dropped.union(clips.rows.filter(named_by(others))["id"])
    return tuple(talk.name for talk in talks if len(talk.rows & dropped) < talk.fewest_of_others)


def advise(names: Sequence[str], options: FixOptions) -> Iterator[str]:
    if names:
        yield sentences(
            Message("The clips of everyone who speaks in {names} are in the set.", names=words.some(names, 3)),
            "Drop the others' in the report."
            if _RULE in options.drop
            else "Drop the others' in the report, or use `datacheck fix --listen --drop other-voice`.",
            "If only one person speaks, use --ignore other-voice.",
        )
