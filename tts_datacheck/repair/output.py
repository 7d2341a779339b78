"""A build's folder in --out. A repair writes nowhere else, and replaces only what an earlier repair wrote."""

import filecmp
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.project.journal import Run

Owned = dict[str, storage.Stamp]  # by name, with their size and date once they were whole


@dataclass(frozen=True)
class StagedClip:
    """A converted copy that waits for the commit, unless it is `staged` in its own place by an earlier build."""

    staged: Path
    size: int


@dataclass(frozen=True, kw_only=True)
class OutFiles:
    """What is to lie under --out."""

    files: Mapping[Path, bytes | Path]  # each with its bytes, or with the file that it is a copy of
    clips: Mapping[Path, StagedClip] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()  # even if they stay empty
    caches: tuple[Path, ...] = ()  # which a trainer may have made of earlier clips
    outdated: tuple[Path, ...] = ()  # removed if an earlier repair wrote them, as they would be mistaken for current
    worth_keeping: tuple[Path, ...] = ()  # if they are replaced

    @cached_property
    def new_clips(self) -> dict[Path, StagedClip]:
        return {path: clip for path, clip in self.clips.items() if clip.staged != path}

    def count_bytes(self) -> int:
        return sum(map(self._size, {*self.clips, *self.files}))

    def _size(self, path: Path) -> int:
        if path in self.clips:
            return self.clips[path].size
        content = self.files[path]
        if isinstance(content, bytes):
            return len(content)
        return self.clips[content].size if content in self.clips else os.path.getsize(content)


