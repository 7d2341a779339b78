"""What a repair tells its caller: the files, their scan, and what is left to do."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message, phrases, sentences
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN, VALIDATION, Action, Fix, Scan
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.base import Context, Naming
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project.record import Build
from tts_datacheck.repair import out_files, questions, settings, sidecars
from tts_datacheck.repair.boundaries import ScriptEdit, is_stored
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import with_hidden_clipping
from tts_datacheck.repair.out_files import Written
from tts_datacheck.repair.plan import Plan
from tts_datacheck.repair.rounds import Round
from tts_datacheck.rules import is_of, splits
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Launch, Stage


def describe(draft: Draft, plan: Plan, rescanned: Prediction) -> Fix:
    edit, written, in_place = plan.script_edit, plan.written, plan.in_place is not None
    dry_run, out = draft.options.dry_run, draft.output.folder
    after = sidecars.with_lost(_with_origins_of(draft.before, rescanned.scan), draft)
    after = with_hidden_clipping(after, draft, rescanned.setup)
    patch = out / out_files.PATCH if edit and edit.patch else None
    # Flags name the files, so such a command has to come from the files that were written.
    launch = (rescanned if draft.dataset.found.trainer.takes_flags else draft).setup.launch
    applied = in_place and not dry_run
    can_launch = _can_launch(draft, launch) and (in_place or not _reads_other_files(plan, launch, after.root))
    asked = _ask_for_edit(edit, patch, draft) if edit and not (in_place and edit.path) else None
    notes = tuple(dict.fromkeys(_notes(draft)))
    todo = (*filter(None, [asked]), *_todo(draft, after, launch, written.config, in_place), *notes)
    return Fix(
        target=written.target,
        config=written.config,
        boundaries=list(draft.chosen) if draft.chosen else None,
        patch=patch,
        changes=plan.changes,
        before=draft.before,
        after=after,
        validation=written.validation,
        set_aside=out / out_files.SET_ASIDE,
        todo=tuple(dict.fromkeys(todo)),
        disk_bytes=plan.disk_bytes,
        dry_run=dry_run,
        applied=applied,
        settings=written.flags,
        ranking=draft.ranking,
        notes=notes,
        train_command=launch_command(launch, written.config, draft.context) if can_launch else (),
        train_steps=launch_steps(launch, written.config, draft.context) if can_launch else (),
        rows_set_aside=draft.aside.height,
        patched_script=edit.path if edit and applied else None,
        script_edit=asked,
        failed_conversions=draft.failed_conversions,
    )


def _can_launch(draft: Draft, launch: Launch) -> bool:
    """A fork gets its relative's command only if it has that script."""
    scripts = (draft.context.root / part for part in launch.command[1:2] if part.endswith(".py"))
    return not draft.refused and (not draft.is_fork or all(map(os.path.isfile, scripts)))


def _reads_other_files(plan: Plan, launch: Launch, root: Path) -> bool:
    """Whether the trainer would find the unrepaired ones, in the only place where it looks."""
    is_changed = any(change.action is not Action.EDIT_COMMAND for change in plan.changes)
    return is_changed and any(os.path.isfile(root / place) for place in launch.places)


def launch_command(launch: Launch, config: Path | None, context: Context) -> tuple[str, ...]:
    return _filled_in(launch.command, launch, config, context)


def launch_steps(launch: Launch, config: Path | None, context: Context) -> tuple[tuple[str, ...], ...]:
    return tuple(filter(None, (_filled_in(step, launch, config, context) for step in launch.steps)))


def _filled_in(command: tuple[str, ...], launch: Launch, config: Path | None, context: Context) -> tuple[str, ...]:
    if config is None:
        return () if "{config}" in command else command
    out = absolute(context.options.out or DEFAULT_OUT)
    paths = {"{config}": config, **{f"{{out}}/{name}": out / name for name in launch.files}}
    return tuple(context.named(paths[part]) if part in paths else part for part in command)


def options_to_rescan(draft: Draft, written: Written) -> ScanOptions:
    context, setup = draft.dataset.found.context, draft.setup
    asked = context.options
    finds_own_config = setup.training.format.naming is Naming.KEY and asked.config is None
    own_validation = None if asked.val == context.target else asked.val
    return replace(
        asked,
        target=written.target,
        merge=(),
        config=None if finds_own_config else written.config,
        val=None if written.config and written.validation else written.validation or own_validation,
        columns=asked.columns if setup.stage is Stage.PLAIN and not setup.training.source_format else (),
        settings=written.flags,
        batch_size=None if settings.stores_batch_size(draft) else draft.batch_size_flag,
        one_speaker=False,
        speaker_level=None,
        root=context.root,
        trainer=draft.name_trainer(),
        script=setup.script,
        boundaries=(None if is_stored(draft) else draft.chosen) if draft.chosen else asked.boundaries,
        out=None,
    )


