"""A whole repair: scan, plan, commit, and scan what was written."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import Fix
from tts_datacheck.core.workspace import absolute
from tts_datacheck.measure.runner import Prober
from tts_datacheck.repair import apply, convert_dataset, decisions, journal, outcome, questions
from tts_datacheck.repair.commit import commit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import OutFiles, Output
from tts_datacheck.repair.plan import make_plan
from tts_datacheck.repair.repairs import buckets
from tts_datacheck.rules import findings_of, require_known
from tts_datacheck.rules.registry import require_checked
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset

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
            return outcome.nothing_to_repair(dataset, before, options, why)
        questions.ask_before_repair(dataset, before)
        if options.apply:
            apply.refuse_if_impossible(before.setup)
        if options.to and any(item.is_fault for item in findings_of(before.scan.findings, *buckets.rebucket.rules)):
            options = replace(options, rebucket=True)  # the user has no boundaries of their own to keep
        audio = (path for path in dataset.rows["audio"].drop_nulls() if path.startswith(self.out.as_posix()))
        inputs = (*_input_files(dataset), *(path for path in audio if "\0" not in path))
        output = Output(self.out, dataset.found.context.root, inputs)
        draft = Draft.begin(dataset, before, self.prober, options, output, self.staging, self.reviewed, origins)
        plan = make_plan(draft)
        if options.dry_run:
            output.check(plan.under_out)
            return outcome.describe(draft, plan, draft.judge(with_advice=True))
        with commit(plan, output, self.prober.workspace) as changed:
            return replace(outcome.describe(draft, plan, outcome.rescan(draft, plan.written)), changed=tuple(changed))

    def convert(self, scan_options: ScanOptions, trainer: str) -> Fix:
        conversion = convert_dataset.conversion(scan_options, trainer, self.prober)
        with tempfile.TemporaryDirectory() if self.options.dry_run else contextlib.nullcontext(self.out) as folder:
            output = Output(Path(folder), conversion.scan.root, _input_files(conversion.source))
            output.write(OutFiles(files={output.folder / name: data for name, data in conversion.files.items()}))
            converted = self.repair(conversion.load_from(output.folder, self.prober), conversion.origins)
        return conversion.reported(converted)


def _input_files(dataset: Dataset) -> list[Path]:
    context = dataset.found.context
    return [*context.files.lists, *([context.config.path] if context.config else [])]


@contextlib.contextmanager
def _staging_in(out: Path) -> Iterator[Path]:
    """Holds the lock on --out, so the staging folder is this run's alone. What a killed run left goes with it."""
    with journal.locked(out / journal.LOCK, words.shown(out)):
        try:
            (out / _STAGING).mkdir(exist_ok=True)
            yield out / _STAGING
        finally:
            shutil.rmtree(out / _STAGING, ignore_errors=True)
