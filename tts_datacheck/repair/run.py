"""A whole repair: scan, plan, commit, and scan what was written."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN, Fix, Scan
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.context import Context
from tts_datacheck.measure.runner import Prober
from tts_datacheck.repair import apply, convert_dataset, decisions, journal, questions, sidecars, write
from tts_datacheck.repair.boundaries import ScriptEdit, is_stored
from tts_datacheck.repair.commit import Committed, commit, input_files
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import DryOutput, Output
from tts_datacheck.repair.plan import Plan, plan
from tts_datacheck.repair.repairs import buckets
from tts_datacheck.repair.write import Written
from tts_datacheck.rules import findings_of, is_of, require_known, splits
from tts_datacheck.rules.registry import require_checked
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Launch, Stage

_STAGING = ".datacheck-staging"


def fix(scan_options: ScanOptions, options: FixOptions, prober: Prober) -> Fix:
    require_known(options.drop)
    require_checked(options.drop, scan_options.listen)
    out = absolute(scan_options.out or DEFAULT_OUT)
    reviewed = decisions.read_decisions(absolute(options.decisions)) if options.decisions else []
    with contextlib.nullcontext() if options.dry_run else _staging_in(out) as staging:
        if warning := journal.unfinished(out):
            raise DatacheckError(warning)
        run = _Run(options, prober, out, staging, reviewed)
        scan_options = replace(scan_options, out=out)
        return run.convert(scan_options, options.to) if options.to else run.repair(pipeline.load(scan_options, prober))


@dataclass(frozen=True)
class _Run:
    options: FixOptions
    prober: Prober
    out: Path
    staging: Path | None  # None in a dry run
    reviewed: list[decisions.Decision]

    def repair(self, dataset: Dataset, origins: pl.DataFrame | None = None) -> Fix:
        options = self.options
        before = pipeline.judge(dataset, self.prober)
        if (why := questions.not_understood(dataset, before)) or not before.scan.training.rows:
            return _nothing_to_repair(dataset, before, options, why)
        questions.ask_before_repair(dataset, before)
        if options.apply:
            apply.refuse_if_impossible(before.setup)
        if options.to and any(item.is_fault for item in findings_of(before.scan.findings, *buckets.rebucket.rules)):
            options = replace(options, rebucket=True)  # the user has no boundaries of their own to keep
        output = (DryOutput if options.dry_run else Output)(self.out, dataset.found.context.root, input_files(dataset))
        output.inputs |= {
            os.path.realpath(path)
            for path in dataset.rows["audio"].drop_nulls()
            if path.startswith(self.out.as_posix()) and "\0" not in path
        }
        draft = Draft.begin(dataset, before, self.prober, options, output, self.staging, self.reviewed)
        planned = plan(replace(draft, origins=origins))
        with commit(planned, output) as committed:
            return _result(planned, committed)

    def convert(self, scan_options: ScanOptions, trainer: str) -> Fix:
        conversion = convert_dataset.conversion(scan_options, trainer, self.prober)
        with tempfile.TemporaryDirectory() if self.options.dry_run else contextlib.nullcontext(self.out) as folder:
            output = Output(Path(folder), conversion.scan.root, input_files(conversion.source))
            output.write(conversion.files)
            output.save()
            converted = self.repair(
                pipeline.load_found(conversion.found_in(output.folder), self.prober), conversion.origins
            )
        return conversion.reported(converted)


@contextlib.contextmanager
def _staging_in(out: Path) -> Iterator[Path]:
    """Holds the lock on --out, so the staging folder is this run's alone. What a killed run left goes with it."""
    with journal.locked(out / journal.LOCK, words.shown(out)):
        try:
            (out / _STAGING).mkdir(exist_ok=True)
            yield out / _STAGING
        finally:
            shutil.rmtree(out / _STAGING, ignore_errors=True)


