"""A whole repair: reads the user's files, finds their project, and has it built again."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN, Fix
from tts_datacheck.core.workspace import absolute
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import journal, store
from tts_datacheck.project.decisions import Patch, read_patches
from tts_datacheck.project.keys import keys_of
from tts_datacheck.project.looking import sounds_of
from tts_datacheck.project.options import build_name, to_keep
from tts_datacheck.project.record import REPAIRED
from tts_datacheck.repair import convert_dataset
from tts_datacheck.repair.builder import Builder
from tts_datacheck.repair.pack import archive
from tts_datacheck.repair.rounds import Round, RoundOnWrittenSet
from tts_datacheck.rules import require_known
from tts_datacheck.rules.registry import require_checked
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Corpus

_STAGING = ".datacheck-staging"


def fix(scan_options: ScanOptions, options: FixOptions, prober: Prober) -> Fix:
    out, given = check_request(scan_options, options)
    scan_options = replace(scan_options, out=out)
    with contextlib.ExitStack() as held:
        staging = None if options.dry_run else held.enter_context(working_in(out))
        refuse_unfinished(out)
        dataset, before = read_source(scan_options, options.to, prober)
        keys = keys_of(before.scan.rows)
        round_ = round_of(dataset, before, scan_options, options)
        round_ = replace(round_, given=(*_decided_for_merged(round_, out), *given))
        if staging and round_.project.folder != out:
            held.enter_context(working_in(round_.project.folder))
        builder = Builder(round_, before.scan, keys, prober, staging)
        if options.to:
            return builder.convert(convert_dataset.conversion(scan_options, options.to, dataset, before))
        if not options.apply and _needs_first_config(dataset, before):
            name = dataset.found.trainer.name
            return builder.convert(convert_dataset.conversion(scan_options, name, dataset, before))
        return builder.repair(_written_to(dataset, round_.folder), before if round_.folder == out else None)


def _decided_for_merged(round_: Round, out: Path) -> Iterator[Patch]:
    """The first set's project is the merger's. Each decision about another set joins it once."""
    targets = list(map(absolute, round_.scan_options.merge))
    for project in store.projects_in(out) if targets else ():
        if project.id != round_.project.id and any(
            item in targets for item in (project.source, project.options.target)
        ):
            edits = Round(project=project, name=REPAIRED, scan_options=project.options, options=project.repair).patches
            patches = (*map(Patch, project.decisions), *edits)
            yield from (replace(patch, id=f"{project.id}-{patch.digest}") for patch in patches)


def _needs_first_config(dataset: Dataset, before: Prediction) -> bool:
    """Whether it is a plain corpus, for a trainer whose config only a conversion writes."""
    trainer, context = dataset.found.trainer, dataset.found.context
    has_one = trainer.first_config and trainer.first_config(
        Corpus(absolute(context.options.root or "."), 1, has_phonemes=False)
    )
    return bool(has_one and before.setup.training.source_format and context.config is None)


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
    if options.pack:
        archive.require_free(absolute(options.pack))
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
            return RoundOnWrittenSet(project=project, name=own, scan_options=scan_options, options=options)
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


@contextlib.contextmanager
def working_in(folder: Path) -> Iterator[Path]:
    """Holds its lock, so the staging folder is this run's alone. What a killed run left goes with it."""
    with journal.locked(folder / journal.LOCK, words.shown(folder)):
        try:
            (folder / _STAGING).mkdir(exist_ok=True)
            yield folder / _STAGING
        finally:
            shutil.rmtree(folder / _STAGING, ignore_errors=True)