class Output:
    """`owned` are the files that repairs wrote here, and `save` records them. `applied` are the set's runs in place."""

    def __init__(
        self,
        folder: Path,
        inputs: Iterable[str | Path],
        owned: Owned,
        applied: list[Run],
        save: Callable[[Owned], None],
    ) -> None:
        self.folder, self.inputs = folder, frozenset(map(os.path.realpath, inputs))
        self.owned, self.applied, self._save = owned, applied, save
        self._needed = {name for run in self.applied for name in run.needs(self.owned)}

    @property
    def protected(self) -> set[str]:
        """Places that no new clip may take, as an applied list plays what lies there, or the pieces cut from it."""
        wholes = {re.sub(r"_part\d+\.wav$", ".wav", name) for name in self._needed}
        return {f"{self.folder.as_posix()}/{name}" for name in self._needed | wholes}

    def under(self, folder: str) -> Iterator[Path]:
        return (self.folder / name for name in self.owned if name.startswith(f"{folder}/"))

    def is_untouched(self, path: str) -> bool:
        """Whether a repair wrote it, and it still has that size and date."""
        stamp = self.owned.get(path.removeprefix(f"{self.folder.as_posix()}/"))
        return stamp is not None and stamp == _stamp(path)

    def applied_log(self, name: str) -> bytes:
        """A log as the last --apply left it. The lists no longer show what it tells."""
        places = (self.applied[-1].folder / name, self.folder / name) if self.applied else ()
        return next((path.read_bytes() for path in places if path.is_file()), b"")

    def keep_applied_logs(self, names: Iterable[str]) -> None:
        """With the backup, where the first release did not put them."""
        for name in names if self.applied else ():
            if not (self.applied[-1].folder / name).exists():
                storage.write_bytes(self.applied[-1].folder / name, self.applied_log(name))

    def require_free(self) -> None:
        """Before anything is written, so that a file which is open elsewhere leaves no half of a repair."""
        for name in filter(self._is_inside, self.owned.keys() - self._needed):
            storage.require_free(self.folder / name)

    def check(self, wanted: OutFiles) -> dict[Path, bytes | Path]:
        """Refuses what may not be written. Returns those of the files that are not there already."""
        changed = {
            path: content
            for path, content in wanted.files.items()
            if (content != path and content in wanted.new_clips) or not self._holds(path, content)
        }
        paths = (*wanted.new_clips, *changed, *self._outdated(wanted))
        for folder in {path.parent for path in paths}:
            if not Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(self.folder)):
                raise DatacheckError(
                    "{folder} leads out of --out through a link. Choose another --out.", folder=words.shown(folder)
                )
        for path in filter(os.path.lexists, paths):
            self._require_own(path)
        return changed

    def write(self, wanted: OutFiles, begin: Callable[[], None] = lambda: None) -> dict[Path, Path]:
        """Returns the edited files that it kept aside. Each is recorded first, so a killed run leaves no strangers."""
        changed, outdated = self.check(wanted), self._outdated(wanted)
        begin()
        contents = {**{path: clip.staged for path, clip in wanted.new_clips.items()}, **changed}
        replaced = (path for path, content in contents.items() if not self._is_only_redated(path, content, contents))
        edited = self._keep_earlier((*replaced, *outdated), wanted.worth_keeping)
        self.owned |= dict.fromkeys(map(self._name, (*wanted.new_clips, *changed)))
        self._save(self.owned)
        for folder in {*wanted.folders, *(path.parent for path in wanted.new_clips)}:
            folder.mkdir(parents=True, exist_ok=True)
        for path, clip in wanted.new_clips.items():
            storage.replace(clip.staged, path)
        for path, content in changed.items():
            storage.put(path, content)
        for path in (*wanted.caches, *outdated):  # last, as one may have been copied from
            path.unlink(missing_ok=True)
        self.owned |= {self._name(path): _stamp(path) for path in (*wanted.new_clips, *changed)}
        for name in set(map(self._name, wanted.outdated)) - self._needed:
            self.owned.pop(name, None)
        self._save(self.owned)
        return edited

    def _name(self, path: Path) -> str:
        return words.relative(path, self.folder)

    def _is_inside(self, name: str) -> bool:
        """Anyone can have edited the manifest."""
        return ".." not in Path(name).parts and (self.folder / name).is_relative_to(self.folder)

    def _outdated(self, wanted: OutFiles) -> list[Path]:
        names = (set(map(self._name, wanted.outdated)) & self.owned.keys()) - self._needed
        return [self.folder / name for name in filter(self._is_inside, names) if (self.folder / name).is_file()]

    def _holds(self, path: Path, content: bytes | Path) -> bool:
        name = self._name(path)
        if isinstance(content, bytes):
            return (
                name in self.owned
                and path.is_file()
                and path.stat().st_size == len(content)
                and path.read_bytes() == content
            )
        if os.path.realpath(path) == os.path.realpath(content):
            return True
        return os.path.lexists(path) and self.owned.get(name) == _stamp(path) and filecmp.cmp(path, content, False)

    def _require_own(self, path: Path) -> None:
        if self._name(path) in self._needed:
            raise DatacheckError(
                "A list that --apply put in place uses {path}. Choose another --out.", path=words.shown(path)
            )
        if self._name(path) not in self.owned:
            raise DatacheckError(
                "{path} exists, and datacheck did not write it. Choose another --out.", path=words.shown(path)
            )

    def _is_only_redated(self, path: Path, content: bytes | Path, contents: Mapping[Path, bytes | Path]) -> bool:
        """As a clip is in a copy of the project."""
        if isinstance(content, bytes) or not path.is_file() or self.owned.get(self._name(path)) == _stamp(path):
            return False
        source = contents.get(content, content)
        return isinstance(source, Path) and filecmp.cmp(path, source, False)

    def _keep_earlier(self, paths: Iterable[Path], worth_keeping: Iterable[Path]) -> dict[Path, Path]:
        """Those that the user edited, or gave as input. Returns the places of the first kind."""
        previous = self.folder / "previous" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{time.time_ns() % 10**6}"
        inputs = self.inputs.union(map(os.path.realpath, worth_keeping))
        edited = {}
        for path in filter(os.path.lexists, paths):
            if self.owned[self._name(path)] not in (None, _stamp(path)):
                edited[path] = previous / self._name(path)
            if path in edited or os.path.realpath(path) in inputs:
                kept = previous / self._name(path)
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, kept, follow_symlinks=False)
        return edited


def _stamp(path: str | Path) -> storage.Stamp:
    return storage.stamp(path, follow_links=False)
