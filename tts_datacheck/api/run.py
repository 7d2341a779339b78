"""Runs the engine in the caller's workspace. It is imported late, so that a command loads only its own part."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from tts_datacheck.api.failures import explained
from tts_datacheck.core.errors import ListingError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import Fix, Scan
from tts_datacheck.core.workspace import Workspace

if TYPE_CHECKING:
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.recordings.result import Prepared
    from tts_datacheck.trial.invocation import Invocation
    from tts_datacheck.trial.run import Trial

Repaired = TypeVar("Repaired", bound=Fix)


def run_scan(options: ScanOptions, workspace: Workspace | None = None) -> Scan:
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.report.summary import candidate_line
    from tts_datacheck.scanning import candidates, pipeline
    from tts_datacheck.scanning.discover import AmbiguousError

    workspace = workspace or Workspace()
    with workspace.entered(), explained(), Prober(options, workspace) as prober:
        try:
            dataset = pipeline.load(options, prober)
        except AmbiguousError as error:
            raise ListingError(
                str(error), *map(candidate_line, candidates.scans_by(error.trainers, options, prober))
            ) from None
        return replace(pipeline.judge(dataset, prober).scan, candidates=candidates.of_a_table(dataset.found, prober))


def run_fix(scan_options: ScanOptions, options: FixOptions, workspace: Workspace | None = None) -> Fix:
    from tts_datacheck.repair.run import fix

    return _run_writing(fix, scan_options, options, workspace)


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
    options = replace(options, decisions=options.decisions and workspace.cwd / options.decisions)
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
