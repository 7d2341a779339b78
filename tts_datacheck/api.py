"""The public functions. Their keywords are the command line's flags; docs/usage.md lists them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import Fix, Scan
from tts_datacheck.core.workspace import Workspace, absolute

if TYPE_CHECKING:
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.recordings.result import Prepared
    from tts_datacheck.trial.invocation import Invocation
    from tts_datacheck.trial.result import Trial

PathLike = str | os.PathLike[str]
Repaired = TypeVar("Repaired", bound=Fix)


def scan(
    target: PathLike | None = None,
    config: PathLike | None = None,
    *,
    trainer: str | None = None,
    script: str | None = None,
    settings: Mapping[str, object] | None = None,
    root: PathLike | None = None,
    val: PathLike | None = None,
    min_val: int | None = None,
    gpus: int | None = None,
    batch_size: int | None = None,
    sample_rate: int | None = None,
    boundaries: Sequence[int] | None = None,
    platform: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    checkpoint: PathLike | None = None,
    listen: bool = False,
    language: str | None = None,
    one_speaker: bool = False,
    model: str | None = None,
    quick: bool = False,
    pitch: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    workspace: Workspace | None = None,
) -> Scan:
    """Predict what the trainer will do. Nothing is written, except a cache of measurements if `out` is given."""
    return run_scan(ScanOptions.of(locals()), workspace)


def fix(
    target: PathLike | None = None,
    config: PathLike | None = None,
    *,
    out: PathLike = DEFAULT_OUT,
    to: str | None = None,
    rebucket: bool = False,
    max_frames: int | None = None,
    dry_run: bool = False,
    apply: bool = False,
    decisions: PathLike | None = None,
    speaker: str | None = None,
    trim_silence: bool = False,
    normalize_loudness: float | None = None,
    split_long: bool = False,
    dedupe: bool = False,
    resplit: bool = False,
    unshift: bool = False,
    relink: bool = False,
    drop: Sequence[str] = (),
    allow_large_drop: bool = False,
    seed: int = 1234,
    trainer: str | None = None,
    script: str | None = None,
    settings: Mapping[str, object] | None = None,
    root: PathLike | None = None,
    val: PathLike | None = None,
    min_val: int | None = None,
    gpus: int | None = None,
    batch_size: int | None = None,
    sample_rate: int | None = None,
    boundaries: Sequence[int] | None = None,
    platform: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    checkpoint: PathLike | None = None,
    listen: bool = False,
    language: str | None = None,
    one_speaker: bool = False,
    model: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    workspace: Workspace | None = None,
) -> Fix:
    """Write a repaired set to `out`, and scan it. The originals change only with `apply`."""
    arguments = locals()
    return run_fix(ScanOptions.of(arguments), FixOptions.of(arguments), workspace)


def prepare(
    recordings: PathLike,
    config: PathLike | None = None,
    *,
    trainer: str | None = None,
    out: PathLike = DEFAULT_OUT,
    language: str | None = None,
    one_speaker: bool = False,
    sample_rate: int | None = None,
    model: str | None = None,
    ignore: Sequence[str] = (),
    decisions: PathLike | None = None,
    speaker: str | None = None,
    normalize_loudness: float | None = None,
    allow_large_drop: bool = False,
    settings: Mapping[str, object] | None = None,
    root: PathLike | None = None,
    min_val: int | None = None,
    gpus: int | None = None,
    batch_size: int | None = None,
    encoding: str | None = None,
    checkpoint: PathLike | None = None,
    listen: bool = False,
    jobs: int | None = None,
    workspace: Workspace | None = None,
) -> "Prepared":
    """Cut a recording, or a folder of them, into clips. Write them to `out` as the trainer's input, and scan it."""
    arguments = locals() | {"target": recordings}
    return run_prepare(ScanOptions.of(arguments), FixOptions.of(arguments), workspace)


def undo(out: PathLike = DEFAULT_OUT, *, folder: PathLike | None = None) -> list[Path]:
    """Restore what the last `fix(apply=True)` with this `out` changed, or on the set in `folder`. Returns the files."""
    from tts_datacheck.repair.undo import undo

    with explained():
        return undo(absolute(Path(out)), absolute(Path(folder)) if folder else None)


def run_scan(options: ScanOptions, workspace: Workspace | None = None) -> Scan:
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.report.candidates import lines
    from tts_datacheck.scanning import candidates, pipeline
    from tts_datacheck.scanning.discover import AmbiguousError

    workspace = workspace or Workspace()
    with workspace.entered(), explained(), Prober(options, workspace) as prober:
        try:
            dataset = pipeline.load(options, prober)
        except AmbiguousError as error:
            raise ListingError(str(error), *lines(candidates.scans_by(error.trainers, options, prober))) from None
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


@contextmanager
def explained() -> Iterator[None]:
    """A full disk or a closed folder can strike anywhere, and always means the same to the user."""
    try:
        yield
    except OSError as error:
        where = (
            f" {words.shown(os.fsdecode(error.filename))}"
            if isinstance(error.filename, str | bytes | Path)
            else " a file"
        )
        raise DatacheckError(
            f"Cannot use{where}: {storage.reason(error)}. Check the free space and permissions, or choose another"
            " --out."
        ) from error
