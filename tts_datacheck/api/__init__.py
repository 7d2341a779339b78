"""The way into the engine: the public functions here, `commands` for the terminal, and `sets` for the app.

This module loads no heavy library, so that `--help` is instant.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tts_datacheck.api.failures import describe_failure, explained
from tts_datacheck.core import limits, storage, translation, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Joined, Message, as_message, in_english, sentences
from tts_datacheck.core.options import (
    DEFAULT_OUT,
    THIS_PLATFORM,
    FixOptions,
    Kind,
    Option,
    ReportOptions,
    ScanOptions,
    parse_settings,
    setting_text,
)
from tts_datacheck.core.translation import localised
from tts_datacheck.core.version import __version__
from tts_datacheck.core.workspace import Progress, Workspace, absolute
from tts_datacheck.report import columns
from tts_datacheck.report.screen import warn

if TYPE_CHECKING:
    import polars as pl

    from tts_datacheck.core.results import Fix, Scan
    from tts_datacheck.recordings.result import Prepared

__all__ = [
    "DEFAULT_OUT",
    "THIS_PLATFORM",
    "DatacheckError",
    "FixOptions",
    "Joined",
    "Kind",
    "Message",
    "Option",
    "Progress",
    "ReportOptions",
    "ScanOptions",
    "Workspace",
    "__version__",
    "as_message",
    "columns",
    "describe_failure",
    "explained",
    "fix",
    "limits",
    "localised",
    "parse_settings",
    "prepare",
    "scan",
    "sentences",
    "setting_text",
    "storage",
    "translation",
    "undo",
    "warn",
    "words",
]

PathLike = str | os.PathLike[str]
# The names of each command's options.
SCAN_OPTIONS = tuple(name for name in ScanOptions.declared() if name != "target")
_OF_DATASET = tuple(name for name in SCAN_OPTIONS if name != "quick")
FIX_OPTIONS = (*FixOptions.declared(), *_OF_DATASET)
_OF_PREPARING = ("speaker", "decisions", "normalize_loudness", "allow_large_drop", "resplit", "pack", "reset")
PREPARE_OPTIONS = (*_OF_PREPARING, "where", "clean", "best", *(name for name in _OF_DATASET if name != "merge"))


def scan(
    target: PathLike | None = None,
    config: PathLike | None = None,
    *,
    workspace: Workspace | None = None,
    **options: Any,
) -> "Scan":
    """Predict what the trainer will do. Nothing is written, except a cache of measurements if `out` is given.

    The keywords are the flags of `datacheck scan`, such as `trainer="vits"` or `batch_size=8`.
    """
    from tts_datacheck.api.run import run_scan

    return in_english(run_scan(ScanOptions.of(_arguments(target, config, options, SCAN_OPTIONS)), workspace))


def fix(
    target: "PathLike | Sequence[PathLike] | pl.DataFrame | None" = None,
    config: PathLike | None = None,
    *,
    workspace: Workspace | None = None,
    **options: Any,
) -> "Fix":
    """Write a repaired set to `out`, and scan it. The originals change only with `apply`.

    Without `target` and `config`, it carries on the set that was last worked on in `out`. A list of targets is
    merged. `target` may also be rows of a scan, such as `scan.rows.filter(...)`.

    The keywords are the flags of `datacheck fix`, such as `rebucket=True` or `to="piper"`.
    """
    from tts_datacheck.api.run import run_fix, run_fix_of_rows

    is_named = isinstance(target, str | os.PathLike | list | tuple | None)
    first, *others = (target or [None]) if isinstance(target, list | tuple) else [target if is_named else None]
    arguments = _arguments(first, config, options, FIX_OPTIONS)
    asked, repair = ScanOptions.of(arguments), FixOptions.of(arguments)
    asked = replace(asked, merge=(*ScanOptions.of({"merge": others}).merge, *asked.merge))
    if is_named:
        return in_english(run_fix(asked, repair, workspace))
    return in_english(run_fix_of_rows(cast("pl.DataFrame", target), asked, repair, workspace))


def prepare(
    recordings: PathLike, config: PathLike | None = None, *, workspace: Workspace | None = None, **options: Any
) -> "Prepared":
    """Cut a recording, or a folder of them, into clips. Write them to `out` as the trainer's input, and scan it.

    The keywords are the flags of `datacheck prepare`, such as `trainer="rvc"`.
    """
    from tts_datacheck.api.run import run_prepare

    arguments = _arguments(recordings, config, options, PREPARE_OPTIONS)
    return in_english(run_prepare(ScanOptions.of(arguments), FixOptions.of(arguments), workspace))


def undo(out: PathLike = DEFAULT_OUT, *, folder: PathLike | None = None) -> list[Path]:
    """Restore what the last `fix(apply=True)` with this `out` changed, or on the set in `folder`. Returns the files."""
    from tts_datacheck.repair.undo import undo

    with explained():
        return undo(absolute(Path(out)), absolute(Path(folder)) if folder else None)


def trainer_names() -> list[str]:
    from tts_datacheck.trainers import TRAINERS

    return list(TRAINERS)


def _arguments(target: object, config: object, options: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return {**options, "target": target, "config": config}
