"""Which config keys a checkout's source names. A trainer cannot be wrong about its own keys."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from tts_datacheck.core import limits, storage
from tts_datacheck.core.errors import DatacheckError

_MOST_FILES, _MOST_FOLDERS, _MOST_ENTRIES, _DEEPEST = 400, 300, 1000, 3
_NOT_THE_TRAINER = {"site-packages", "node_modules", "__pycache__", "runtime", "env", "venv", "Lib"}
_COMMENT = re.compile(r"(?m)(?:^|\s)#.*$")
# What scripts call the whole config, and what loaders call its data section.
_OWNERS = {(): "hps|hp|config|cfg|conf", ("data",): "data|hparams"}


@dataclass(frozen=True)
class Mentions:
    """Nothing is read until a key is asked about, which a config without surprises never does."""

    root: Path | None = None

    @cached_property
    def _text(self) -> str:
        texts = []
        for path in islice(_python_files(self.root), _MOST_FILES) if self.root else ():
            with contextlib.suppress(DatacheckError):
                texts.append(storage.read_bytes(path, "script", limits.SOURCE_BYTES).decode("latin-1"))
        return _COMMENT.sub("", "\n".join(texts))

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self._text))

    def has_word(self, name: str) -> bool:
        return name in self._words

    def reads(self, key: tuple[str, ...]) -> bool:
        """Whether the name follows its section's, as in `hps.data.rate` or `config["data"].get("rate")`."""
        owner = _OWNERS.get(key[:-1]) or re.escape(key[-2])
        pattern = rf"""\b(?:{owner})["'\]]{{0,2}}(?:\.get\(|[.\[]|, ?(?=["']))["']?{re.escape(key[-1])}\b"""
        return self.has_word(key[-1]) and re.search(pattern, self._text) is not None


def _python_files(root: Path) -> Iterator[Path]:
    """Nearest the root first."""
    folders = [(root, 0)]
    for folder, depth in islice(folders, _MOST_FOLDERS):
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            entries = sorted(islice(listing, _MOST_ENTRIES), key=lambda entry: entry.name)
            yield from (Path(entry.path) for entry in entries if entry.name.endswith(".py"))
            if depth < _DEEPEST:
                inner = (entry for entry in entries if entry.name not in _NOT_THE_TRAINER and entry.name[0] != ".")
                folders += [(Path(entry.path), depth + 1) for entry in inner if entry.is_dir(follow_symlinks=False)]
