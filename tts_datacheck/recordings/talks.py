"""Recordings in which several people seem to speak. A scan of their clips cannot tell that without --listen."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import Scan, named_by
from tts_datacheck.project.matching import Decided
from tts_datacheck.rules import acoustics, findings_of

# Another sitting of one speaker's can pass for another person.
_SECONDS_FOR_A_TURN, _SHARE_OF_FALSE_TURNS = 300, 0.1
_RULE = acoustics.other_voice.name


@dataclass(frozen=True)
class Talk:
    name: str
    passages: tuple[tuple[int, ...], ...]  # the ids of the clips between each change of speaker and the next

    @classmethod
    def of(cls, name: str, turns_at: Sequence[float], middles: Mapping[int, float]) -> "Talk":
        """`middles` are the times of its clips that are not held back, by their ids and in order."""
        passages: list[list[int]] = [[] for _ in range(len(turns_at) + 1)]
        for row, middle in middles.items():
            passages[bisect(turns_at, middle)].append(row)
        return cls(name, tuple(map(tuple, passages)))

    def has_several_voices(self, dropped: Set[int], recognised: Set[int]) -> bool:
        """Passages that are an odd number of turns apart have different voices.

        A missed turn leaves two in one passage. Where the other voice was `recognised`, all its clips there have gone.
        """
        gone = {*dropped, *recognised}
        passages = [(number, rows) for number, rows in enumerate(self.passages) if rows]
        changes = [(one, other) for (first, one), (second, other) in pairwise(passages) if (second - first) % 2]
        left = sum(
            not (gone.issuperset(one) or gone.issuperset(other)) and recognised.isdisjoint((one[-1], other[0]))
            for one, other in changes
        )
        return left > _SHARE_OF_FALSE_TURNS * len(changes)


def is_a_talk(turns_at: Sequence[float], seconds: float) -> bool:
    return len(turns_at) >= seconds / _SECONDS_FOR_A_TURN


def name_unsorted(talks: Iterable[Talk], clips: Scan, decided: Decided, options: FixOptions) -> tuple[str, ...]:
    """Those that still have clips on both sides of their turns."""
    if _RULE in clips.ignored:
        return ()
    others = findings_of(clips.findings, acoustics.other_voice) if _RULE in options.drop else []
    recognised = set(clips.rows.filter(named_by(others))["id"])
    return tuple(talk.name for talk in talks if talk.has_several_voices(decided.dropped, recognised))


def advise(names: Sequence[str], options: FixOptions) -> Iterator[str]:
    if names:
        yield sentences(
            Message("The clips of everyone who speaks in {names} are in the set.", names=words.some(names, 3)),
            "Drop the others' in the report."
            if _RULE in options.drop
            else "Drop the others' in the report, or use `datacheck fix --listen --drop other-voice`.",
            "If only one person speaks, use --ignore other-voice.",
        )
