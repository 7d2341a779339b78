"""Orders the phases of a repair. Each sees the set as the one before left it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import xxhash

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN, Fix, Scan
from tts_datacheck.formats.base import Naming
from tts_datacheck.measure.runner import Prober
from tts_datacheck.predict import pipeline
from tts_datacheck.predict.pipeline import Dataset, Prediction
from tts_datacheck.repair import apply, boundaries, decisions, fixers, journal, write
from tts_datacheck.repair.audio import convert_audio
from tts_datacheck.repair.boundaries import ScriptEdit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.drop import set_aside_faults
from tts_datacheck.repair.output import DryOutput, Output
from tts_datacheck.repair.relink import relink
from tts_datacheck.repair.speakers import correct_speakers
from tts_datacheck.repair.split import fill_validation
from tts_datacheck.repair.write import Written
from tts_datacheck.rules import require_known


def fix(scan_options: ScanOptions, options: FixOptions, prober: Prober) -> Fix:
    require_known(options.drop)
    out = Path(os.path.abspath(scan_options.out or DEFAULT_OUT))
    reviewed = decisions.read_decisions(options.decisions) if options.decisions else []
    with contextlib.nullcontext() if options.dry_run else journal.locked(out / journal.LOCK, words.shown(out)):
        if warning := journal.unfinished(out):
            raise DatacheckError(warning)
        dataset = pipeline.load(replace(scan_options, out=out), prober)
        before = pipeline.judge(dataset, prober)
        if not before.scan.training.rows:
            return _nothing_to_repair(dataset, before, options)
        if options.apply:
            apply.refuse_if_impossible(before.setup)
        inputs = _input_stamps(dataset)
        output = (DryOutput if options.dry_run else Output)(out, dataset.found.context.root, inputs)
        output.inputs |= {
            os.path.realpath(path)
            for path in dataset.rows["audio"].drop_nulls()
            if path.startswith(out.as_posix()) and "\0" not in path
        }
        draft = Draft.begin(dataset, before.setup, prober, options)
        chosen = _repair(draft, before.scan, output, reviewed)
        return _finish(draft, before.scan, output, chosen, inputs)


def _repair(draft: Draft, before: Scan, output: Output, reviewed: list[decisions.Decision]) -> tuple[int, ...] | None:
    fixers.rewrite(draft, before)
    unmatched = decisions.apply_decisions(draft, reviewed)
    fixers.store_batch_size(draft)
    fixers.correct_config(draft)
    if draft.options.rebucket:
        boundaries.open_limits(draft)
    relink(draft)
    fixers.replace_symbols(draft)
    fixers.correct_languages(draft)
    correct_speakers(draft)
    fixers.correct_config(draft)
    earlier = draft.edits.get(tuple((draft.setup.needs.text_limit_key or "").split(".")))
    limit = fixers.raise_text_limit(draft)
    convert_audio(draft, output)
    if unmatched := decisions.apply_decisions(draft, unmatched):
        draft.todo.append(
            f"No row matches your decisions on {words.some(item.path for item in unmatched)}. Review them in the new"
            " report."
        )
    set_aside_faults(draft)
    if not draft.refused:
        fill_validation(draft)
    if limit is not None:
        fixers.settle_text_limit(draft, limit, earlier)
    chosen = boundaries.rebucket(draft) if draft.options.rebucket else None
    fixers.correct_config(draft, final=True)
    draft.changes[:0] = write.config_changes(draft)
    return chosen


def _finish(
    draft: Draft, before: Scan, output: Output, chosen: tuple[int, ...] | None, inputs: dict[Path, object]
) -> Fix:
    options = draft.options
    edit = boundaries.script_edit(draft, chosen)
    written = write.write_out(draft, output, edit)
    disk_bytes = sum(output.sizes.values())
    applies = options.apply and not draft.refused
    with contextlib.ExitStack() as in_place:
        if applies:
            transaction, written = apply.plan(draft, edit, output.folder)
            disk_bytes += sum(
                os.path.getsize(item.path) for item in transaction.operations if os.path.isfile(item.path)
            )
            if not options.dry_run:
                in_place.enter_context(_put_in_place(transaction, output.folder, inputs, draft.prober))
        after = draft.judge(with_advice=True).scan if options.dry_run else _rescan(draft, written, chosen, applies)
    after = _with_origins_of(before, after)
    patch = output.folder / write.PATCH if edit and edit.patch else None
    launch = draft.setup.launch.command if written.config and not draft.refused else ()
    return Fix(
        target=written.target,
        config=written.config,
        boundaries=list(chosen) if chosen else None,
        patch=patch,
        changes=tuple(draft.changes),
        before=before,
        after=after,
        validation=written.validation,
        set_aside=output.folder / write.SET_ASIDE,
        todo=tuple(dict.fromkeys(_todo(draft, after, edit, patch, applies))),
        disk_bytes=disk_bytes,
        dry_run=options.dry_run,
        applied=applies and not options.dry_run,
        train_command=tuple(
            write.listed(written.config, after.root) if part == "{config}" and written.config else part
            for part in launch
        ),
        rows_set_aside=draft.aside.height,
    )


def _input_stamps(dataset: Dataset) -> dict[Path, object]:
    config = dataset.found.context.config
    files = [*dataset.found.context.files.lists, *([config.path] if config else [])]
    return {path: _stamp(path) for path in files}


def _stamp(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return status and (status.st_size, status.st_mtime_ns)


@contextlib.contextmanager
def _put_in_place(
    transaction: journal.Transaction, out: Path, inputs: dict[Path, object], prober: Prober
) -> Iterator[None]:
    """Runs with different --out can aim at one set, so the set has a lock of its own."""
    name = xxhash.xxh64_hexdigest(os.fsencode(os.path.realpath(next(iter(inputs)))))
    with journal.locked(Path(tempfile.gettempdir()) / f"datacheck-{name}.lock", "this dataset"):
        for path, stamp in inputs.items():
            if _stamp(path) != stamp and not path.is_relative_to(out):
                raise DatacheckError(
                    f"{words.shown(path)} changed while the repair ran, so nothing was put in place. Run it again."
                )
        with journal.applying(out, transaction, prober.workspace.stop_if_cancelled):
            yield


def _rescan(draft: Draft, written: Written, chosen: tuple[int, ...] | None, applied: bool) -> Scan:
    """What was written is scanned like anyone's files, on the understanding that the script gets its edit."""
    context, setup = draft.dataset.found.context, draft.setup
    asked = context.options
    finds_own_config = setup.training.format.naming is Naming.KEY and asked.config is None
    options = replace(
        asked,
        target=written.target,
        config=None if finds_own_config else written.config,
        val=None if written.config and written.validation else written.validation or asked.val,
        root=context.root,
        trainer=asked.trainer if finds_own_config else draft.dataset.found.trainer.name,
        script=setup.script,
        boundaries=(None if written.config else chosen) if chosen else asked.boundaries,
        out=None,
    )
    return pipeline.scan(options, draft.prober, patched=True).scan


