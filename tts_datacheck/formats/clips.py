"""A folder of clips without transcripts, as the preprocessing of a voice converter takes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.results import Gate
from tts_datacheck.formats.base import Context, Format, Loaded
from tts_datacheck.formats.delimited import fill_columns
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.plain import AudioFolder
from tts_datacheck.route.walk import drops, warns
from tts_datacheck.rules import lists as rules


@dataclass(frozen=True, kw_only=True)
class SpeakerFolders(Format):
    """One subfolder for each speaker."""

    def read(self, context: Context, path: Path) -> Loaded:
        return self.adopt(context, AudioFolder().read(context, path))

    def adopt(self, context: Context, corpus: Loaded) -> Loaded:
        rows = fill_columns(corpus.rows, Layout(("path", "speaker")), "speaker").with_columns(
            text=pl.lit(None, pl.String)
        )
        if context.target is None or not context.target.is_dir():
            return replace(
                corpus, rows=rows, gates=(warns(rules.plain_corpus("a folder of clips", True)), *corpus.gates)
            )
        return replace(corpus, rows=rows, gates=(*self.find_misplaced(context.target, rows), *corpus.gates))

    def find_misplaced(self, folder: Path, rows: pl.DataFrame) -> Iterator[Gate]:
        return iter(())

    def place(self) -> pl.Expr:
        return pl.lit(f"{self.folder}/") + pl.col("speaker").str.replace_all(r"[^\w -]", "_") + "/"


@dataclass(frozen=True, kw_only=True)
class FlatFolder(SpeakerFolders):
    """Only the top of the folder is listed."""

    def find_misplaced(self, folder: Path, rows: pl.DataFrame) -> Iterator[Gate]:
        nested = rules.clips_in_subfolders(folder)
        yield warns(rules.plain_corpus("one folder without subfolders", rows.select(nested.where).to_series().any()))
        yield drops(nested, "Preprocessing lists only the top of the folder, and leaves them out.")

    def place(self) -> pl.Expr:
        return pl.lit(f"{self.folder}/")
