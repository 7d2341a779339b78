"""A whole repair: scan the user's files, plan, commit, scan what was written, and record it."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN, Fix, Scan
from tts_datacheck.core.workspace import absolute
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import history, journal, store
from tts_datacheck.project.decisions import Patch, read_patches
from tts_datacheck.project.looking import sounds_of
from tts_datacheck.project.matching import decide, keys_of
from tts_datacheck.project.options import build_name, in_force, to_keep, with_root
from tts_datacheck.project.record import REPAIRED, Project
from tts_datacheck.repair import apply, convert_dataset, hand_edits, outcome, questions
from tts_datacheck.repair.commit import commit
from tts_datacheck.repair.convert_dataset import Conversion
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import OutFiles, Output
from tts_datacheck.repair.plan import Plan, make_plan
from tts_datacheck.repair.repairs import buckets
from tts_datacheck.repair.rounds import Round
from tts_datacheck.rules import findings_of, require_known
from tts_datacheck.rules.registry import require_checked
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction

_STAGING = ".datacheck-staging"


def fix(scan_options: ScanOptions, options: FixOptions, prober: Prober) -> Fix:
    out, given = check_request(scan_options, options)
    scan_options = replace(scan_options, out=out)
    with contextlib.ExitStack() as held:
        staging = None if options.dry_run else held.enter_context(working_in(out))
        refuse_unfinished(out)
        dataset, before = read_source(scan_options, options.to, prober)
        keys = keys_of(before.scan.rows)
        round_ = replace(round_of(dataset, before, scan_options, options), given=given)
        if staging and round_.project.folder != out:
            held.enter_context(working_in(round_.project.folder))
        builder = Builder(round_, before.scan, keys, prober, staging)
        if options.to:
            return builder.convert(convert_dataset.conversion(scan_options, options.to, dataset, before))
        return builder.repair(_written_to(dataset, round_.folder), before if round_.folder == out else None)


def read_source(options: ScanOptions, to: str | None, prober: Prober) -> tuple[Dataset, Prediction]:
    """The user's own files, for their own trainer."""
    if to:
        return convert_dataset.read_source(options, to, prober)
    dataset = pipeline.load(options, prober)
    return dataset, pipeline.judge(dataset, prober)


def check_request(scan_options: ScanOptions, options: FixOptions) -> tuple[Path, list[Patch]]:
    """Before any work. Returns --out, and what --decisions holds."""
    require_known(options.drop)
    require_checked(options.drop, scan_options.listen)
    if options.max_frames is not None and not options.rebucket:
        raise DatacheckError("--max-frames goes with --rebucket.")
    given = read_patches(absolute(options.decisions)) if options.decisions else []
    return absolute(scan_options.out or DEFAULT_OUT), given


def refuse_unfinished(out: Path) -> None:
    if warning := journal.unfinished(out):
        raise DatacheckError(warning)


def round_of(dataset: Dataset, before: Prediction, scan_options: ScanOptions, options: FixOptions) -> Round:
    out, scan, name = absolute(scan_options.out or DEFAULT_OUT), before.scan, name_build(dataset, before, options)
    source = scan.files.get(TRAIN) or dataset.found.context.target or scan.root
    for project in () if options.to else store.projects_in(out):
        if (own := project.build_holding(source)) is not None and name in (REPAIRED, own or name):
            return Round(project=project, name=own, scan_options=scan_options, options=options, on_written_set=True)
    project = store.project_of(
        out, source, to_keep(scan_options, scan.root), sounds_of(scan.rows), from_recordings=False
    )
    return Round(project=project, name=name, scan_options=scan_options, options=options)


def name_build(dataset: Dataset, before: Prediction, options: FixOptions) -> str:
    trainer = dataset.found.trainer
    is_converted = options.to or (before.setup.training.source_format and trainer.upstream)
    return build_name(options.to or trainer.name) if is_converted else REPAIRED


def _written_to(dataset: Dataset, folder: Path) -> Dataset:
    context = dataset.found.context
    context = replace(context, options=replace(context.options, out=folder))
    return replace(dataset, found=replace(dataset.found, context=context))


