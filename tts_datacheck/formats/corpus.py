"""What plain corpora share. They belong to no trainer, and name their clips from where they lie."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.formats.layout import AUDIO_NAME

_AUDIO_FOLDERS = ("wavs", "", "wav", "audio", "clips")
_ID_SUFFIXES = (".wav", "", ".flac", ".mp3", ".ogg")
_NAMES_TRIED = 50
_HAS_FOLDER = re.compile(r"[/\\]")
_WAS_ID = ~pl.col("listed_audio").str.ends_with(pl.col("listed"))
_AS_NAMED = pl.when(_WAS_ID).then(pl.col("listed_audio").str.replace(AUDIO_NAME, "")).otherwise("listed_audio")
_HOME = _AS_NAMED.str.strip_suffix(pl.col("listed"))  # of a row's name; empty for a whole path


@dataclass(frozen=True)
class Finder:
    """Finds the clip that an id or a relative path stands for."""

    folders: tuple[str, ...]
    home: str | None = None  # the only one in which a bare name is looked for

    @classmethod
    def near(cls, listing: Path, root: Path) -> "Finder":
        folders = [*(listing.parent / name for name in _AUDIO_FOLDERS), root]
        return cls(tuple(folder.as_posix() for folder in dict.fromkeys(folders) if folder.is_dir()))

    def _candidates(self, name: str) -> Iterator[str]:
        suffixes = ("", ".wav") if re.search(AUDIO_NAME, name) else _ID_SUFFIXES
        folders = (self.home,) if self.home and not _HAS_FOLDER.search(name) else self.folders
        return (os.path.join(folder, name + suffix) for suffix in suffixes for folder in folders)

    def exists(self, name: str) -> bool:
        return any(map(os.path.isfile, self._candidates(name)))

    def find(self, name: str | None) -> str | None:
        """If there is no such clip, where it would most likely be."""
        if name is None:
            return None
        found = next(filter(os.path.isfile, self._candidates(name)), None)
        return (found or next(self._candidates(name))).replace(os.sep, "/")

    def settled_on(self, names: Sequence[str | None]) -> "Finder":
        """A list's bare names all count from one folder. A namesake in another is not the clip that is missing."""
        tried = [name for name in names[:_NAMES_TRIED] if name]
        bare = [name for name in tried if not _HAS_FOLDER.search(name)]
        counts = {folder: sum(map(Finder((folder,)).exists, bare or tried)) for folder in self.folders}
        folders = tuple(sorted(self.folders, key=lambda folder: -counts[folder]))
        return Finder(folders, folders[0] if bare and any(counts.values()) else None)


def with_audio(rows: pl.DataFrame, finder: Finder) -> pl.DataFrame:
    """No trainer reads the corpus as it is, so the only fault of form is a line that cannot be made out."""
    rows = rows.filter("is_row")
    names = rows["path"].to_list()
    audio = pl.Series("audio", list(map(finder.settled_on(names).find, names)), pl.String)
    return rows.with_columns(
        audio,
        *(pl.when(pl.col(name).str.strip_chars() != "").then(name) for name in ("speaker", "language")),
        listed="path",
        listed_audio=audio,
        form=pl.when("unclear").then(pl.lit("columns")),
        path_intact=True,
        text_as_read=pl.lit(None, pl.String),
    )


def with_empty_transcripts(rows: pl.DataFrame) -> pl.DataFrame:
    """Where some clips have a transcript, the others lack theirs."""
    lacking = pl.col("text").is_not_null().any() & ~pl.col("unclear")
    return rows.with_columns(pl.col("text").fill_null(pl.when(lacking).then(pl.lit(""))))


def with_names_to_write(rows: pl.DataFrame, in_place: bool) -> pl.DataFrame:
    """Under --out, the corpus's own relative names would lead nowhere."""
    unmoved = pl.lit(in_place) & (pl.col("audio") == pl.col("listed_audio"))
    name = pl.col("audio").str.strip_prefix(_HOME) if in_place else pl.col("audio")
    named = pl.when(_WAS_ID).then(name.str.strip_suffix(".wav")).otherwise(name)
    return rows.with_columns(path=pl.when(unmoved).then("listed").otherwise(named))


def home_of_names(rows: pl.DataFrame, listing: Path) -> Path:
    """The folder that most of its names count from."""
    return Path(rows.select(_HOME.filter(_HOME != "").mode().min()).item() or listing.parent)
