"""Gathers a set's decisions and the patches to them, row by row."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl
from msgspec.structs import replace

from tts_datacheck.project.decisions import Decision, Patch, RowKey, make_decision
from tts_datacheck.project.finder import Choices, Finder, is_another_take


@dataclass(frozen=True)
class Decided:
    """Every decision of a set. Those that found their rows have the keys that the rows now have."""

    of_rows: dict[tuple[int, str | None], Decision] = field(default_factory=dict)  # by the row's id, and the piece
    joined: dict[RowKey, int] = field(default_factory=dict)  # the ids of the rows that others are added to
    unmatched: tuple[Decision, ...] = ()  # they are kept, as their rows may come back
    retaken: tuple[str, ...] = ()  # the paths of dropped rows whose clips now have another sound and length

    @property
    def all(self) -> list[Decision]:
        return [*self.of_rows.values(), *self.unmatched]

    @property
    def dropped(self) -> set[int]:
        """The ids of the rows that go, or lose a piece."""
        return {row for (row, _), item in self.of_rows.items() if item.mark == "drop"}


def decide(keys: pl.DataFrame, stored: Iterable[Decision], patches: Iterable[Patch] = ()) -> Decided:
    """The patches follow the stored decisions, in order."""
    earlier, later = ([part for patch in given for part in _in_parts(patch)] for given in (map(Patch, stored), patches))
    wanted = [key for patch in (*earlier, *later) for key in (patch.decision, patch.decision.joins) if key]
    merger = _Merger(Finder(keys, wanted))
    for patch in earlier:
        merger.add(patch)
    for patch in later:
        row = merger.add(patch)
        if row is not None and patch.decision.mark == "keep" and not patch.decision.piece:
            merger.keep_pieces(row)
    return merger.finish()


class _Merger:
    """Gathers the choices of each row, whichever key they came under."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._choices: Choices = {}
        self._pieces = defaultdict[int, set[str | None]](set)
        self._unmatched: dict[object, Decision] = {}
        self._retaken: dict[int, str] = {}

    def add(self, patch: Patch) -> int | None:
        """Returns the row's id."""
        decision = patch.decision
        row = self._finder.find(decision, self._choices)
        if row is None or (decision.name in self._unmatched and patch.cleared):
            earlier = self._unmatched.get(decision.name)
            self._unmatched[decision.name] = make_decision(decision.key, patch.onto(earlier.choices if earlier else {}))
        if row is not None:
            self._choices[row, decision.piece] = patch.onto(self._choices.get((row, decision.piece), {}))
            self._pieces[row].add(decision.piece)
            if decision.mark == "drop" and is_another_take(self._finder.rows[row], decision):
                self._retaken[row] = decision.path
        return row

    def keep_pieces(self, row: int) -> None:
        """A report shows a piece that was set aside as its whole row, so to keep that is to want the piece back."""
        for piece in filter(None, self._pieces[row]):
            self._choices[row, piece].pop("mark", None)

    def finish(self) -> Decided:
        rows, joined = self._finder.rows, {}
        for own in (own for own in self._choices.values() if "joins" in own):
            if (row := self._finder.find(make_decision(own["joins"], {}), self._choices)) is not None:
                own["joins"], joined[rows[row]] = rows[row], row
        of_rows = {
            (row, piece): make_decision(replace(rows[row], piece=piece), own)
            for (row, piece), own in self._choices.items()
            if own
        }
        dropped = Decided(of_rows).dropped
        retaken = tuple(path for row, path in self._retaken.items() if row in dropped)
        return Decided(of_rows, joined, tuple(item for item in self._unmatched.values() if item.choices), retaken)


def _in_parts(patch: Patch) -> list[Patch]:
    """A mark holds for its clip even where the correction or the cut beside it no longer does."""
    decision = patch.decision
    if decision.mark is None or decision.choices.keys() == {"mark"}:
        return [patch]
    rest = replace(decision, mark=None)
    return [Patch(rest, patch.cleared), Patch(make_decision(decision.key, {"mark": decision.mark}))]
