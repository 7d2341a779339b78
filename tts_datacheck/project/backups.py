"""Where the runs of --apply lie. They are kept with the set, and --out only remembers where that is."""

import os
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import storage
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import BACKUPS_FOLDER
from tts_datacheck.formats.paths import walk_folders

_RECORD = "applied.json"
_IN_OUT = "backups"  # where the first two releases kept them
_LEVELS_DOWN = 4


@dataclass(frozen=True)
class _Place:
    path: str
    relative: str | None  # to --out, for when the whole project has moved


class Applied(storage.Record, frozen=True):
    WHAT = "record of where repairs were put in place"
    ADVICE = Message("Delete it. The backups themselves are in the set's {name} folder.", name=BACKUPS_FOLDER)
    out: Path
    folders: tuple[_Place, ...]  # the latest last


def folders(out: Path) -> list[Path]:
    """All that hold runs made with this --out, the latest last. Some may be gone."""
    return [out / _IN_OUT, *_remembered(out)]


def remember(out: Path, folder: Path) -> None:
    real, earlier = Path(os.path.realpath(out)), _remembered(out)
    if folder not in earlier[-1:]:
        places = (
            _Place(str(path), relative(path, real)) for path in (*(item for item in earlier if item != folder), folder)
        )
        storage.write_record(out / _RECORD, Applied(real, tuple(places)))


def below(top: Path) -> list[Path]:
    found: list[Path] = []
    for parent, subfolders, _ in walk_folders(top):
        found += filter(Path.is_dir, [Path(parent, BACKUPS_FOLDER)])
        if len(Path(parent).relative_to(top).parts) >= _LEVELS_DOWN:
            subfolders.clear()
    return found


def relative(path: Path, folder: Path) -> str | None:
    try:
        return os.path.relpath(path, os.path.realpath(folder))
    except ValueError:  # another drive
        return None


def followed(path: str, folder: Path) -> Path:
    return Path(os.path.normpath(os.path.join(os.path.realpath(folder), path)))


def _remembered(out: Path) -> list[Path]:
    """They follow --out if the project has moved. A copy of a project never reaches back into the original."""
    if not os.path.lexists(out / _RECORD):
        return []
    record = storage.read_record(out / _RECORD, Applied)
    is_copy = record.out != Path(os.path.realpath(out)) and (record.out / _RECORD).exists()
    pairs = ((followed(place.relative or place.path, out), Path(place.path)) for place in record.folders)
    return [moved if is_copy or moved.exists() else first for moved, first in pairs]
