"""The --out folder. A repair writes nowhere else, and replaces only what an earlier repair wrote."""

import contextlib
import filecmp
import io
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.repair import journal
from tts_datacheck.scanning.discover import MANIFEST, RepairRecord


def _stamp(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.lstat()
        return status.st_size, status.st_mtime_ns
    return None


class Output:
    """The manifest lists the files that repairs wrote here, with their size and date once they were whole."""

    def __init__(self, folder: Path, root: Path, inputs: Iterable[Path]) -> None:
        self.folder, self.root = folder, root
        self.inputs = {os.path.realpath(path) for path in inputs}
        self.sizes: dict[str, int] = {}  # what this run wrote
        has_manifest = os.path.lexists(folder / MANIFEST)
        self.owned = storage.read_record(folder / MANIFEST, RepairRecord).files if has_manifest else {}
        self._previous = (
            folder / "previous" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{time.time_ns() % 10**6}"
        )
        self._safe_folders: set[Path] = set()
        self.applied = journal.runs(folder)
        self._needed = {name for run in self.applied for name in run.needs(self.owned)}

    @property
    def protected(self) -> set[str]:
        """Places that no new clip may take, as an applied list plays what lies there, or the pieces cut from it."""
        wholes = {re.sub(r"_part\d+\.wav$", ".wav", name) for name in self._needed}
        return {f"{self.folder.as_posix()}/{name}" for name in self._needed | wholes}

    def applied_log(self, name: str) -> bytes:
        """A log as the last --apply left it. The lists no longer show what it tells, so it stays with the backup."""
        if not self.applied:
            return b""
        kept, current = self.applied[-1].folder / name, self.folder / name
        if kept.exists():
            return kept.read_bytes()
        log = current.read_bytes() if current.is_file() else b""
        self._put(kept, io.BytesIO(log))
        return log

    def _name(self, path: str | Path) -> str:
        return Path(path).relative_to(self.folder).as_posix()

    def claim(self, paths: Iterable[str | Path]) -> None:
        """Make way for files, and record them before they are written, so that a killed run leaves no strangers."""
        for path in map(Path, paths):
            self._refuse_escape(path)
            name, stamp = self._name(path), _stamp(path)
            if stamp and name in self._needed:
                raise DatacheckError(
                    f"A list that --apply put in place uses {words.shown(path)}. Choose another --out."
                )
            if stamp and name not in self.owned:
                raise DatacheckError(
                    f"{words.shown(path)} exists, and datacheck did not write it. Choose another --out."
                )
            if stamp and (self.owned[name] not in (None, stamp) or os.path.realpath(path) in self.inputs):
                self._keep(path)  # the user edited it, or gave it as input
            self.owned[name] = None
        self.save()

    def _refuse_escape(self, path: Path) -> None:
        if path.parent not in self._safe_folders:
            if not Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(self.folder)):
                raise DatacheckError(
                    f"{words.shown(path.parent)} leads out of --out through a link. Choose another --out."
                )
            self._safe_folders.add(path.parent)

    def made(self, sizes: dict[str, int], cache_suffixes: tuple[str, ...] = ()) -> None:
        """Record clips that workers wrote. A cache beside one is of an earlier copy."""
        for path, size in sizes.items():
            self.sizes[self._name(path)], self.owned[self._name(path)] = size, _stamp(Path(path))
            for suffix in cache_suffixes:
                self._remove(Path(path.removesuffix(".wav") + suffix))

    def write(self, files: dict[str, bytes]) -> None:
        self.sizes |= {name: len(data) for name, data in files.items()}
        changed = {self.folder / name: data for name, data in files.items() if not self._holds(name, data)}
        self.claim(changed)
        for path, data in changed.items():
            self._put(path, io.BytesIO(data))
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
            if os.path.realpath(place) != os.path.realpath(source) and not self._has_copy(Path(place), source)
        }
        self.claim(moving)
        for path, source in moving.items():
            with storage.open_regular(source) as original:
                self._put(path, original)
            self.owned[self._name(path)] = _stamp(path)

    def _has_copy(self, path: Path, source: str) -> bool:
        stamp = _stamp(path)
        return stamp is not None and self.owned.get(self._name(path)) == stamp and filecmp.cmp(path, source, False)

    def retire(self, names: Iterable[str]) -> None:
        """Take away what an earlier repair wrote and this one did not, where it would be mistaken for current."""
        for name in (set(names) & self.owned.keys()) - self.sizes.keys() - self._needed:
            path = self.folder / name
            if ".." not in Path(name).parts and path.is_relative_to(self.folder) and path.is_file():
                self.claim([path])
                self._remove(path)
            del self.owned[name]

    def under(self, folder: str) -> Iterator[str]:
        return (name for name in list(self.owned) if name.startswith(f"{folder}/"))

    # Only the methods below touch the disk.

    def require_free(self) -> None:
        """Before anything is written, so that a file which is open elsewhere leaves no half of a repair."""
        for name in self.owned.keys() - self._needed:
            if ".." not in Path(name).parts and (self.folder / name).is_relative_to(self.folder):
                storage.require_free(self.folder / name)

    def save(self) -> None:
        storage.write_record(self.folder / MANIFEST, RepairRecord(self.root, self.owned))

    def make_folder(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)

    def _put(self, path: Path, content: BinaryIO) -> None:
        with storage.replacing(path) as file:
            shutil.copyfileobj(content, file)

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def _keep(self, path: Path) -> None:
        kept = self._previous / self._name(path)
        self.make_folder(kept.parent)
        shutil.copy2(path, kept, follow_symlinks=False)


class DryOutput(Output):
    """Refuses and counts what a repair would, and leaves the disk alone."""

    def require_free(self) -> None: ...

    def save(self) -> None: ...

    def make_folder(self, path: Path) -> None: ...

    def _put(self, path: Path, content: BinaryIO) -> None: ...

    def _remove(self, path: Path) -> None: ...

    def _keep(self, path: Path) -> None: ...
