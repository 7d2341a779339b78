"""The --out folder. A repair writes nowhere else, and replaces only what an earlier repair wrote."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.predict.discover import MANIFEST, MANIFEST_VERSION


def _stamp(path: Path) -> list[int] | None:
    with contextlib.suppress(OSError):
        status = path.lstat()
        return [status.st_size, status.st_mtime_ns]
    return None


class Output:
    """The manifest lists the files that repairs wrote here, with their size and date once they were whole."""

    def __init__(self, folder: Path, root: Path, inputs: Iterable[Path], dry_run: bool) -> None:
        self.folder, self.root, self.dry_run = folder, root, dry_run
        self.inputs = {os.path.realpath(path) for path in inputs}
        self.sizes: dict[str, int] = {}  # what this run wrote
        self.owned: dict[str, list[int] | None] = {}
        self._previous = (
            folder / "previous" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{time.time_ns() % 10**6}"
        )
        self._safe_folders: set[Path] = set()
        if os.path.lexists(folder / MANIFEST):
            with contextlib.suppress(AttributeError, TypeError, ValueError):
                self.owned = dict(
                    storage.read_record(folder / MANIFEST, "record of a repair", MANIFEST_VERSION)["files"]
                )

    def _name(self, path: str | Path) -> str:
        return Path(path).relative_to(self.folder).as_posix()

    def claim(self, paths: Iterable[str | Path]) -> None:
        """Make way for files, and record them before they are written, so that a killed run leaves no strangers."""
        for path in map(Path, paths):
            self._refuse_escape(path)
            name, stamp = self._name(path), _stamp(path)
            if stamp and name not in self.owned:
                raise DatacheckError(
                    f"{words.shown(path)} exists, and datacheck did not write it. Choose another --out."
                )
            if stamp and (self.owned[name] not in (None, stamp) or os.path.realpath(path) in self.inputs):
                self._keep(path)
            self.owned[name] = None
        self.save()

    def _refuse_escape(self, path: Path) -> None:
        if path.parent not in self._safe_folders:
            if not Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(self.folder)):
                raise DatacheckError(
                    f"{words.shown(path.parent)} leads out of --out through a link. Choose another --out."
                )
            self._safe_folders.add(path.parent)

    def _keep(self, path: Path) -> None:
        """The user edited it, or gave it as input."""
        if not self.dry_run:
            kept = self._previous / self._name(path)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, kept, follow_symlinks=False)

    def made(self, sizes: dict[str, int], cache_suffixes: tuple[str, ...] = ()) -> None:
        """Record clips that workers wrote. A cache beside one is of an earlier copy."""
        self.sizes |= {self._name(path): size for path, size in sizes.items()}
        for path in sizes if not self.dry_run else ():
            self.owned[self._name(path)] = _stamp(Path(path))
            for suffix in cache_suffixes:
                Path(path.removesuffix(".wav") + suffix).unlink(missing_ok=True)

    def write(self, files: dict[str, bytes]) -> None:
        self.sizes |= {name: len(data) for name, data in files.items()}
        changed = {self.folder / name: data for name, data in files.items() if not self._holds(name, data)}
        self.claim(changed)
        for path, data in changed.items() if not self.dry_run else ():
            storage.write_bytes(path, data)
            self.owned[self._name(path)] = _stamp(path)

    def _holds(self, name: str, data: bytes) -> bool:
        path = self.folder / name
        return (
            name in self.owned
            and (_stamp(path) or [-1])[0] == len(data)
            and path.is_file()
            and path.read_bytes() == data
        )

    def copy(self, sources: dict[str, str]) -> None:
        """`sources` maps each destination to the file that it is a copy of."""
        self.sizes |= {self._name(destination): os.path.getsize(source) for destination, source in sources.items()}
        moving = {
            Path(place): source
            for place, source in sources.items()
            if os.path.realpath(place) != os.path.realpath(source)
        }
        self.claim(moving)
        for path, source in moving.items() if not self.dry_run else ():
            with storage.open_regular(source) as original, storage.replacing(path) as file:
                shutil.copyfileobj(original, file)
            self.owned[self._name(path)] = _stamp(path)

    def discard(self, paths: Iterable[str]) -> None:
        """Copies that this run made, of rows that were set aside after all."""
        for path in paths:
            if self.sizes.pop(self._name(path), None) is not None and not self.dry_run:
                Path(path).unlink(missing_ok=True)

    def retire(self, names: Iterable[str]) -> None:
        """Take away what an earlier repair wrote and this one did not, where it would be mistaken for current."""
        for name in [name for name in names if name in self.owned and name not in self.sizes and not self.dry_run]:
            path = self.folder / name
            if ".." not in Path(name).parts and path.is_relative_to(self.folder) and path.is_file():
                self.claim([path])
                path.unlink()
            del self.owned[name]

    def under(self, folder: str) -> Iterator[str]:
        return (name for name in list(self.owned) if name.startswith(f"{folder}/"))

    def save(self) -> None:
        if not self.dry_run:
            storage.write_record(
                self.folder / MANIFEST, MANIFEST_VERSION, {"root": str(self.root), "files": self.owned}
            )