def _result(planned: Plan, committed: Committed) -> Fix:
    draft, edit, written = planned.draft, planned.script_edit, committed.written
    dry_run, out = draft.options.dry_run, draft.output.folder
    rescanned = draft.judge(with_advice=True) if dry_run else _rescan(draft, written)
    after = sidecars.with_lost(_with_origins_of(draft.before, rescanned.scan), draft)
    patch = out / write.PATCH if edit and edit.patch else None
    # Flags name the files, so such a command has to come from the files that were written.
    launch = (rescanned if draft.dataset.found.trainer.takes_flags else draft).setup.launch
    applied = committed.in_place and not dry_run
    return Fix(
        target=written.target,
        config=written.config,
        boundaries=list(draft.chosen) if draft.chosen else None,
        patch=patch,
        changes=planned.changes,
        before=draft.before,
        after=after,
        validation=written.validation,
        set_aside=out / write.SET_ASIDE,
        todo=tuple(dict.fromkeys(_todo(draft, after, launch, written.config, edit, patch, committed.in_place))),
        disk_bytes=committed.disk_bytes,
        dry_run=dry_run,
        applied=applied,
        settings=written.flags,
        train_command=launch_command(launch, written.config, draft.context) if _can_launch(draft, launch) else (),
        rows_set_aside=draft.aside.height,
        patched_script=edit.path if edit and applied else None,
        changed=committed.changed,
        awaits_script_edit=bool(edit and not (committed.in_place and edit.path)),
        failed_conversions=draft.failed_conversions,
    )


def _can_launch(draft: Draft, launch: Launch) -> bool:
    """A fork gets its relative's command only if it has that script."""
    scripts = (draft.context.root / part for part in launch.command[1:2] if part.endswith(".py"))
    return not draft.refused and (not draft.is_fork or all(map(os.path.isfile, scripts)))


def launch_command(launch: Launch, config: Path | None, context: Context) -> tuple[str, ...]:
    if config is None:
        return () if "{config}" in launch.command else launch.command
    out = absolute(context.options.out or DEFAULT_OUT)
    paths = {"{config}": config, **{f"{{out}}/{name}": out / name for name in launch.files}}
    return tuple(context.named(paths[part]) if part in paths else part for part in launch.command)


def _rescan(draft: Draft, written: Written) -> Prediction:
    """What was written is scanned like anyone's files, on the understanding that the script gets its edit."""
    context, setup = draft.dataset.found.context, draft.setup
    asked = context.options
    finds_own_config = setup.training.format.naming is Naming.KEY and asked.config is None
    own_validation = None if asked.val == context.target else asked.val
    options = replace(
        asked,
        target=written.target,
        config=None if finds_own_config else written.config,
        val=None if written.config and written.validation else written.validation or own_validation,
        columns=asked.columns if setup.stage is Stage.PLAIN and not setup.training.source_format else (),
        settings=written.flags,
        one_speaker=False,
        root=context.root,
        trainer=asked.trainer if finds_own_config else draft.dataset.found.trainer.name,
        script=setup.script,
        boundaries=(None if is_stored(draft) else draft.chosen) if draft.chosen else asked.boundaries,
        out=None,
    )
    return pipeline.scan(options, draft.prober, patched=True)


def _with_origins_of(before: Scan, after: Scan) -> Scan:
    """The rescan is told what the first scan worked out, but the user gave no such flags."""
    earlier = {item.name: item for item in before.settings if item.name in ("trainer", "root", "script")}
    return replace(after, settings=tuple(earlier.get(item.name, item) for item in after.settings))


def _todo(
    draft: Draft,
    after: Scan,
    launch: Launch,
    config: Path | None,
    edit: ScriptEdit | None,
    patch: Path | None,
    applied: bool,
) -> Iterator[str]:
    """What only the user can do."""
    if edit and not (applied and edit.path):
        why = "The boundaries are written in the training script, which ignores the new ones until you make this edit."
        ways = (
            f"\nOr run `{words.command(['git', 'apply', words.relative(patch, after.root)])}` in the checkout, or add"
            " --apply."
            if patch
            else ""
        )
        yield f"{why}\n{edit.instruction}{ways}"
    yield from draft.todo
    yield from _remaining(after)
    if draft.is_fork and not (draft.refused or applied):
        yield "This looks like a fork. If it has a training command of its own, use that on the repaired files."
    if not draft.refused:
        named = words.command([draft.context.named(config)]) if config else "{config}"
        yield from (reminder.replace("{config}", named) for reminder in launch.reminders)
        yield from () if applied else launch.reminders_unless_applied


def _remaining(scan: Scan) -> Iterator[str]:
    """A leak is often meant, so no repair cures it unasked."""
    left = (item for item in scan.findings if item.effect != "advice" or is_of(item, splits.validation_leak))
    return (f"{finding.message} {finding.advice}" for finding in left)


def _nothing_to_repair(dataset: Dataset, before: Prediction, options: FixOptions, why: str | None) -> Fix:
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
        todo=(*filter(None, [why]), *_remaining(before.scan)),
        disk_bytes=0,
        dry_run=options.dry_run,
    )
