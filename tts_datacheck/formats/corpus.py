"""What plain corpora share. They belong to no trainer, and name their clips from where they lie."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.formats.layout import AUDIO_NAME

_AUDIO_FOLDERS = ("wavs", "", "wav", "audio", "clips")
_ID_SUFFIXES = (".wav", "", ".flac", ".mp3", ".ogg")


@dataclass(frozen=True)
class Finder:
    """Finds the clip that an id or a relative path stands for."""

    folders: tuple[str, ...]

    @classmethod
    def near(cls, listing: Path, root: Path) -> "Finder":
        folders = [*(listing.parent / name for name in _AUDIO_FOLDERS), root]
        return cls(tuple(folder.as_posix() for folder in dict.fromkeys(folders) if folder.is_dir()))

    def _candidates(self, name: str) -> Iterator[str]:
        suffixes = ("", ".wav") if re.search(AUDIO_NAME, name) else _ID_SUFFIXES
        return (os.path.join(folder, name + suffix) for suffix in suffixes for folder in self.folders)

    def exists(self, name: str) -> bool:
        return any(map(os.path.isfile, self._candidates(name)))

    def find(self, name: str | None) -> str | None:
        """If there is no such clip, where it would most likely be."""
        if name is None:
            return None
        found = next(filter(os.path.isfile, self._candidates(name)), None)
        return (found or next(self._candidates(name))).replace(os.sep, "/")


def with_audio(rows: pl.DataFrame, finder: Finder) -> pl.DataFrame:
    """No trainer reads the corpus as it is, so the only fault of form is a line that cannot be made out."""
    rows = rows.filter("is_row")
    audio = pl.Series("audio", [finder.find(path) for path in rows["path"]], pl.String)
    return rows.with_columns(
        audio,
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
    was_id = ~pl.col("listed_audio").str.ends_with(pl.col("listed"))
    absolute = pl.when(was_id).then(pl.col("audio").str.strip_suffix(".wav")).otherwise("audio")
    return rows.with_columns(path=pl.when(unmoved).then("listed").otherwise(absolute))
