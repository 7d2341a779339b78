"""How a set lies on disk. Any format reads into the same rows, and writes them."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.config.checkout import PythonFile, read_source
from tts_datacheck.config.keys import OwnKeys
from tts_datacheck.config.read import Config, as_config
from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import DEFAULT_OUT, THIS_PLATFORM, ScanOptions
from tts_datacheck.core.results import Version
from tts_datacheck.core.workspace import absolute
from tts_datacheck.formats.filelist import Lines, read_lines
from tts_datacheck.formats.paths import as_listed, as_reached
from tts_datacheck.route.walk import Step

# What each file is to hold: text, bytes or a copy of another file. A file that stays is a copy of itself,
# and None takes a file of the original set away.
Contents = Mapping[Path, str | bytes | Path | None]


@dataclass(frozen=True)
class Loaded:
    """Rows with `columns.LISTED` and `audio`. The gates are about the file as it is saved, so a rewrite cures them."""

    rows: pl.DataFrame
    gates: tuple[Step, ...] = ()
    exists: bool = True


def absent(*gates: Step, fields: tuple[str, ...] = ()) -> Loaded:
    """A list that is not there. It has the same columns as one that is, so nothing later needs to ask."""
    schema = {**columns.LISTED, **dict.fromkeys((*fields, "audio"), pl.String)}
    return Loaded(pl.DataFrame(schema=schema), gates, exists=False)


class Naming(Enum):
    """What a trainer knows a clip by."""

    PATH = auto()
    FILE_NAME = auto()  # so no two clips may share one
    ONE_WORD = auto()  # its path, which may hold no white space
    KEY = auto()  # the row's `path` is the clip's name in `Format.place`, and cannot change


@dataclass
class FileCache:
    """A repair sets the trainer up many times over, from the same files."""

    lists: dict[Path, Lines] = field(default_factory=dict)
    sources: dict[Path, PythonFile | None] = field(default_factory=dict)
    corpora: dict[Path, Loaded] = field(default_factory=dict)
    languages: dict[tuple[Path, str | None], str | None] = field(default_factory=dict)  # by list and --language
    versions: dict[object, Version] = field(default_factory=dict)  # by a trainer's `Releases`
    unparsed: list[str] = field(default_factory=list)
    stamps: dict[Path, storage.Stamp] = field(default_factory=dict)  # from before each was first read

    def watch(self, path: Path) -> None:
        """So that a repair can tell that the file changed under it."""
        self.stamps.setdefault(path, storage.stamp(path))


@dataclass(frozen=True)
class Context:
    """What a format and a trainer are given: the user's options, and their files, each read once. Paths are whole."""

    options: ScanOptions
    root: Path
    config: Config | None = None
    target: Path | None = None
    source_format: "Format | None" = None  # what the target is in, if that is not the trainer's own input
    origins: tuple[Path, ...] = ()  # where the set lay that the target was converted from
    has_first_config: bool = False  # the config is datacheck's own, made for a conversion
    patched: bool = False  # take the script to be patched, as `fix` does for what it wrote
    destination: Path | None = None  # the folder into which a repair will write the lists, unless it replaces them
    knows_root: bool = True  # if not, the trainer may start anywhere, so what is written for it has whole paths
    set_id: str = ""  # of its project, while it is repaired or packed
    last_command: tuple[str, ...] = ()  # that the project's last repair for this trainer ended with
    keys: OwnKeys = field(default_factory=OwnKeys, compare=False)
    files: FileCache = field(default_factory=FileCache, compare=False)

    @property
    def platform(self) -> str:
        return self.options.platform or THIS_PLATFORM

    @property
    def out(self) -> Path:
        return absolute(self.options.out or DEFAULT_OUT)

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

    def corpus(self) -> Loaded:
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
                self.files.unparsed.append(Message("Edits to the checkout, as {reason}", reason=error.message))
        return self.files.sources[path]

    def named(self, path: Path) -> str:
        """As a config or a command of the trainer names it."""
        return words.relative(path, self.root) if self.knows_root else path.as_posix()

    def reached(self, audio: pl.Expr, folder: Path) -> pl.Expr:
        """How a list in this folder names a clip, for a trainer that counts from the list."""
        return as_reached(audio, folder, (self.root, *self.origins))

    def beside(self, script: str) -> "Context":
        """For a command that runs where this script lies. If that is not the root, its paths have to be whole."""
        return self if os.path.exists(self.root / script) else replace(self, knows_root=False)

    def once_written(self, path: Path, name: str) -> Path:
        """Where a command has to look for this list, which a repair writes under that name."""
        return self.destination / name if self.destination else path

    def resolve(self, listed: object) -> Path | None:
        """Where a path in the config leads."""
        listed = str(listed) if type(listed) is int else listed  # a folder named 2024
        if not isinstance(listed, str) or not listed:
            return None
        listed = re.sub("[\0\ud800-\udfff]", "\ufffd", listed)  # JSON can spell these, but no path can hold them
        return self.root / (listed.replace("\\", "/") if self.platform == "windows" else listed)


@dataclass(frozen=True, kw_only=True)
class Format(ABC):
    base: Path | None = None  # what listed paths count from, if not the root
    needs_whole_paths: bool = False  # its reader starts in another folder than the one that its paths count from
    naming: Naming = Naming.PATH
    folder: str | None = None  # if the trainer is given a folder and not a list: its name under --out
    # If not, the trainer or its page lists a folder, and only a clip's own place will do for its copy.
    names_clips: bool = True
    has_timings: bool = False  # its rows say when each sound is heard, so no clip may be trimmed or cut
    needs_files: bool = True  # so a clip in a shard has to be taken out
    is_opaque: bool = False  # it is no list of lines and no folder of clips, so nothing else looks inside

    @abstractmethod
    def read(self, context: Context, path: Path) -> Loaded: ...

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Contents:
        """The files, if the list is to lie at `path`. The rows were read from `original`."""
        return {}

    def for_lists_in(self, context: Context, rows: pl.DataFrame, folder: Path) -> "Format":
        """The format to write with, where that depends on the rows of all splits."""
        return self

    def adopt(self, context: Context, corpus: Loaded) -> Loaded:
        """Take over rows that were read in another format, and fill in what this one needs."""
        return corpus

    def place(self) -> pl.Expr | None:
        """Each clip's folder under --out, with a closing slash. None if a clip may lie anywhere."""
        return None

    def home_of_copies(self, rows: pl.DataFrame, path: Path) -> Path:
        """Where the list at `path` names converted clips from, so that the set can still be moved."""
        return self.base or path.parent

    def listed(self, context: Context, audio: pl.Expr) -> pl.Expr:
        """How a row names the clip at this absolute path."""
        if self.naming is Naming.KEY:
            return pl.col("path")
        if self.needs_whole_paths:
            return audio
        base = self.base or context.root
        return as_listed(audio, base) if context.knows_root or base != context.root else audio
