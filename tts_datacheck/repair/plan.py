"""Works out a repair, and every file that it writes. Only a staging folder of converted clips is touched."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, Action, Change
from tts_datacheck.project.journal import Operation
from tts_datacheck.repair import apply, out_files, settings
from tts_datacheck.repair.boundaries import ScriptEdit, script_edit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.out_files import Written
from tts_datacheck.repair.output import OutFiles
from tts_datacheck.repair.repairs import ORDER
from tts_datacheck.scanning.pipeline import Dataset


@dataclass(frozen=True, kw_only=True)
class InPlace:
    """What --apply does to the user's files."""

    operations: tuple[Operation, ...]
    backups: Path


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A repair that is not yet written. `commit` writes it, and needs nothing else."""

    changes: tuple[Change, ...]
    script_edit: ScriptEdit | None
    under_out: OutFiles
    in_place: InPlace | None = None
    written: Written
    stamps: Mapping[Path, storage.Stamp]  # of the files that it rests on
    disk_bytes: int


def make_plan(draft: Draft) -> Plan:
    as_saved = draft.dataset
    for repair in ORDER:
        repair.run(draft)
    _forget_unwritten_copies(draft)
    if draft.rows["invalidated"].any():  # only now, so that no row is set aside for it
        draft.rows = draft.rows.with_columns(leaves_features="invalidated")
    draft.changes[:0] = *_conversion(draft), *settings.changes(draft)
    edit = script_edit(draft)
    under_out, written = out_files.list_files(draft, edit)
    plan = Plan(
        changes=tuple(draft.changes),
        script_edit=edit,
        under_out=under_out,
        written=written,
        stamps=dict(draft.context.files.stamps),
        disk_bytes=under_out.count_bytes(),
    )
    if draft.refused or not draft.options.apply:
        return plan
    operations, written = apply.list_operations(draft, edit, under_out)
    if apply.leaves_lists(draft, edit, operations):
        _keep_lists(draft, as_saved)
        plan = replace(plan, changes=tuple(draft.changes))
    in_place = InPlace(operations=tuple(operations), backups=apply.backups_folder(draft.setup))
    backups = sum(os.path.getsize(item.path) for item in operations if os.path.isfile(item.path))
    second_copies = sum(clip.size for clip in draft.clips.values())
    return replace(plan, in_place=in_place, written=written, disk_bytes=plan.disk_bytes + backups + second_copies)


def _conversion(draft: Draft) -> Iterator[Change]:
    if draft.origins is not None and draft.source and draft.rows.height:
        trainer, clips = draft.dataset.found.trainer, words.count(draft.rows.n_unique(("audio", "text")), "clip")
        done = Message("Listed {clips} for {title}", title=trainer.title if trainer.upstream else "NeMo", clips=clips)
        yield Change(Action.CONVERT_SET, done, words.shown(draft.source.files[TRAIN]))


def _keep_lists(draft: Draft, as_saved: Dataset) -> None:
    """With the lines that the trainer only skips."""
    draft.dataset, draft.rows = as_saved, as_saved.rows
    draft.changes = [item for item in draft.changes if item.action not in apply.TIDYING]


def _forget_unwritten_copies(draft: Draft) -> None:
    """The copy of a row that was set aside after all is not written."""
    gone = set(draft.aside.join(draft.rows, on="id", how="anti")["id"])
    of_copies = (Action.CONVERT, Action.CLEAN)
    draft.changes = [item for item in draft.changes if not (item.action in of_copies and item.row_id in gone)]