@dataclass(frozen=True)
class Builder:
    round: Round
    source: Scan  # of the user's own files
    keys: pl.DataFrame  # of its rows
    prober: Prober
    staging: Path | None  # None in a dry run

    def convert(self, conversion: Conversion) -> Fix:
        conversion = replace(conversion, options=replace(conversion.options, out=self.round.folder))
        with sources_output(self.round, conversion.before.scan.root, _input_files(conversion.source)) as output:
            output.write(OutFiles(files={output.folder / name: data for name, data in conversion.files.items()}))
            converted = self.repair(conversion.load_from(output.folder, self.prober), origins=conversion.origins)
        return conversion.reported(converted, output.folder)

    def repair(self, dataset: Dataset, before: Prediction | None = None, origins: pl.DataFrame | None = None) -> Fix:
        options, before = self.round.options, before or pipeline.judge(dataset, self.prober)
        if origins is not None:  # `prepare` converts too
            options = replace(options, to=dataset.found.trainer.name)
        if (why := questions.not_understood(dataset, before)) or not before.scan.training.rows:
            return outcome.nothing_to_repair(dataset, before, options, why)
        questions.ask_before_repair(dataset, before)
        if options.apply:
            apply.refuse_if_impossible(before.setup)
        if options.to and any(item.is_fault for item in findings_of(before.scan.findings, *buckets.rebucket.rules)):
            options = replace(options, rebucket=True)  # the user has no boundaries of their own to keep
        folder = self.round.folder.as_posix()
        audio = (path for path in dataset.rows["audio"].drop_nulls() if path.startswith(folder) and "\0" not in path)
        output = self.round.output(dataset.found.context.root, (*_input_files(dataset), *audio))
        decided = self.round.decided(self.keys)
        draft = Draft.begin(dataset, before, self.prober, options, output, self.staging, self.keys, decided, origins)
        plan = make_plan(draft)
        if options.dry_run:
            output.check(plan.under_out)
            self.round.remember_look(self.source.root)
            return self._told(outcome.describe(draft, plan, draft.judge(with_advice=True)), draft)
        return self._commit(draft, plan)

    def _commit(self, draft: Draft, plan: Plan) -> Fix:
        def begin() -> None:
            self.round.begin_writing(self.keys, draft.found_late, self.source.root)

        with commit(plan, draft.output, draft.out, self.prober.workspace, begin) as done:
            draft.todo += self.round.name_lost_edits(done.kept_aside, plan.written.config)
            options = outcome.options_to_rescan(draft, plan.written)
            result = outcome.describe(draft, plan, outcome.rescan(options, plan.written, self.prober))
            result = self._told(replace(result, changed=done.changed), draft)
            if not self.round.on_written_set:
                self._record(draft, plan, result, options)
                result = self._after_apply(result, draft, done.run, options) if done.run else result
            return result

    def _told(self, result: Fix, draft: Draft) -> Fix:
        """With the options in force, and what a report of it needs to carry the review on."""
        decided = decide(self.keys, draft.decided.all, draft.found_late) if draft.found_late else draft.decided
        review = None if self.round.on_written_set else self.round.review_state(self.keys, decided)
        options = in_force(self.round.scan_options, self.round.options)
        return replace(result, after=replace(result.after, review=review), options=options)

    def _record(self, draft: Draft, plan: Plan, result: Fix, options: ScanOptions) -> None:
        """After --apply the trainer's input is the user's own, in which no edit has to be read back."""
        decided = decide(self.keys, draft.decided.all, draft.found_late)
        own = hand_edits.save_rows(self.round.folder, result.after.rows, self.keys, self.source.rows)
        hand_edits.save_config(self.round.folder, None if result.applied else result.config)
        self.round.update_build(
            options=to_keep(options, result.after.root),
            asked=with_root(self.round.scan_options, self.source.root),
            command=result.train_command,
            todo=outcome.lasting_todo(plan, result),
            script_edit=plan.script_edit.instruction if plan.script_edit and result.awaits_script_edit else None,
            built_from=self.round.digest(self.source, self.keys, decided),
            rows=None if result.applied else own,
            in_place=result.applied,
            repair=replace(to_keep(self.round.options, self.source.root), speaker=None),
        )

    def _after_apply(self, result: Fix, draft: Draft, run: Path, options: ScanOptions) -> Fix:
        """The repaired files are now the set, and the settings that cured it are its own."""
        keys = keys_of(result.after.rows)
        decided = decide(self.keys, draft.decided.all, draft.found_late)

        def change(project: Project) -> Project:
            project = history.after_apply(
                project, run, decided, self.keys, keys.with_columns(result.after.rows["piece"])
            )
            kept = replace(project.options, settings=options.settings, val=options.val)
            return msgspec.structs.replace(project, options=kept, repair=replace(project.repair, speaker=None))

        project = store.update(self.round.project, change)
        rows = result.after.rows.with_columns(id="row", piece=pl.lit(None, pl.String))
        now = replace(self.round, project=project, given=())
        keys, after = keys_of(rows), replace(result.after, rows=rows)
        return replace(result, after=replace(after, review=now.review_state(keys, now.decided(keys))))


@contextlib.contextmanager
def sources_output(round_: Round, root: Path, inputs: Sequence[Path]) -> Iterator[Output]:
    """For the lists that a conversion starts from. A dry run needs them too, and leaves the written set as it is."""
    if not round_.options.dry_run:
        yield round_.output(root, inputs)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Output(Path(folder), inputs, {}, [], lambda files: None)


def _input_files(dataset: Dataset) -> list[Path]:
    context = dataset.found.context
    return [*context.files.lists, *([context.config.path] if context.config else [])]


@contextlib.contextmanager
def working_in(folder: Path) -> Iterator[Path]:
    """Holds its lock, so the staging folder is this run's alone. What a killed run left goes with it."""
    with journal.locked(folder / journal.LOCK, words.shown(folder)):
        try:
            (folder / _STAGING).mkdir(exist_ok=True)
            yield folder / _STAGING
        finally:
            shutil.rmtree(folder / _STAGING, ignore_errors=True)
