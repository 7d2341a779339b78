"""The arguments of the last scan, so that a bare `datacheck fix` knows what to repair."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions

NAME, VERSION = "last-scan.json", 1
_PATHS = ("target", "config", "root", "val")
_TYPES: dict[str, type] = {
    **dict.fromkeys((*_PATHS, "trainer", "script", "platform", "encoding"), str),
    **dict.fromkeys(("min_val", "gpus", "batch_size", "sample_rate"), int),
    **dict.fromkeys(("boundaries", "ignore"), list),
}


def remember(options: ScanOptions, root: Path, out: Path) -> None:
    """With absolute paths, so that the current folder no longer matters."""
    arguments: dict[str, Any] = {name: getattr(replace(options, root=root), name) for name in _TYPES}
    for name in (name for name in _PATHS if arguments[name]):
        arguments[name] = os.path.abspath(
            arguments[name] if os.path.exists(arguments[name]) else root / arguments[name]
        )
    storage.write_record(out / NAME, VERSION, {"folder": os.path.abspath(out), "arguments": arguments})


def recall(flags: dict[str, Any]) -> dict[str, Any]:
    """The stored arguments, under any that were given now."""
    path = flags["out"] / NAME
    if not path.exists():
        raise DatacheckError(
            f"There is no scan in {words.shown(flags['out'])} to go by. Run `datacheck scan` first, or name the list"
            " and --config."
        )
    record = storage.read_record(path, "record of a scan", VERSION)
    stored = record.get("arguments")
    if not isinstance(stored, dict) or not all(
        isinstance(stored.get(name), kind | None) for name, kind in _TYPES.items()
    ):
        raise DatacheckError(f"{words.shown(path)} is damaged. Run `datacheck scan` again.")
    stored |= {
        name: _followed(stored[name], str(record.get("folder")), flags["out"]) for name in _PATHS if stored.get(name)
    }
    recalled = {name: stored.get(name) for name in _TYPES if flags.get(name) is None}
    return flags | recalled | {"ignore": (*map(str, stored.get("ignore") or ()), *flags["ignore"])}


def _followed(path: str, old_out: str, out: Path) -> Path:
    """In a project that was moved or copied with its --out, the files meant are the ones that came along."""
    try:
        moved = Path(os.path.abspath(out / os.path.relpath(path, old_out)))
    except ValueError:  # another drive
        return Path(path)
    return moved if moved.exists() else Path(path)