def rescan(options: ScanOptions, written: Written, prober: Prober, round_: Round) -> Prediction:
    """What was written is scanned like anyone's files, on the understanding that the script gets its edit."""
    found = pipeline.judge(pipeline.load(options, prober, patched=True).of_set(round_.project, round_.name), prober)
    # Rows that share a clip are told apart by their order. A list that is its own validation list is read twice.
    nth = pl.int_range(pl.len()).over("audio")
    ids = written.ids.sort(pl.col("split") == VALIDATION, maintain_order=True).drop("split").with_columns(nth=nth)
    last = pl.col("audio").replace_strict(
        dict(ids.drop_nulls("audio")["audio", "nth"].rows()), default=0, return_dtype=pl.Int64
    )
    rows = found.scan.rows.drop("id").with_columns(nth=pl.min_horizontal(nth, last))
    rows = rows.join(ids, on=("audio", "nth"), how="left", maintain_order="left").drop("nth")
    return replace(found, scan=replace(found.scan, rows=rows))


def as_recorded(build: Build, source: Scan, found: Prediction) -> Fix:
    """An earlier repair, with a fresh scan of its files. The edit to the script is due until the script shows it."""
    assert build.options and build.options.target
    site = found.setup.sampler.site if found.setup.sampler else None
    edit = None if site and site.reads_config else build.script_edit
    return Fix(
        target=build.options.target,
        config=build.options.config,
        boundaries=None,
        patch=None,
        changes=(),
        before=source,
        after=found.scan,
        validation=build.options.val,
        set_aside=None,
        todo=(*filter(None, [edit]), *build.todo, *remaining(found.scan)),
        notes=build.notes,
        disk_bytes=0,
        applied=build.in_place,
        train_command=build.command,
        train_steps=build.steps,
        script_edit=edit,
    )


def lasting_todo(result: Fix) -> tuple[str, ...]:
    """Those that no later scan can tell to be done, and so are recorded."""
    passing = {result.script_edit, *remaining(result.after)}
    return tuple(item for item in result.todo if item not in passing)


def _ask_for_edit(edit: ScriptEdit, patch: Path | None, draft: Draft) -> str:
    why = "The boundaries are written in the training script, which ignores the new ones until you make this edit."
    command = words.command(["git", "apply", words.relative(patch, draft.context.root)]) if patch else None
    other_ways = Message("Or run `{command}` in the checkout, or add --apply.", command=command) if command else ""
    if command and draft.setup.training.source_format:  # a new set cannot be applied
        other_ways = Message("Or run `{command}` in the checkout.", command=command)
    return phrases("\n", (why, edit.instruction, other_ways))


def _with_origins_of(before: Scan, after: Scan) -> Scan:
    """The rescan is told what the first scan worked out, but the user gave no such flags."""
    earlier = {item.name: item for item in before.settings if item.name in ("trainer", "root", "script")}
    return replace(after, settings=tuple(earlier.get(item.name, item) for item in after.settings))


def _notes(draft: Draft) -> Iterator[str]:
    yield from (*draft.notes, *draft.on_inference)
    if questions.skips_val(draft.dataset, draft.judge()):
        yield "The list given with --val was left as it is, as this trainer does not read one at this stage."


def _todo(draft: Draft, after: Scan, launch: Launch, config: Path | None, applied: bool) -> Iterator[str]:
    """What only the user can do."""
    yield from draft.todo
    yield from remaining(after)
    if draft.is_fork and not (draft.refused or applied):
        yield "This looks like a fork. If it has a training command of its own, use that on the repaired files."
    if not draft.refused:
        yield from reminders(launch, config, draft.context, applied)


def reminders(launch: Launch, config: Path | None, context: Context, applied: bool) -> Iterator[str]:
    named = words.command([context.named(config)]) if config else "{config}"
    yield from (_with_config(as_message(reminder), named) for reminder in launch.reminders)
    yield from () if applied else launch.reminders_unless_applied


def _with_config(reminder: Message, config: str) -> Message:
    if reminder.values.get("config") != "{config}":
        return reminder
    return Message(reminder.template, **{**reminder.values, "config": config})


def remaining(scan: Scan) -> Iterator[str]:
    """A leak is often meant, so no repair cures it unasked."""
    left = (item for item in scan.findings if item.effect != "advice" or is_of(item, splits.validation_leak))
    return (sentences(finding.message, finding.advice) for finding in left)


def nothing_to_repair(dataset: Dataset, before: Prediction, options: FixOptions, why: str | None) -> Fix:
    if why and before.scan.verdict == "ok":
        raise DatacheckError(why)
    context = dataset.found.context
    return Fix(
        target=context.target or before.scan.files.get(TRAIN) or context.root,
        config=context.config.path if context.config else None,
        boundaries=None,
        patch=None,
        changes=(),
        before=before.scan,
        after=before.scan,
        validation=None,
        set_aside=None,
        todo=(*filter(None, [why]), *remaining(before.scan)),
        disk_bytes=0,
        dry_run=options.dry_run,
    )
