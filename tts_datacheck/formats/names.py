"""Names for clips that are gathered into one folder."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path, PurePosixPath

from tts_datacheck.formats.paths import folded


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