def _with_origins_of(before: Scan, after: Scan) -> Scan:
    """The rescan is told what the first scan worked out, but the user gave no such flags."""
    earlier = {item.name: item for item in before.settings if item.name in ("trainer", "root", "script")}
    return replace(after, settings=tuple(earlier.get(item.name, item) for item in after.settings))


def _todo(draft: Draft, after: Scan, edit: ScriptEdit | None, patch: Path | None, applied: bool) -> Iterator[str]:
    """What only the user can do."""
    if edit and not (applied and edit.path):
        why = "The boundaries are written in the training script, which ignores the new ones until you make this edit."
        ways = (
            f"\nOr run `{words.command(['git', 'apply', write.listed(patch, after.root)])}` in the checkout, or add"
            " --apply."
            if patch
            else ""
        )
        yield f"{why}\n{edit.instruction}{ways}"
    yield from draft.todo
    yield from _remaining(after)
    if not draft.refused:
        yield from draft.setup.launch.reminders
        yield from () if applied else draft.setup.launch.reminders_unless_applied


def _remaining(scan: Scan) -> Iterator[str]:
    return (f"{finding.message} {finding.advice}" for finding in scan.findings if finding.effect != "advice")


def _nothing_to_repair(dataset: Dataset, before: Prediction, options: FixOptions) -> Fix:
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
        todo=tuple(_remaining(before.scan)),
        disk_bytes=0,
        dry_run=options.dry_run,
    )
