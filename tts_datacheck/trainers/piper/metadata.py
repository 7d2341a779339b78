"""Piper's list: Python's `csv` with bars, no header, and the transcript in the last column."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.columns import USED
from tts_datacheck.core.results import TRAIN, Check
from tts_datacheck.formats.base import Format, Loaded, absent
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.corpus import Finder
from tts_datacheck.formats.filelist import Lines, parse
from tts_datacheck.formats.layout import AUDIO_NAME, Layout, other_field
from tts_datacheck.formats.lists import NO_FILE, column_doubts, encoding_doubt, needs_utf8
from tts_datacheck.formats.paths import as_listed, locate
from tts_datacheck.formats.table_columns import table_layout
from tts_datacheck.route.walk import Step, Walk, crashes, damages, drops, only, stops
from tts_datacheck.rules import audio, text
from tts_datacheck.rules import lists as rules
from tts_datacheck.trainers.base import Split
from tts_datacheck.trainers.steps import lists
from tts_datacheck.trainers.steps.csv_rows import AS_READ, AS_SAVED, CELLS, as_csv_reads, escaped

RECORD = pl.when(AS_SAVED).then("record").otherwise(pl.int_range(1, pl.len() + 1))
CELL_COUNT = pl.when(AS_SAVED).then(CELLS.list.len())
SPEAKER_AS_READ = pl.when(AS_SAVED).then(CELLS.list.get(1, null_on_oob=True)).otherwise("speaker")
_SKIPS = "The trainer skips them, with one line in its log."


@dataclass(frozen=True, kw_only=True)
class Metadata(Format):
    """`base` is the folder of the audio, which is the list's own unless it `is_named`."""

    base: Path
    is_named: bool = False
    subfolder: str | None = None  # looked into if a clip is not in `base`
    has_speakers: bool = False
    has_ids: bool = False  # a column of phoneme ids follows the transcript

    def split(self, context: Context, path: Path | None, key: str, route: Iterator[Step]) -> Split:
        split = Split(name=TRAIN, format=self, path=path, route=tuple(route), output="metadata.csv", config_key=key)
        if context.source_format or (path and os.path.exists(path)):
            return replace(split, source_format=context.source_format)
        missing = absent(crashes(rules.missing_list(path or Path("metadata.csv"), key), NO_FILE))
        return replace(split, absence=replace(missing, rows=columns.completed(missing.rows, AS_READ)))

    def read(self, context: Context, path: Path) -> Loaded:
        source = context.lines(path)
        rows = parse(source, self._layout(source), Finder.near(path, self.base).exists)
        if "written" in rows.columns:  # LJSpeech leaves out the normalised text where it is the same
            rows = rows.with_columns(text=pl.when(pl.col("text") != "").then("text").otherwise("written"))
        rows = rows.with_columns(as_csv_reads(source.lines))
        rows = rows.with_columns(
            audio=self._located(context, rows["path"]),
            path_intact=CELLS.list.first().eq_missing(pl.col("path")),
            text_as_read=CELLS.list.get(-1 - self.has_ids, null_on_oob=True),
        )
        is_escaped = pl.col("path_intact") & (pl.col("text_as_read") == pl.col("text")) & (pl.col("form") == "padding")
        rows = rows.with_columns(form=pl.when(is_escaped).then(None).otherwise("form"))
        doubts = () if self.has_speakers or self.has_ids else column_doubts(source, "speaker")
        return Loaded(rows, (needs_utf8(source.decoded), encoding_doubt(source.decoded), *doubts))

    def _layout(self, source: Lines) -> Layout:
        first, last = ("path", "speaker")[: 1 + self.has_speakers], ("text", "phones")[: 1 + self.has_ids]
        between = range(len(first), source.dialect.width - len(last))
        if source.dialect.header or not (self.has_speakers or self.has_ids) or source.dialect.width < 3:
            return replace(table_layout(source), trims=False)
        return Layout((*first, *map(other_field, between), *last), trims=False)

    def _located(self, context: Context, names: pl.Series) -> pl.Series:
        """A name is tried as it is, then with `.wav`. A clip that is nowhere gets its likeliest path."""
        folders = (self.base, *([self.base / self.subfolder] if self.subfolder else []))
        places = [locate(names + suffix, folder, context.platform) for folder in folders for suffix in ("", ".wav")]
        likeliest = places[0].zip_with(names.str.contains(AUDIO_NAME).fill_null(True), places[1])
        found = [
            next((path for path in paths if path and os.path.exists(path)), None) for paths in zip(*places, strict=True)
        ]
        return pl.Series("audio", found, pl.String).fill_null(likeliest)

    def adopt(self, context: Context, corpus: Loaded) -> Loaded:
        rows = columns.completed(corpus.rows.with_columns(pl.col("text").fill_null("")), AS_READ)
        rows = rows.with_columns(path=self.listed(context, pl.col("audio")), record=pl.int_range(1, pl.len() + 1))
        not_yet = crashes(rules.plain_corpus("a list of name|text", True), NO_FILE)
        return replace(corpus, rows=rows, gates=(not_yet, *corpus.gates))

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> dict[Path, str]:
        """Every column is kept, since the trainer skips those between the speaker and the transcript."""
        stays = self.is_named or path.parent == self.base
        name = pl.col("path") if stays else as_listed(pl.col("audio"), path.parent)
        fields = self._layout(context.lines(original)).fields if original else ()
        speaker = ["speaker"] if rows["speaker"].count() or self.has_speakers else []
        between = [field for field in fields if field not in ("path", "speaker", "text", "phones")]
        cells = [name, *map(pl.col, (*speaker, *between, "text", *(["phones"] if self.has_ids else [])))]
        line = pl.concat_str([escaped(cell.fill_null("")) for cell in cells], separator="|")
        lines = rows.select(pl.when("unclear").then("raw").otherwise(line)).to_series()
        return {path: "".join(lines + "\n")}


def form_checks(form: str) -> list[Check]:
    return [rules.blank_line(), rules.non_data_line(), rules.wrong_separator(), rules.wrong_columns(form)]


def lookup_steps(hint: str) -> Iterator[Step]:
    """A line whose first cell names no file is skipped, whatever the reason."""
    misread = USED & (~pl.col("path_intact") | ~pl.col("is_row"))
    for check in (*form_checks("name|text"), rules.byte_order_mark(), rules.stray_characters()):
        yield lists.skips(only(misread, check))
    yield stops(misread, "filtered")
    yield drops(replace(audio.missing_audio(), advice=f"{hint} {audio.missing_audio().advice}".strip()), _SKIPS)


def text_steps() -> Iterator[Step]:
    def bare(name: str) -> pl.Expr:
        return pl.col(name).str.replace_all(r'["\s]', "")

    other_column = (
        USED & ~pl.col("joined") & pl.col("text_as_read").is_not_null() & bare("text_as_read").ne_missing(bare("text"))
    )
    check = replace(rules.wrong_columns("name|text, with the transcript last"), where=other_column | pl.col("unclear"))
    yield damages(check, "The trainer takes the last column for the transcript, whatever it holds.")
    yield damages(text.empty_text(), "The trainer learns them as speech without words.")


def speaker_names(state: Walk) -> list[str]:
    return state.rows.select(SPEAKER_AS_READ.drop_nulls().unique(maintain_order=True)).to_series().to_list()
