"""Where a list's paths lead, by the rules of the machine that will train."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import count, filterfalse, takewhile
from pathlib import Path, PurePosixPath

import polars as pl

from tts_datacheck.core import limits, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import BACKUPS_FOLDER, COPIES_FOLDER, OWN_OUTPUT, THIS_PLATFORM

_ABSOLUTE = r"^([A-Za-z]:)?[/\\]" if os.name == "nt" else "^/"
# No file has this name, on any system.
_UNREACHABLE = "\0"
_PATHS_TRIED = 50
_EARLIER_RECORDS = ("last-scan.json", "datacheck-app.json")
_NOT_DATA = frozenset(
    {"site-packages", "node_modules", "__pycache__", "__MACOSX", "pyvenv.cfg", OWN_OUTPUT, *_EARLIER_RECORDS}
)
_OWN_FOLDERS = (COPIES_FOLDER, BACKUPS_FOLDER)
# A name that is not Unicode cannot be written into a list.
_UNLISTABLE = re.compile("[\n\r\ud800-\udfff]")


def locate(paths: pl.Series, base: Path, platform: str) -> pl.Series:
    """Absolute paths that open here exactly if the listed ones open on `platform`."""
    path = pl.col("path").str.replace_all("\\", "/", literal=True) if platform == "windows" else pl.col("path")
    homes = _folders_above(base.absolute()) if paths.str.starts_with("../").any() else [("", base.absolute())]
    ways = [
        pl.when(path.str.starts_with(up)).then(_with_slash(folder) + path.str.slice(len(up))) for up, folder in homes
    ]
    joined = pl.when(path.str.contains(_ABSOLUTE) | (path == "")).then(path).otherwise(pl.coalesce(ways[::-1]))
    located = paths.to_frame("path").select(joined.alias("audio")).to_series()
    if platform == THIS_PLATFORM:
        return located
    translate = _Foreign(platform)
    return pl.Series("audio", [None if path is None else translate(path) for path in located], pl.String)


def as_listed(path: pl.Expr, base: Path) -> pl.Expr:
    """How a list names an absolute path: from `base` if it lies inside, so that the set can still be moved."""
    return path.str.strip_prefix(_with_slash(base))


def as_reached(path: pl.Expr, base: Path, tops: Sequence[Path]) -> pl.Expr:
    """As `as_listed`, but with `..` for a path elsewhere in one of `tops`, which is likely to be moved as a whole."""
    ways = (
        pl.when(path.str.starts_with(_with_slash(folder))).then(up + as_listed(path, folder))
        for up, folder in _folders_above(base)
        if not up or any(map(folder.is_relative_to, tops))
    )
    return pl.coalesce(*ways, path)


def _with_slash(folder: Path) -> str:
    return folder.absolute().as_posix().rstrip("/") + "/"


def _folders_above(folder: Path, up: str = "") -> Iterator[tuple[str, Path]]:
    """With the way there, starting from itself. Except on Windows, `..` counts from where a link leads."""
    yield up, folder
    if folder.name == ".." or (os.name != "nt" and os.path.islink(folder)):
        folder = Path(os.path.realpath(folder))
    if folder != folder.parent:
        yield from _folders_above(folder.parent, f"{up}../")


def home_of(listed: Sequence[str], folders: Sequence[Path]) -> Path | None:
    """What a recipe's paths count from: the first of the folders from which most of the first ones open."""
    found = {folder: sum(os.path.isfile(folder / path) for path in listed[:_PATHS_TRIED]) for folder in folders}
    return max(found, key=found.__getitem__) if any(found.values()) else None


def folder_at(path: Path) -> Path:
    """A folder itself, or the one that holds a file."""
    return path if path.is_dir() else path.parent


def walk_files(folder: Path, skip: Path | None = None) -> Iterator[str]:
    return filterfalse(_UNLISTABLE.search, _every_file(folder, skip))


def files_in(folder: Path, skip: Path | None) -> tuple[list[str], list[str]]:
    """Sorted: those that a list can name, and those that none can."""
    paths = sorted(_every_file(folder, skip))
    return list(filterfalse(_UNLISTABLE.search, paths)), list(filter(_UNLISTABLE.search, paths))


def _every_file(folder: Path, skip: Path | None) -> Iterator[str]:
    for parent, _, names in walk_folders(folder, skip):
        yield from (f"{parent}/{name}".replace(os.sep, "/") for name in names if not name.startswith("."))


def walk_folders(folder: Path, skip: Path | None = None) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`. Hidden folders, Python installations and datacheck's own output are left out."""
    seen = {os.path.realpath(skip)} if skip else set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (parent != str(folder) and not _NOT_DATA.isdisjoint(names)):
            folders.clear()
            continue
        if parent.count(os.sep) - str(folder).count(os.sep) > limits.FOLDER_DEPTH:
            raise DatacheckError(
                "The folders in {folder} nest over {limit} deep. Is it the right one?",
                folder=words.shown(folder),
                limit=limits.FOLDER_DEPTH,
            )
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in (*_NOT_DATA, *_OWN_FOLDERS))
        yield parent, folders, names


def shared_start(paths: Iterable[Sequence[str]]) -> int:
    """How many of their first parts all have in common."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


def folded(name: str) -> str:
    """Equal for names that differ only in letter case or Unicode composition."""
    return unicodedata.normalize("NFC", name).casefold()


class _Foreign:
    """Imitates another system's rules on letter case and composition."""

    def __init__(self, platform: str) -> None:
        self.key = {"windows": str.lower, "macos": folded, "linux": str}[platform]
        self.names = cache(self._list)

    def _list(self, folder: str) -> dict[str, str] | None:
        try:
            return {self.key(name): name for name in os.listdir(folder + "/")}
        except (OSError, ValueError):
            return None

    def __call__(self, path: str) -> str:
        found, *parts = path.split("/")
        for part in parts:
            names = self.names(found)
            if part in ("", ".", "..") or names is None:
                found = f"{found}/{part}"
            elif self.key(part) in names:
                found = f"{found}/{names[self.key(part)]}"
            else:
                return path + _UNREACHABLE if os.path.exists(path) else path
        return found


class FreeNames:
    """No two differ only in letter case or in their ending, which a file system or a trainer may drop."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {self._key(PurePosixPath(name)) for name in taken}
        self._tried = Counter[str]()

    def take(self, wish: PurePosixPath) -> str:
        name, key = wish, self._key(wish)
        while self._key(name) in self._taken:
            self._tried[key] += 1
            name = wish.with_stem(f"{wish.stem}-{self._tried[key] + 1}")
        self._taken.add(self._key(name))
        return name.as_posix()

    @staticmethod
    def _key(name: PurePosixPath) -> str:
        return folded(str(name.parent / name.stem))


def unused_name(stem: str, places: Callable[[str], Iterable[Path | None]], first: int = 1) -> str:
    """The first of `stem`, `stem-2` and so on, from the number `first`, none of whose `places` exists."""
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(first))
    return next(name for name in names if not any(map(os.path.lexists, filter(None, places(name)))))
