"""What a format and a trainer are given: the user's options, and their files, each read once."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts_datacheck.config.checkout import PythonFile, read_source
from tts_datacheck.config.keys import OwnKeys
from tts_datacheck.config.read import Config, as_config
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import THIS_PLATFORM, ScanOptions
from tts_datacheck.formats.filelist import Lines, read_lines

if TYPE_CHECKING:
    from tts_datacheck.formats.base import Format, Loaded


@dataclass
class FileCache:
    """A repair sets the trainer up many times over, from the same files."""

    lists: dict[Path, Lines] = field(default_factory=dict)
    sources: dict[Path, PythonFile | None] = field(default_factory=dict)
    corpora: dict[Path, "Loaded"] = field(default_factory=dict)
    languages: dict[tuple[Path, str | None], str | None] = field(default_factory=dict)  # by list and --language
    unparsed: list[str] = field(default_factory=list)
    stamps: dict[Path, storage.Stamp] = field(default_factory=dict)  # from before each was first read

    def watch(self, path: Path) -> None:
        """So that a repair can tell that the file changed under it."""
        self.stamps.setdefault(path, storage.stamp(path))


@dataclass(frozen=True)
class Context:
    """Paths are absolute."""

    options: ScanOptions
    root: Path
    config: Config | None = None
    target: Path | None = None
    source_format: "Format | None" = None  # what the target is in, if that is not the trainer's own input
    origins: tuple[Path, ...] = ()  # where the set lay that the target was converted from
    has_first_config: bool = False  # the config is datacheck's own, made for a conversion
    patched: bool = False  # take the script to be patched, as `fix` does for what it wrote
    knows_root: bool = True  # if not, the trainer may start anywhere, so what is written for it has whole paths
    keys: OwnKeys = field(default_factory=OwnKeys, compare=False)
    files: FileCache = field(default_factory=FileCache, compare=False)

    @property
    def platform(self) -> str:
        return self.options.platform or THIS_PLATFORM

    @property
    def is_configured(self) -> bool:
        return self.config is not None or bool(self.options.settings)

    def given(self, key: str, default: Any = None) -> Any:
        """A setting from --set, or else from the config."""
        return self._settings.get(key, self.config.get(key, default) if self.config else default)

    @cached_property
    def _settings(self) -> Config:
        return as_config(self.options.settings)

    def lines(self, path: Path) -> Lines:
        if path not in self.files.lists:
            self.files.watch(path)
            source = read_lines(path, self.options.encoding)
            is_described = self.options.columns and path in (self.target, self.options.val)
            self.files.lists[path] = source.with_columns(self.options.columns) if is_described else source
        return self.files.lists[path]

    def corpus(self) -> "Loaded":
        """A target that has a `source_format`."""
        assert self.source_format and self.target
        if self.target not in self.files.corpora:
            self.files.corpora[self.target] = self.source_format.read(self, self.target)
        return self.files.corpora[self.target]

    def is_opaque(self, path: Path) -> bool:
        """Whether only its own format can read this."""
        is_corpus = path in (self.target, self.options.val)
        return is_corpus and self.source_format is not None and self.source_format.is_opaque

    def sample(self, path: Path | None) -> list[list[str]]:
        """The cells of a list's first rows. Nothing, if it is no list."""
        return self.lines(path).sample if path and os.path.isfile(path) and not self.is_opaque(path) else []

    def source(self, *names: str) -> PythonFile | None:
        """The first of these files that the checkout has."""
        return next(filter(None, map(self._source, names)), None)

    def _source(self, name: str) -> PythonFile | None:
        path = self.root / name
        if path not in self.files.sources:
            self.files.watch(path)
            try:
                self.files.sources[path] = read_source(self.root, name)
            except DatacheckError as error:
                self.files.sources[path] = None
                self.files.unparsed.append(f"Edits to the checkout, as {error}")
        return self.files.sources[path]

    def named(self, path: Path) -> str:
        """As a config or a command of the trainer names it."""
        return words.relative(path, self.root) if self.knows_root else path.as_posix()

    def resolve(self, listed: object) -> Path | None:
        """Where a path in the config leads."""
        listed = str(listed) if type(listed) is int else listed  # a folder named 2024
        if not isinstance(listed, str) or not listed:
            return None
        listed = re.sub("[\0\ud800-\udfff]", "\ufffd", listed)  # JSON can spell these, but no path can hold them
        return self.root / (listed.replace("\\", "/") if self.platform == "windows" else listed)
