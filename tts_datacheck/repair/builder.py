"""Makes one build: plans it, commits it, scans what was written, and records that."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import Action, Fix, Scan
from tts_datacheck.core.workspace import absolute
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import history, store
from tts_datacheck.project.keys import digest_of_sounds, keys_of
from tts_datacheck.project.looking import sounds_of
from tts_datacheck.project.matching import Decided, decide
from tts_datacheck.project.options import in_force, to_keep, with_root
from tts_datacheck.project.record import UNNAMED, AppliedRun, Project
from tts_datacheck.repair import apply, hand_edits, outcome, questions
from tts_datacheck.repair.commit import commit
from tts_datacheck.repair.convert_dataset import Conversion
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import OutFiles, Output
from tts_datacheck.repair.pack import archive
from tts_datacheck.repair.plan import Plan, make_plan
from tts_datacheck.repair.planned_clips import PlannedClips
from tts_datacheck.repair.repairs import buckets
from tts_datacheck.repair.rounds import Round, RoundOnWrittenSet
from tts_datacheck.rules import findings_of
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction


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
        dataset = dataset.of_set(self.round.project, self.round.name)
        draft = Draft.begin(dataset, before, self.prober, options, output, self.staging, self.keys, decided, origins)
        draft.source = self.source
        draft.was_converted = bool(self.round.project.builds.keys() - {self.round.name, UNNAMED})
        try:
            plan = make_plan(draft)
        finally:
            PlannedClips(draft).tidy()
        draft.todo += self.round.name_doubtful_edits()
        if options.dry_run:
            output.check(plan.under_out)
            self.round.note_dry_run(self.source.root)
            return self._told(outcome.describe(draft, plan, draft.judge(with_advice=True)), draft)
        return self._packed(self._commit(draft, plan), outcome.options_to_rescan(draft, plan.written))

    def _packed(self, result: Fix, options: ScanOptions) -> Fix:
        if (name := self.round.options.pack) is None:
            return result
        if result.after.verdict == "crash":
            return replace(result, todo=(*result.todo, "Nothing was packed, as the set would not train yet."))
        archive.pack(options, self.prober, absolute(name), self.round)
        return replace(result, pack=absolute(name))

    def _commit(self, draft: Draft, plan: Plan) -> Fix:
        def begin() -> None:
            self.round.begin_writing(self.keys, draft.found_late, self.source.root)

        with commit(plan, draft.output, draft.out, self.prober.workspace, begin) as done:
            draft.todo += self.round.name_lost_edits(done.kept_aside, plan.written.config)
            options = outcome.options_to_rescan(draft, plan.written)
            result = outcome.describe(draft, plan, outcome.rescan(options, plan.written, self.prober, self.round))
            result = self._told(replace(result, changed=done.changed), draft)
            if isinstance(self.round, RoundOnWrittenSet):
                self.round.follow(result)
                return result
            self._record(draft, plan, result, options)
            return self._after_apply(result, draft, done.run, options) if result.applied else result

    def _decided(self, draft: Draft) -> Decided:
        return decide(self.keys, draft.decided.all, draft.found_late) if draft.found_late else draft.decided

    def _carried_out(self, draft: Draft) -> Decided:
        """A cut that failed is still to be made."""
        decided = self._decided(draft)
        done = {change.row_id for change in draft.changes if change.action in (Action.CUT, Action.SET_ASIDE)}
        rows = {place: item for place, item in decided.of_rows.items() if place[0] in done or not item.cuts}
        return replace(decided, of_rows=rows)

    def _told(self, result: Fix, draft: Draft) -> Fix:
        """With the options in force, and what a report of it needs to carry the review on."""
        after = replace(result.after, review=self.round.review_state(self.keys, self._decided(draft)))
        return replace(result, after=after, options=in_force(self.round.scan_options, self.round.options))

    def _record(self, draft: Draft, plan: Plan, result: Fix, options: ScanOptions) -> None:
        """After --apply the trainer's input is the user's own, in which no edit has to be read back."""
        folder, root = self.round.folder, self.source.root
        earlier = self.round.build if self.round.project.applied else None  # whose phonemes are now the user's own
        hand_edits.save_config(folder, None if result.applied else result.config)
        self.round.update_build(
            options=to_keep(options, result.after.root),
            asked=with_root(self.round.scan_options, root),
            repair=to_keep(replace(self.round.options, speaker=None) if result.applied else self.round.options, root),
            command=result.train_command,
            steps=result.train_steps,
            option_of_key=dict(draft.setup.resolved.option_of_key),
            todo=outcome.lasting_todo(result),
            notes=result.notes,
            on_inference=draft.on_inference or (earlier.on_inference if earlier else ()),
            script_edit=plan.script_edit.instruction if plan.script_edit and result.script_edit else None,
            rows_trained=result.after.training.rows_trained,
            built_from="" if result.applied else self.round.digest(self.source, self.keys, self._decided(draft)),
            sounds_left=digest_of_sounds(result.after.rows) if result.applied else "",
            rows=None
            if result.applied
            else hand_edits.save_rows(folder, result.after.rows, self.keys, self.source.rows),
            in_place=result.applied,
        )

    def _after_apply(self, result: Fix, draft: Draft, run: Path | None, options: ScanOptions) -> Fix:
        """The repaired files are now the set, and the settings that cured it are its own, even if no file changed."""
        pieces = keys_of(result.after.rows).with_columns(result.after.rows["piece"])

        def change(project: Project) -> Project:
            kept = replace(project.options, settings=options.settings, val=options.val, batch_size=options.batch_size)
            if run:
                applied = AppliedRun(folder=run, sounds=self.round.project.sounds, options=(project.options, kept))
                project = history.after_apply(project, applied, self._carried_out(draft), self.keys, pieces)
            return msgspec.structs.replace(project, options=kept, repair=replace(project.repair, speaker=None))

        repaired = store.with_repaired_sounds(self.round.project, sounds_of(result.after.rows))
        now = replace(self.round, project=store.update(repaired, change), given=())
        rows = result.after.rows.with_columns(id="row", piece=pl.lit(None, pl.String))
        keys = keys_of(rows)
        return replace(result, after=replace(result.after, rows=rows, review=now.review_state(keys, now.decided(keys))))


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
