"""Looks at a project as its files now are. It changes no written set, and what it finds knows when it is stale."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

import polars as pl
from msgspec import structs

from tts_datacheck.api.failures import explained
from tts_datacheck.api.run import naming_rivals
from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.core.results import VALIDATION, Fix, Origin, Scan
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.diagnose.source_faults import mention
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import looking, store
from tts_datacheck.project.keys import keys_of
from tts_datacheck.project.matching import Decided
from tts_datacheck.project.options import with_root
from tts_datacheck.project.record import Build, Project
from tts_datacheck.recordings.cutting import cutting
from tts_datacheck.recordings.result import Prepared
from tts_datacheck.recordings.run import write_set
from tts_datacheck.repair import outcome, run
from tts_datacheck.repair.rounds import Round
from tts_datacheck.report import table
from tts_datacheck.scanning import candidates, pipeline
from tts_datacheck.scanning.comparison import with_comparison
from tts_datacheck.scanning.pipeline import Dataset, Prediction

# Firefox cannot scroll through a taller table.
_MOST_ROWS, _MOST_BYTES = 500_000, 200_000_000
_NUMBERS = itertools.count(1)
_OVERRIDES = (Origin.SET_FLAG, Origin.BATCH_SIZE_FLAG, Origin.SAMPLE_RATE_FLAG)


@dataclass(frozen=True)
class Basis:
    """The files that a result rests on."""

    stamps: dict[str, object]
    listings: dict[Path, set[str]]  # of the folders that are sets

    @classmethod
    def of(cls, datasets: Iterable[tuple[Dataset, Prediction]], recordings: Path | None = None) -> "Basis":
        paths, folders = set[str](), [recordings] if recordings else []
        for dataset, found in datasets:
            columns = found.scan.rows.select("audio", pl.col("^.*_path$"))
            paths |= {path for column in columns for path in column.drop_nulls()}
            paths |= set(map(str, (*dataset.found.context.files.stamps, *found.scan.files.values())))
            folders += found.scan.files.values()
            if any(storage.stamp(path) != stamp for path, stamp in dataset.found.context.files.stamps.items()):
                return cls({"": "it changed while it was read"}, {})
        listings = {folder: set(walk_files(folder)) for folder in folders if folder.is_dir()}
        paths = paths.union(*listings.values()).difference(map(str, listings))
        paths |= set(map(str, recordings.parent.glob(f"{recordings.stem}.*"))) if recordings else set()
        return cls({path: storage.status(path) for path in paths}, listings)

    def holds(self) -> bool:
        is_same = all(storage.status(path) == stamp for path, stamp in self.stamps.items())
        return is_same and all(set(walk_files(folder)) == files for folder, files in self.listings.items())


@dataclass(frozen=True, kw_only=True)
class Checked:
    """The user's files, and what the project last wrote of them. Every decision is about the rows of `scan`."""

    round: Round
    scan: Scan
    source: Scan  # as a build rests on it. For recordings, that of their clips before any trainer has them
    basis: Basis
    written: Fix | None  # with a fresh scan
    can_apply: bool = False
    command: tuple[str, ...] = ()  # that trains on the set as it is
    overrides_config: bool = False  # so that command would train with other settings than the scan's
    prepared: Prepared | None = None
    number: int = field(default_factory=_NUMBERS.__next__)

    @cached_property
    def keys(self) -> pl.DataFrame:
        assert self.scan.review
        return self.scan.review.keys

    @cached_property
    def table(self) -> table.Packed:
        return table.pack(self.scan, True, None, _MOST_ROWS, _MOST_BYTES)

    def is_current(self, project: Project) -> bool:
        """Whatever has been decided meanwhile."""
        then = self.round.project
        options = [with_root(item.options, self.source.root) for item in (project, then)]  # as a plan records them
        is_same = options[0] == options[1] and (project.applied, project.builds) == (then.applied, then.builds)
        is_for_same = (project.repair.to, project.repair.speaker) == (then.repair.to, then.repair.speaker)
        return is_same and is_for_same and self.basis.holds()


class _Undecided(Round):
    """For a review, which shows the clips as they were cut."""

    def decided(self, keys: pl.DataFrame) -> Decided:
        return Decided()


