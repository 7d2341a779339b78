"""How a set lies on disk. Any format reads into the same rows, and writes them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.route.walk import Step

# What each file is to hold: text, bytes or a copy of another file. None takes a file of the original set away.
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
    KEY = auto()  # the row's `path` is the clip's name in `Format.place`, and cannot change


@dataclass(frozen=True, kw_only=True)
class Format(ABC):
    base: Path | None = None  # what listed paths count from, if not the root
    naming: Naming = Naming.PATH
    folder: str | None = None  # if the trainer is given a folder and not a list: its name under --out
    # If not, the trainer or its page lists a folder, and only a clip's own place will do for its copy.
    names_clips: bool = True
    is_opaque: bool = False  # it is no list of lines and no folder of clips, so nothing else looks inside

    @abstractmethod
    def read(self, context: Context, path: Path) -> Loaded: ...

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Contents:
        """The files, if the list is to lie at `path`. The rows were read from `original`."""
        return {}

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
        base = self.base or context.root
        return as_listed(audio, base) if context.knows_root or base != context.root else audio
