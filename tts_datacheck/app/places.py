"""The folders that the app starts from, lists and writes to."""

import os
import re
import string
from pathlib import Path

import platformdirs
import xxhash

from tts_datacheck.api import DEFAULT_OUT, DatacheckError, Message

_MOST_FOLDERS = 500
_AROUND_A_PATH = string.whitespace + "\"'\u202a"  # Explorer's "Copy as path" adds quotation marks


def typed_path(text: str, folder: Path | None = None) -> Path:
    if not text.strip(_AROUND_A_PATH):
        raise DatacheckError("Type the path of a folder, or choose one from the list.")
    path = _whole(text, folder)
    if not os.path.exists(path):
        raise DatacheckError("There is nothing at {path}. Check the spelling.", path=path)
    return path


def nearest_folder(text: str) -> Path:
    """Above a path that was mistyped."""
    return next(filter(os.path.isdir, _whole(text).parents), Path.home())


def _whole(text: str, folder: Path | None = None) -> Path:
    return Path(os.path.abspath((folder or Path.cwd()) / os.path.expanduser(text.strip(_AROUND_A_PATH))))


def _in_counting_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith((".", "$")) and os.path.isdir(entry)]
    return [folder / name for name in sorted(names, key=_in_counting_order)[:_MOST_FOLDERS]]


def usual_folders() -> dict[str, Path]:
    drives = (
        {f"{letter}:": Path(f"{letter}:/") for letter in string.ascii_uppercase[2:]}
        if os.name == "nt"
        else {"/": Path("/")}
    )
    folders: dict[str, Path] = {
        Message("Home"): Path.home(),
        Message("Desktop"): platformdirs.user_desktop_path(),
        Message("Documents"): platformdirs.user_documents_path(),
        Message("Downloads"): platformdirs.user_downloads_path(),
    }
    return {name: path for name, path in (folders | drives).items() if os.path.isdir(path)}


def out_for(target: Path, from_recordings: bool) -> Path:
    """Beside the set, so that it moves with it. Trainers replace `.wav` in paths, so the name has no dot."""
    name = target.name.replace(".", "-") + ("-prepared" if from_recordings else "")
    if os.access(target.parent, os.W_OK):
        return target.parent / DEFAULT_OUT / name
    return _own_folder() / f"{name}-{xxhash.xxh32_hexdigest(os.fsencode(target))}"


def recents_file() -> Path:
    return _own_folder() / "recent.json"


def _own_folder() -> Path:
    return platformdirs.user_data_path("datacheck", appauthor=False)
