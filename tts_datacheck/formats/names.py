"""Names for clips that are gathered into one folder."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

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