def check(project: Project, workspace: Workspace, run: ScanOptions | None = None) -> Checked:
    """`run` has the options that the record does not keep."""
    run = run or ScanOptions()
    options = replace(project.options, out=project.folder, pitch=run.pitch, jobs=run.jobs)
    with workspace.entered(), explained(), Prober(options, workspace) as prober:
        look = _look_at_recordings if project.from_recordings else _look_at_set
        return look(project, options, prober)


def _look_at_set(project: Project, options: ScanOptions, prober: Prober) -> Checked:
    with naming_rivals(options, prober):
        dataset, found = run.read_source(options, project.repair.to, prober)
    context, scan, keys = dataset.found.context, found.scan, keys_of(found.scan.rows)
    project = looking.with_source(project, scan)
    round_ = Round(
        project=project,
        name=run.name_build(dataset, found, project.repair),
        scan_options=options,
        options=project.repair,
    )
    written, scans = _scan_written(round_.build, scan, prober)
    command = outcome.launch_command(found.setup.launch, context.config.path if context.config else None, context)
    shown = replace(
        scan,
        remarks=(*with_comparison(scan, prober).remarks, *mention(scan.root, options.platform)),
        candidates=candidates.of_a_table(dataset.found, prober),
        review=round_.review_state(keys, Decided()),
    )
    return Checked(
        round=round_,
        scan=shown,
        source=scan,
        basis=Basis.of([(dataset, found), *scans]),
        written=written,
        can_apply=found.setup.can_apply,
        command=() if scan.before_training else command,
        overrides_config=_overrides_config(dataset, found, command),
    )


def _overrides_config(dataset: Dataset, found: Prediction, command: tuple[str, ...]) -> bool:
    """Whether the user gave a setting or a list that neither the config nor the command has."""
    context, trainer = dataset.found.context, dataset.found.trainer
    if context.config is None:
        return False
    saved = context.config.as_saved
    lists = (split for split in found.setup.splits if split.name == VALIDATION and context.options.val)
    if any(split.config_key and context.resolve(saved.get(split.config_key)) != split.path for split in lists):
        return True
    given = {item.name: item.value for item in found.setup.resolved.settings if item.origin in _OVERRIDES}
    given |= context.options.settings
    lacking = (key for key, value in given.items() if saved.get(key) != value and key not in trainer.only_flags)
    return not all(trainer.takes_flags and any(key in part for part in command) for key in lacking)


def _look_at_recordings(project: Project, options: ScanOptions, prober: Prober) -> Checked:
    """The review has the clips and texts as they were cut, which no decision changes."""
    only_look = FixOptions(speaker=project.repair.speaker, dry_run=True, allow_large_drop=True)
    with cutting(options, only_look, prober) as (cut, staging):
        undecided = _Undecided(**{item.name: getattr(cut.round, item.name) for item in fields(Round)})
        prepared = write_set(replace(cut, round=undecided), prober, staging)
    round_ = replace(cut.round, options=project.repair)
    written, scans = _scan_written(round_.build, prepared.before, prober)
    as_cut = prepared.before.rows.select("id", "text", "audio", path="audio")
    review = round_.review_state(cut.keys, Decided())
    scan = replace(prepared.review, rows=prepared.review.rows.update(as_cut, on="id"), review=review)
    return Checked(
        round=replace(round_, project=store.update(round_.project, lambda project: project)),
        scan=scan,
        source=prepared.before,
        basis=Basis.of(scans, options.target),
        written=written,
        prepared=prepared,
    )


def _scan_written(
    build: Build | None, source: Scan, prober: Prober
) -> tuple[Fix | None, list[tuple[Dataset, Prediction]]]:
    """A set that was deleted or damaged since is no longer written."""
    if not (build and build.options):
        return None, []
    try:
        dataset = pipeline.load(build.options, prober, patched=True)
    except DatacheckError:
        if prober.workspace.cancelled():
            raise
        return None, []
    found = pipeline.judge(dataset, prober)
    return outcome.as_recorded(build, source, found), [(dataset, found)]


def with_project(checked: Checked, project: Project) -> Round:
    """Its round, with the decisions and options as they now are. The written lists are not read again."""
    kept = structs.replace(
        project, builds={name: structs.replace(item, rows=None) for name, item in project.builds.items()}
    )
    return replace(checked.round, project=kept, options=project.repair, given=checked.round.patches)
