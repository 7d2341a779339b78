"""Piper's list: Python's `csv` with bars, no header, and the transcript in the last column."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.messages import sentences
from tts_datacheck.formats.delimited import column_doubts
from tts_datacheck.formats.layout import other_field
from tts_datacheck.formats.table_columns import table_layout
from tts_datacheck.rules import audio, lists, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Step, damages, drops, only
from tts_datacheck.trainers.shared import list_steps
from tts_datacheck.trainers.shared.list_steps import MISREAD
from tts_datacheck.trainers.shared.tables import (
    AS_READ,
    AS_SAVED,
    CELLS,
    CSV,
    READS_OTHER_TEXT,
    Arranged,
    PickedColumns,
    Quoting,
)

RECORD = pl.when(AS_SAVED).then("record").otherwise(pl.int_range(1, pl.len() + 1))
CELL_COUNT = pl.when(AS_SAVED).then(CELLS.list.len())
SPEAKER_AS_READ = pl.when(AS_SAVED).then(CELLS.list.get(1, null_on_oob=True)).otherwise("speaker")
FILE = "metadata.csv"
_SKIPS = "The trainer skips them, with one line in its log."


@dataclass(frozen=True, kw_only=True)
class Metadata(PickedColumns):
    """`base` is the folder of the audio, which is the list's own unless it `is_named`."""

    shape: str = "name|text"
    quoting: Quoting = CSV
    is_named: bool = False
    subfolder: str | None = None  # looked into if a clip is not in `base`
    has_speakers: bool = False
    has_ids: bool = False  # a column of phoneme ids follows the transcript

    def pick(self, source: kit.Lines) -> tuple[pl.Expr, pl.Expr]:
        return CELLS.list.first(), CELLS.list.get(-1 - self.has_ids, null_on_oob=True)

    def with_audio(self, context: kit.Context, rows: pl.DataFrame, finder: kit.Finder) -> pl.DataFrame:
        is_escaped = pl.col("path_intact") & (pl.col("text_as_read") == pl.col("text")) & (pl.col("form") == "padding")
        form = pl.when(is_escaped).then(None).otherwise("form")
        return rows.with_columns(form=form, audio=self.locate_clips(context, rows["path"]))

    def gates(self, context: kit.Context, source: kit.Lines, rows: pl.DataFrame) -> Iterable[kit.Gate]:
        return () if self.has_speakers or self.has_ids else column_doubts(source, "speaker")

    def layout(self, source: kit.Lines) -> kit.Layout:
        first, last = ("path", "speaker")[: 1 + self.has_speakers], ("text", "phones")[: 1 + self.has_ids]
        between = range(len(first), source.dialect.width - len(last))
        if source.dialect.header or not (self.has_speakers or self.has_ids) or source.dialect.width < 3:
            return replace(table_layout(source), trims=False)
        return kit.Layout((*first, *map(other_field, between), *last), trims=False)

    def locate_clips(self, context: kit.Context, names: pl.Series) -> pl.Series:
        """A name is tried as it is, then with `.wav`. A clip that is nowhere gets its likeliest path."""
        folders = (self.base, *([self.base / self.subfolder] if self.subfolder else []))
        places = [kit.locate(names + suffix, folder, context.platform) for folder in folders for suffix in ("", ".wav")]
        likeliest = places[0].zip_with(names.str.contains(kit.AUDIO_NAME).fill_null(True), places[1])
        found = [
            next((path for path in paths if path and os.path.exists(path)), None) for paths in zip(*places, strict=True)
        ]
        return pl.Series("audio", found, pl.String).fill_null(likeliest)

    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = columns.completed(rows.with_columns(pl.col("text").fill_null("")), AS_READ)
        return rows.with_columns(record=pl.int_range(1, pl.len() + 1))

    def arrange(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Arranged:
        """Every column is kept, since the trainer skips those between the speaker and the transcript."""
        stays = self.is_named or path.parent == self.base
        name = pl.col("path") if stays else context.reached(pl.col("audio"), path.parent)
        fields = self.layout(context.lines(original)).fields if original else ()
        speaker = ["speaker"] if rows["speaker"].count() or self.has_speakers else []
        between = [field for field in fields if field not in ("path", "speaker", "text", "phones")]
        return "", [name, *map(pl.col, (*speaker, *between, "text", *(["phones"] if self.has_ids else [])))]


def lookup_steps(hint: str) -> Iterator[Step]:
    """A line whose first cell names no file is skipped, whatever the reason."""
    misread = kit.USED & MISREAD
    for check in (*list_steps.line_checks("name|text"), *list_steps.name_checks()):
        yield list_steps.skips(only(misread, check))
    yield kit.stops(misread, "filtered")
    missing = audio.missing_audio()
    yield drops(replace(missing, advice=sentences(hint, kit.worded(missing.advice))), _SKIPS)


def text_steps() -> Iterator[Step]:
    other_column = kit.USED & ~pl.col("joined") & READS_OTHER_TEXT
    check = replace(lists.wrong_columns("name|text, with the transcript last"), where=other_column | pl.col("unclear"))
    yield damages(check, "The trainer takes the last column for the transcript, whatever it holds.")
    yield damages(text.empty_text(), "The trainer learns them as speech without words.")
