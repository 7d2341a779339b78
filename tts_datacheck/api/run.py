"""Runs the engine in the caller's workspace. It is imported late, so that a command loads only its own part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from tts_datacheck.api.failures import explained
from tts_datacheck.core.errors import ListingError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import Fix, Scan
from tts_datacheck.core.workspace import Workspace, absolute

if TYPE_CHECKING:
    import polars as pl

    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.project.record import Project
    from tts_datacheck.recordings.result import Prepared
    from tts_datacheck.trial.invocation import Invocation
    from tts_datacheck.trial.run import Trial

Repaired = TypeVar("Repaired", bound=Fix)


def run_scan(options: ScanOptions, workspace: Workspace | None = None) -> Scan:
    with scanning(options, workspace) as (scan, _):
        return scan


@contextmanager
def scanning(options: ScanOptions, workspace: Workspace | None = None) -> Iterator[tuple[Scan, "Prober"]]:
    """The scan, with its workers still running."""
    from tts_datacheck.measure.runner import Prober

    workspace = workspace or Workspace()
    with workspace.entered(), explained(), Prober(options, workspace) as prober:
        yield _scan(options, prober), prober


def _scan(options: ScanOptions, prober: "Prober") -> Scan:
    from tts_datacheck.scanning import candidates, pipeline
    from tts_datacheck.scanning.comparison import with_comparison

    with naming_rivals(options, prober):
        dataset = pipeline.load(options, prober)
    scan = with_comparison(pipeline.judge(dataset, prober).scan, prober)
    return replace(scan, candidates=candidates.of_a_table(dataset.found, prober))


@contextmanager
def naming_rivals(options: ScanOptions, prober: "Prober") -> Iterator[None]:
    """Where several trainers fit, the question comes with the verdict of each."""
    from tts_datacheck.report.summary import candidate_line
    from tts_datacheck.scanning import candidates
    from tts_datacheck.scanning.discover import AmbiguousError

    try:
        yield
    except AmbiguousError as error:
        raise ListingError(
            str(error), *map(candidate_line, candidates.scans_by(error.trainers, options, prober))
        ) from None


def run_fix(
    scan_options: ScanOptions, options: FixOptions, workspace: Workspace | None = None, project: "Project | None" = None
) -> Fix:
    """Unless the set is named, it carries on this project, or else the current one."""
    from tts_datacheck.project import store
    from tts_datacheck.project.options import names_its_set
    from tts_datacheck.repair.rounds import options_to_carry_on
    from tts_datacheck.repair.run import fix

    if names_its_set(scan_options):
        return _run_writing(fix, scan_options, options, workspace)
    with (workspace or Workspace()).entered(), explained():
        project = project or store.current(absolute(scan_options.out or DEFAULT_OUT))
        store.require_its_set(project)
        if not options.to:
            store.require_its_recordings(project)
        scan_options, options = options_to_carry_on(project, scan_options, options)
    if project.from_recordings:
        return run_prepare(
            replace(scan_options, trainer=options.to or scan_options.trainer), replace(options, to=None), workspace
        )
    return _run_writing(fix, scan_options, options, workspace)


def run_fix_of_rows(
    rows: "pl.DataFrame", scan_options: ScanOptions, options: FixOptions, workspace: Workspace | None
) -> Fix:
    from tts_datacheck.repair.selection import listing

    out = (workspace or Workspace()).cwd / (scan_options.out or DEFAULT_OUT)
    with explained(), listing(rows, out, is_kept=not options.dry_run) as path:
        return run_fix(replace(scan_options, target=path), options, workspace)


def run_prepare(scan_options: ScanOptions, options: FixOptions, workspace: Workspace | None = None) -> "Prepared":
    from tts_datacheck.recordings.run import prepare

    return _run_writing(prepare, scan_options, options, workspace)


def _run_writing(
    run: "Callable[[ScanOptions, FixOptions, Prober], Repaired]",
    scan_options: ScanOptions,
    options: FixOptions,
    workspace: Workspace | None,
) -> Repaired:
    from tts_datacheck.measure.runner import Prober

    workspace = workspace or Workspace()
    scan_options = replace(scan_options, out=workspace.cwd / (scan_options.out or DEFAULT_OUT))
    with workspace.entered(), explained(), Prober(scan_options, workspace) as prober:
        return run(scan_options, options, prober)


def run_try(invocation: "Invocation", options: ScanOptions, workspace: Workspace | None = None) -> "Trial":
    """The only function that runs a trainer's code. With a limit, the report's clips are not decoded either."""
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.trial.run import run_trial

    workspace = workspace or Workspace()
    options = replace(options, quick=invocation.limit is not None)
    with workspace.entered(), explained(), Prober(options, workspace) as prober:
        return run_trial(invocation, workspace.cwd / (options.out or DEFAULT_OUT), prober)
