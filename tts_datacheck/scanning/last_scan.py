"""The arguments of the last scan, so that a bare `datacheck fix` knows what to repair."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions, Scope
from tts_datacheck.trainers import TRAINERS

NAME = "last-scan.json"
_OF_ONE_RUN, _OF_ONE_SET = (
    [name for name, option in ScanOptions.declared().items() if option.scope is scope]
    for scope in (Scope.RUN, Scope.SET)
)


class LastScan(storage.Record, frozen=True):
    WHAT = "record of a scan"
    ADVICE = "Run `datacheck scan` again."
    folder: Path  # where --out was
    arguments: ScanOptions


def remember(options: ScanOptions, root: Path, out: Path) -> None:
    """With absolute paths, so that the current folder no longer matters."""
    arguments = {name: value for name, value in vars(options).items() if name not in _OF_ONE_RUN} | {"root": root}
    arguments |= {
        name: Path(os.path.abspath(path if path.exists() else root / path)) for name, path in _paths(arguments).items()
    }
    storage.write_record(out / NAME, LastScan(Path(os.path.abspath(out)), ScanOptions.of(arguments)))


def recall(given: ScanOptions, out: Path) -> ScanOptions:
    """The stored arguments, under any that were given now."""
    if not (out / NAME).exists():
        raise DatacheckError(
            "There is no scan in {out} to go by. Run `datacheck scan` first, or name the list and --config.",
            out=words.shown(out),
        )
    last = storage.read_record(out / NAME, LastScan)
    stored, defaults = vars(last.arguments), vars(ScanOptions())
    arguments: dict[str, Any] = stored | {
        name: _follow_move(path, last.folder, out) for name, path in _paths(stored).items()
    }
    if _names_another_set(given.settings, arguments):
        kept = {key: value for key, value in last.arguments.settings.items() if key not in _data_keys()}
        arguments = arguments | {name: defaults[name] for name in _OF_ONE_SET} | {"settings": kept}
    if given.one_speaker or given.speaker_level:  # the later answer holds
        arguments |= {"one_speaker": False, "speaker_level": None}
    for name, value in vars(given).items():
        if name in _OF_ONE_RUN or value != defaults[name]:
            arguments[name] = {**arguments[name], **value} if isinstance(value, Mapping) else value
    return ScanOptions.of(arguments | {"ignore": dict.fromkeys((*last.arguments.ignore, *given.ignore))})


def _names_another_set(settings: Mapping[str, object], scanned: Mapping[str, Any]) -> bool:
    """By a list or an experiment other than the one that was scanned, or by a folder with its own list of that name."""
    target = scanned["target"]
    for key, is_first in _data_keys().items() if target and settings else ():
        path = (scanned["root"] or Path()) / str(settings[key]) if key in settings else None
        if path and target.is_file() and path.is_dir():
            path, is_first = path / target.name, True
        if path and is_first and path.exists() and not (target.exists() and path.samefile(target)):
            return True
    return False


def _data_keys() -> dict[str, bool]:
    """The settings that name a trainer's data, each with whether it names the training list."""
    return {key: not index for trainer in TRAINERS.values() for index, key in enumerate(trainer.detect.data_keys)}


def _paths(arguments: dict[str, Any]) -> dict[str, Path]:
    return {name: value for name, value in arguments.items() if isinstance(value, Path)}


def _follow_move(path: Path, old_out: Path, out: Path) -> Path:
    """In a project that was moved or copied with its --out, the files meant are the ones that came along."""
    try:
        moved = Path(os.path.abspath(out / os.path.relpath(path, old_out)))
    except ValueError:  # another drive
        return path
    return moved if moved.exists() else path
