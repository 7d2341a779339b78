"""Carries the decisions across --apply, which changes the rows that they are about, and back across its undoing."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import polars as pl
from msgspec.structs import replace

from tts_datacheck.core import storage
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.project import journal
from tts_datacheck.project.decisions import Decision, Patch, RowKey, make_decision
from tts_datacheck.project.finder import SAME_SECONDS
from tts_datacheck.project.keys import key_of
from tts_datacheck.project.matching import Decided, decide
from tts_datacheck.project.record import AppliedRun, Project

_NAME = "rows.json"


class _ChangedRows(storage.Record, frozen=True):
    WHAT = "record of the rows that a repair changed"
    ADVICE = "Delete it. Decisions made since that repair may then not find their rows."
    rows: list[tuple[RowKey, RowKey]]  # each as it now is, and as it was


def after_apply(
    project: Project, run: AppliedRun, decided: Decided, before: pl.DataFrame, after: pl.DataFrame
) -> Project:
    """`before` and `after` are the rows' keys, with the same ids. Only a mark to keep has anything left to do."""
    pairs = after.join(before, on="id", suffix="_before")
    differs = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(f"{name}_before")) for name in ("path", "text", "split", "occurrence", "sound")
    )
    kept = {row: item for row, item in decided.of_rows.items() if item.mark == "keep" or item.cuts}
    changed, marks = [], []
    for row in pairs.filter(differs | pl.col("id").is_in([row for row, _ in kept])).iter_rows(named=True):
        earlier = {name.removesuffix("_before"): value for name, value in row.items() if name.endswith("_before")}
        now = replace(key_of(row), piece=None)
        changed.append((now, key_of(earlier | {"piece": row["piece"]})))
        if any(kept[place].mark == "keep" for place in {(row["id"], None), (row["id"], row["piece"])} & kept.keys()):
            marks.append(make_decision(now, {"mark": "keep"}))
    storage.write_record(run.folder / _NAME, _ChangedRows(changed))
    done = set(decided.of_rows.values())
    applied = replace(run, decisions=tuple(decided.of_rows.values()), given=project.given)
    left = (item for item in project.decisions if item not in done)
    return replace(project, decisions=(*marks, *left), applied=(*project.applied, applied))


def without_undone(project: Project) -> Project:
    """The journals tell, so it holds however a run was undone, and whenever the process died."""
    while project.applied and journal.is_undone(project.applied[-1].folder):
        *rest, run = project.applied
        earlier = _keys_before(run.folder)
        since = (_as_before(item, earlier) for item in project.decisions)
        options = _reverted(project.options, *run.options) if run.options else project.options
        builds = {name: replace(item, options=None) if item.in_place else item for name, item in project.builds.items()}
        decisions = (*run.decisions, *since)
        project = replace(project, decisions=decisions, applied=tuple(rest), options=options, builds=builds)
        project = replace(project, undone=(*project.undone, run.folder), sounds=run.sounds or project.sounds)
    return project


def _reverted(now: ScanOptions, before: ScanOptions, after: ScanOptions) -> ScanOptions:
    """Only what the run changed, and the user has not changed since."""

    def revert(own: Mapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
        names = {name for name in (*old, *new) if own.get(name) == new.get(name) != old.get(name)}
        return {name: own[name] for name in own.keys() - names} | {name: old[name] for name in names & old.keys()}

    values = revert(vars(now), vars(before), vars(after))
    values["settings"] = revert(now.settings, before.settings, after.settings)
    return ScanOptions(**values)


def decide_across(project: Project, keys: pl.DataFrame, patches: Sequence[Patch] = ()) -> Decided:
    """A report or a written list knows the rows as they were before a repair in place, or before it was undone."""
    decided = decide(keys, project.decisions, patches)
    if not (decided.unmatched and (project.applied or project.undone)):
        return decided
    earlier = list(map(_keys_before, project.undone))
    later = [{before.name: now for now, before in _read_changes(run.folder)} for run in project.applied]
    moves = []
    for item in decided.unmatched:
        back = reduce(_as_before, earlier, item)
        key = back.key if back.cuts else reduce(lambda key, changes: changes.get(key.name, key), later, back.key)
        moved = make_decision(key, back.choices)
        if key != item.key and decide(keys, [moved]).of_rows:
            moves += [Patch.taking_back(item), Patch(moved)]
    return decide(keys, decided.all, moves) if moves else decided


def _keys_before(run: Path) -> dict[object, RowKey]:
    return {now.name: before for now, before in _read_changes(run)}


def _read_changes(run: Path) -> list[tuple[RowKey, RowKey]]:
    return storage.read_record(run / _NAME, _ChangedRows).rows if (run / _NAME).exists() else []


def _as_before(decision: Decision, earlier: dict[object, RowKey]) -> Decision:
    """A cut in a copy of another length says nothing of the original. It waits for that copy, with its text."""
    key = earlier.get(replace(decision.key, piece=None).name)
    choices = decision.choices | ({"joins": earlier.get(decision.joins.name, decision.joins)} if decision.joins else {})
    if key is None:
        return make_decision(decision.key, choices)
    is_as_long = key.piece is None and abs((key.seconds or 0) - (decision.seconds or key.seconds or 0)) < SAME_SECONDS
    if is_as_long or not (decision.cuts or decision.piece):
        return make_decision(replace(key, piece=key.piece or decision.piece), choices)
    return decision
