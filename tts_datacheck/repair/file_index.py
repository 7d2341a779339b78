"""The files near a dataset, by name, for finding those that a list has lost track of."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tts_datacheck.core.options import COPIES_FOLDER
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import folded, shared_start, walk_files

_MOST_FILES = 3_000_000
_MOST_RIVALS = 20  # among more than a few, no file is the one


def parts(path: str) -> tuple[str, ...]:
    """Equal for paths that differ only in slashes, letter case, Unicode form or the audio's extension."""
    *folders, name = folded(os.path.normpath(path.replace("\\", "/").rstrip("\0"))).split(os.sep)
    return (*folders, re.sub(AUDIO_NAME, "", name))


class Likeness(NamedTuple):
    """Of two paths with one name. The greater is the more alike."""

    last_parts: int
    first_parts: int
    extension: bool
    spelling: bool

    @classmethod
    def of(cls, lost: str, found: str) -> "Likeness":
        one, other, name = parts(lost), parts(found), re.split(r"[/\\]", lost.rstrip("\0"))[-1]
        last, first = (shared_start([one[::step], other[::step]]) for step in (-1, 1))
        return cls(last, first, folded(found).endswith(folded(name)), found.endswith(name))


class FileIndex:
    def __init__(self, folders: Iterable[Path], skip: Path | None) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, dict[tuple[str, ...], list[str]]] = {}
        folders = set(folders)
        tops = sorted(folder for folder in folders if not any(other in folder.parents for other in folders))
        tops += sorted(folder / COPIES_FOLDER for folder in folders)
        files = (path for top in tops for path in walk_files(top, skip) if "|" not in path)
        for path in islice(files, _MOST_FILES):
            if re.search(AUDIO_NAME, path) or path.endswith(".npy"):
                self._by_name[parts(path)[-1]].append(path)

    def namesakes(self, lost: Iterable[str]) -> dict[str, str]:
        """The one likeliest file for each. A file that fits another lost path as well is neither's."""
        claims: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for path in lost:
            best = self._best(path)
            if len(best) == 1 and os.path.isfile(best[0]):
                claims[best[0]].append((Likeness.of(path, best[0]).last_parts, path))
        found: dict[str, str] = {}
        for file, claimants in claims.items():
            most, _ = max(claimants)
            nearest = [path for shared, path in claimants if shared == most]
            if len(set(map(parts, nearest))) == 1:
                found |= dict.fromkeys(nearest, file)
        return found

    def suggestions(self, lost: str) -> list[str]:
        from rapidfuzz import fuzz, process

        name = parts(lost)[-1]
        begun = [path for other, paths in self._by_name.items() if other.startswith(name) for path in paths]
        near = process.extractOne(name, list(self._by_name), scorer=fuzz.ratio, score_cutoff=80)
        return self._best(lost) or (begun if len(begun) == 1 else self._by_name[near[0]] if near else [])

    def _best(self, lost: str) -> list[str]:
        rivals = self._nearest(parts(lost))
        if len(rivals) > _MOST_RIVALS:
            return rivals[:_MOST_RIVALS]
        scored = [(Likeness.of(lost, path), path) for path in rivals]
        best = max((likeness for likeness, _ in scored), default=None)
        return [path for likeness, path in scored if likeness == best]

    def _nearest(self, lost: tuple[str, ...]) -> list[str]:
        """The files that share the most last parts. Hundreds of speakers can each have a 001.wav."""
        name = lost[-1]
        if name not in self._by_ending:
            self._by_ending[name] = defaultdict(list)
            for path in self._by_name.get(name, ()):
                for ending in _endings(parts(path)):
                    self._by_ending[name][ending].append(path)
        return next(filter(None, map(self._by_ending[name].get, _endings(lost))), [])


def _endings(path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Longest first."""
    return (path[start:] for start in range(len(path)))
