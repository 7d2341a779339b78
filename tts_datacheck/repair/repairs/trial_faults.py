"""Sets aside the rows that the last trial run found, as far as what it saw still holds."""

import os
from collections.abc import Iterator

import polars as pl

from tts_datacheck.core import storage, words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Action, named_by
from tts_datacheck.repair import trial_results
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import harms, repair
from tts_datacheck.rules import loader

_AGAIN = "Run `datacheck try` again."
_SAME_ROW = (Action.SET_ASIDE, Action.MOVE)  # changes after which the loader would meet the row as it did


@repair(
    cures={
        "Sets the row aside, if its list, its files and the config are as the trial run saw them.": [
            loader.loader_raises,
            loader.loader_hangs,
            loader.unbatchable,
            loader.never_loaded,
            loader.non_finite_item,
            loader.silent_item,
            loader.unscaled_item,
        ]
    },
    is_offered=lambda finding: harms(finding) and bool(finding.lines),
)
def set_aside_trial_faults(draft: Draft) -> None:
    path = draft.out / trial_results.NAME
    if not path.exists():
        return
    record = storage.read_record(path, trial_results.TrialResults)
    for split, found in _lists_of(draft, record):
        name = words.shown(found.path)
        changed = [file for file, digest in record.configs.items() if trial_results.digest(file) != digest]
        if changed := [name] if trial_results.digest(found.path) != found.digest else list(map(words.shown, changed)):
            unused = Message(
                "The last trial run of {name} was not used, as {file} has changed since.", file=changed[0], name=name
            )
            draft.todo.append(sentences(unused, _AGAIN))
        else:
            _set_aside(draft, split, found)


def _lists_of(draft: Draft, record: trial_results.TrialResults) -> Iterator[tuple[str, trial_results.TrialList]]:
    for split, path in draft.before.files.items():
        yield from (
            (split, found)
            for found in record.lists
            if found.rows and split in draft.editable and os.path.realpath(found.path) == os.path.realpath(path)
        )


def _set_aside(draft: Draft, split: str, found: trial_results.TrialList) -> None:
    name, in_list = words.shown(found.path), pl.col("origin") == split
    present = set(draft.rows.filter(in_list & ~pl.col("kept"))["line"])
    repaired = _repaired_lines(draft, split)
    waiting = [row for row in found.rows if row.line in present]
    sure = [row for row in waiting if row.line not in repaired and _still_holds(draft, row)]
    listed = int((draft.before.rows["split"] == split).sum())
    if 2 * len(sure) > listed and not draft.options.allow_large_drop:
        draft.todo.append(
            Message(
                "The trial run found fault with {count:,} of the {total:,} rows of {name}, and none was set aside for"
                " that. The config or the preprocessing is the likelier cause. If they really should go, add"
                " --allow-large-drop.",
                count=len(sure),
                total=listed,
                name=name,
            )
        )
        return
    for rule in dict.fromkeys(row.rule for row in sure):
        reasons = {row.line: row.reason for row in sure if row.rule == rule}
        reason = pl.col("line").replace_strict(reasons, default=None, return_dtype=pl.String)
        draft.set_aside(in_list & reason.is_not_null(), rule, reason)
    if unsure := len(waiting) - len(sure):
        rows = words.count(unsure, "row")
        kept = Message(
            "Kept {rows} of {name} that the trial run found, as a repair or a change since then may have cured them.",
            rows=rows,
            name=name,
        )
        draft.todo.append(sentences(kept, _AGAIN))


def _repaired_lines(draft: Draft, split: str) -> set[int | None]:
    """Those that a repair changed, or whose predicted fault it cured in some other way, such as in the config."""
    predicted = named_by(item for item in draft.before.findings if item.is_fault and not item.unconfirmed)
    changes = (item for item in draft.changes if item.file == draft.files[split] and item.action not in _SAME_ROW)
    return {*draft.before.rows.filter(predicted, split=split)["line"], *(item.line for item in changes)}


def _still_holds(draft: Draft, row: trial_results.TrialRow) -> bool:
    may_be_let_in = row.is_dropped and draft.options.rebucket
    return not may_be_let_in and all(trial_results.stamp(path) == stamp for path, stamp in row.files.items())
