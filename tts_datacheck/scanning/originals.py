"""Which clip each copy in datacheck-audio was made from, so that a new take of it does not go unseen."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import storage
from tts_datacheck.core.options import COPIES_FOLDER

RECORD = "originals.json"


@dataclass(frozen=True)
class Original:
    path: str  # from the copies' folder, or whole if it is on another drive
    stamp: storage.Stamp
    digest: str  # for when the set was copied, and the dates changed


class Originals(storage.Record, frozen=True):
    WHAT = "record of the copies' originals"
    ADVICE = "Delete it."
    copies: dict[str, Original]


def extend_record(folder: Path, sources: Mapping[str, str]) -> Originals:
    """The folder's record, with these copies and their originals. A copy of a copy has the first's."""
    known = _read(folder)
    by_path = {(folder / name).as_posix(): original for name, original in known.items()}
    added = {
        Path(copy).relative_to(folder).as_posix(): by_path.get(clip) or _original(clip, folder)
        for copy, clip in sources.items()
    }
    return Originals(known | added)


def _original(clip: str, folder: Path) -> Original:
    return Original(_name_from(clip, folder), storage.stamp(clip), storage.digest(clip))


def find_changed(audio: pl.Series) -> dict[str, str]:
    """The copies among these clips whose originals have changed since, each with its original."""
    copies = audio.filter(audio.str.contains(f"/{COPIES_FOLDER}/", literal=True))
    found, listed = {}, set(copies)
    for folder in copies.str.extract(f"^(.*/{COPIES_FOLDER})/").unique():
        for name, original in _read(Path(folder)).items():
            path = Path(os.path.normpath(os.path.join(folder, original.path))).as_posix()
            is_touched = f"{folder}/{name}" in listed and storage.stamp(path) not in (None, original.stamp)
            if is_touched and storage.digest(path) != original.digest:
                found[f"{folder}/{name}"] = path
    return found


def _read(folder: Path) -> dict[str, Original]:
    return storage.read_record(folder / RECORD, Originals).copies if (folder / RECORD).exists() else {}


def _name_from(clip: str, folder: Path) -> str:
    return Path(os.path.relpath(clip, folder)).as_posix() if Path(clip).drive == folder.drive else clip
