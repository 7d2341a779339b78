"""The rows that the last trial run found, kept for `fix` along with what shows whether that still holds."""

import os
from pathlib import Path

import msgspec
import xxhash

from tts_datacheck.core import limits, storage
from tts_datacheck.core.errors import DatacheckError

NAME = "last-try.json"


class TrialRow(msgspec.Struct, frozen=True):
    line: int
    rule: str
    reason: str
    is_dropped: bool  # as opposed to harmful
    files: dict[str, str]  # the stamp of each file that the loader opened for it


class TrialList(msgspec.Struct, frozen=True):
    path: Path
    digest: str
    rows: list[TrialRow]


class TrialResults(storage.Record, frozen=True):
    WHAT = "record of a trial run"
    ADVICE = "Run `datacheck try` again, or delete that file."
    lists: list[TrialList]
    configs: dict[str, str]  # the digest of each that the trainer read


def covers(out: Path, listed: Path | None) -> bool:
    """Whether the last trial run saw this list as it now is."""
    if listed is None or not (out / NAME).exists():
        return False
    return any(found.digest == digest(listed) for found in storage.read_record(out / NAME, TrialResults).lists)


def digest(path: str | Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        return xxhash.xxh3_128_hexdigest(storage.read_bytes(Path(path), "list", limits.LIST_BYTES))
    except DatacheckError:
        return ""


def stamp(path: str) -> str:
    """Empty for a file that is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"
