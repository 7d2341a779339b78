"""Lists from which a trainer picks a path and a transcript, by their place or by a header, and ignores the rest."""

import csv
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.messages import Message
from tts_datacheck.formats.delimited import Delimited
from tts_datacheck.formats.dialect import cells as split_line
from tts_datacheck.formats.table import with_spoken_text
from tts_datacheck.rules import lists as rules
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, drops, notes, only
from tts_datacheck.trainers.shared.list_steps import line_checks, name_checks

HEADER_NAMES = {"path": "audio_file", "text": "text", "speaker": "speaker_name"}
# `record` counts the reader's rows, and is null for a line that an open quotation mark swallowed.
AS_READ: columns.Schema = {"record": pl.Int32, "cells": pl.List(pl.String), "joined": pl.Boolean}
CELLS, AS_SAVED = pl.col("cells"), ~pl.col("rewritten")
_OVERLONG = Crash("Error", AT_START, says="field larger than field limit")
MISREAD = ~pl.col("path_intact") | ~pl.col("is_row")
LACKS_TEXT = pl.col("text_as_read").is_null() & (AS_SAVED | pl.col("unclear"))
_FORM, _TEXT, _TEXT_AS_READ = pl.col("form"), pl.col("text"), pl.col("text_as_read")
_QUOTES_AND_SPACES = r'["\s]'
READS_OTHER_TEXT = _TEXT_AS_READ.is_not_null() & _TEXT_AS_READ.str.replace_all(_QUOTES_AND_SPACES, "").ne_missing(
    _TEXT.str.replace_all(_QUOTES_AND_SPACES, "")
)


def escaped(cell: pl.Expr) -> pl.Expr:
    """A quotation mark is special only at the start of a cell."""
    cell = cell.fill_null("").str.replace_all(r"[\r\n|]+", " ")
    quoted = pl.format('"{}"', cell.str.replace_all('"', '""', literal=True))
    return pl.when(cell.str.starts_with('"')).then(quoted).otherwise(cell)


def split_at_bars(lines: pl.Series) -> pl.DataFrame:
    cells = pl.when(pl.lit(lines) != "").then(pl.lit(lines).str.split("|")).otherwise([])
    return pl.select(record=pl.int_range(1, len(lines) + 1, dtype=pl.Int32), cells=cells, joined=False)


def as_csv_reads(lines: pl.Series) -> pl.DataFrame:
    if not lines.str.contains(r'(^|\|)"').any():
        return split_at_bars(lines)
    found: list[tuple[int | None, list[str] | None, bool]] = []
    reader = csv.reader(lines + "\n", delimiter="|")
    try:
        for record, row in enumerate(reader, 1):
            swallowed = reader.line_num - len(found) - 1
            found += [(record, row, swallowed > 0), *[(None, None, True)] * swallowed]
    except csv.Error:  # the quotation runs past the reader's limit on a cell
        pass
    found += [(None, None, True)] * (len(lines) - len(found))
    return pl.DataFrame(found, schema=dict(AS_READ), orient="row")


@dataclass(frozen=True, kw_only=True)
class PickedColumns(Delimited):
    """`base` is what names count from. A list that is written elsewhere names its clips from there."""

    base: Path
    shape: str  # a row, as users are shown it
    naming_rule: str = "Names do not lead to their clips"  # with how the trainer gets from a name to a file
    text_at: int = 1

    @property
    def row_form(self) -> str:
        return self.shape

    def split(
        self, context: kit.Context, name: str, path: Path | None, key: str, route: Iterable[Step], output: str
    ) -> kit.Split:
        source_format = kit.format_of_split(context, name, path)
        split = kit.Split(
            name=name, format=self, path=path, route=tuple(route), output=output, source_format=source_format
        )
        if source_format or (path and os.path.exists(path)):
            return split
        no_list = crashes(rules.missing_list(path or Path(output), key), kit.NO_FILE)
        missing = kit.absent(no_list)
        return replace(split, absence=replace(missing, rows=columns.completed(missing.rows, AS_READ)))

    @abstractmethod
    def opened(self, context: kit.Context, names: pl.Series) -> pl.Series:
        """The path that the trainer makes of each name. Null where it refuses the name."""

    def cells(self, source: kit.Lines) -> pl.DataFrame:
        return split_at_bars(source.lines)

    def picked(self, source: kit.Lines) -> tuple[pl.Expr, pl.Expr]:
        """The name and the transcript, as the trainer reads them."""
        return CELLS.list.first(), CELLS.list.get(self.text_at, null_on_oob=True)

    def layout(self, source: kit.Lines) -> kit.Layout:
        if 0 < len(source.dialect.header) < source.dialect.width:  # the header does not account for the rows
            source = replace(source, dialect=replace(source.dialect, header=()))
        layout = kit.table_layout(source)
        fields = layout.fields if "text" in layout.fields else (*layout.fields, "text")
        if fields[self.text_at :][:1] == ("written",):
            fields = ("path", "text", *map(kit.other_field, range(2, len(fields))))
        is_optional = layout.last_optional or fields[-1] not in ("path", "text")
        return kit.Layout(fields, trims=False, last_optional=is_optional)

    def rows(self, context: kit.Context, source: kit.Lines) -> pl.DataFrame:
        finder = kit.Finder.near(source.path, self.base)
        rows = with_spoken_text(kit.parse(source, self.layout(source), finder.exists))
        name, text = self.picked(source)
        rows = rows.hstack(self.cells(source)) if rows.height else columns.completed(rows, AS_READ)
        rows = rows.with_columns(path_intact=name.eq_missing(pl.col("path")), text_as_read=text)
        return self.with_audio(context, rows.with_columns(form=self.form()), finder)

    def form(self) -> pl.Expr:
        """Why a line is not in the trainer's form, now that it is known what the trainer makes of it."""
        is_read_rightly = pl.col("path_intact") & (_TEXT_AS_READ.str.strip_chars() == _TEXT.str.strip_chars())
        is_short = (_TEXT_AS_READ.fill_null("") == "") & (_TEXT != "") & _FORM.is_null()
        return pl.when(is_read_rightly).then(None).when(is_short).then(pl.lit("short")).otherwise(_FORM)

    def with_audio(self, context: kit.Context, rows: pl.DataFrame, finder: kit.Finder) -> pl.DataFrame:
        """A name can plainly mean a clip that the trainer does not arrive at."""
        opened, finder = self.opened(context, rows["path"]), finder.settled_on(rows["path"].to_list())
        meant = [
            finder.find(name) if name and (path is None or (_is_absent(path) and finder.exists(name))) else None
            for name, path in zip(rows["path"], opened, strict=True)
        ]
        found = pl.lit(pl.Series(meant, dtype=pl.String))
        return rows.with_columns(
            audio=found.fill_null(pl.lit(opened)),
            path_intact=pl.col("path_intact") & found.is_null(),
            form=pl.when(found.is_not_null() & _FORM.is_null()).then(pl.lit("path")).otherwise(_FORM),
        )

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        text = _TEXT.fill_null("")
        return columns.completed(rows.with_columns(text, text_as_read=pl.when(~pl.col("unclear")).then(text)), AS_READ)

    def other_fields(self, context: kit.Context, original: Path | None) -> list[str]:
        """The columns that the trainer skips, and a repair keeps."""
        fields = self.layout(context.lines(original)).fields if original and os.path.isfile(original) else ()
        return [field for field in fields if field not in ("path", "text")]

    def form_checks(self) -> list[kit.Check]:
        return [
            *line_checks(self.shape),
            rules.too_few_columns(self.shape),
            *name_checks(),
            rules.path_form(self.naming_rule),
        ]

    def skipping_steps(self, where: pl.Expr, then: str) -> Iterator[Step]:
        """The trainer leaves out these lines, which are not in its form. A line that is no row is no loss."""
        for check in self.form_checks():
            yield drops(only(columns.USED & where & pl.col("is_row"), check), then)
            yield notes(only(columns.USED & where & ~pl.col("is_row"), check), "The trainer skips them.")
        yield kit.stops(where, "filtered")

    def column_gate(self) -> kit.Gate:
        check = replace(rules.wrong_columns(self.shape), where=READS_OTHER_TEXT & ~pl.col("joined").fill_null(False))
        return damages(check, "The trainer takes one column for the whole transcript, whatever it holds.")


def _is_absent(path: str) -> bool:
    """A path with a zero byte stands for one that the other platform cannot open, which no rewriting cures."""
    return "\0" not in path and not os.path.exists(path)


@dataclass(frozen=True, kw_only=True)
class NamedClips(PickedColumns):
    """No header and no quoting. The first column is a clip's name, without its folder and `suffix`."""

    subfolder: str = "wavs"
    suffix: str = ".wav"
    keeps_columns: bool = True

    def opened(self, context: kit.Context, names: pl.Series) -> pl.Series:
        return kit.locate(names + self.suffix, self.base / self.subfolder, context.platform)

    def home_of_copies(self, rows: pl.DataFrame, path: Path) -> Path:
        return self.base / self.subfolder

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        base = self.base if path == original else path.parent
        name = kit.as_listed(pl.col("audio"), base / self.subfolder).str.strip_suffix(self.suffix)
        others = list(map(pl.col, self.other_fields(context, original))) if self.keeps_columns else []
        before = [cell.fill_null(_TEXT) for cell in (*others, _TEXT)][: self.text_at - 1]
        cells = (name, *before, _TEXT, *others[len(before) :])
        return {path: kit.write_lines(rows, (cell.fill_null("").str.replace_all(r"[\r\n|]+", " ") for cell in cells))}


@dataclass(frozen=True, kw_only=True)
class HeadedList(PickedColumns):
    """Python's `csv` with bars, under a header that names `audio_file` and `text`."""

    def cells(self, source: kit.Lines) -> pl.DataFrame:
        return as_csv_reads(source.lines)

    @abstractmethod
    def header_gates(self, source: kit.Lines) -> Iterator[kit.Gate]: ...

    def rows(self, context: kit.Context, source: kit.Lines) -> pl.DataFrame:
        return super().rows(context, source).filter((pl.col("line") > 1) | pl.col("is_row"))

    def gates(self, context: kit.Context, source: kit.Lines, rows: pl.DataFrame) -> Iterable[kit.Gate]:
        return (*self.header_gates(source), *kit.column_doubts(source, "speaker"))

    def name(self, path: Path, original: Path | None) -> pl.Expr:
        return kit.as_listed(pl.col("audio"), self.base if path == original else path.parent)

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        speaker = ["speaker"] if rows["speaker"].count() else []
        others = list(dict.fromkeys((*speaker, *self.other_fields(context, original))))
        names = (_saved_names(context.lines(original)) if original and os.path.isfile(original) else {}) | HEADER_NAMES
        header = "|".join(names.get(field, field) for field in ("path", "text", *others))
        cells = (self.name(path, original), _TEXT, *map(pl.col, others))
        return {path: f"{header}\n{kit.write_lines(rows, map(escaped, cells))}"}


def _saved_names(source: kit.Lines) -> dict[str, str]:
    dialect = source.dialect
    header = source.lines[dialect.header_line - 1].removeprefix(kit.BOM) if dialect.header_line else ""
    return dict(zip(dialect.fields, split_line(header, dialect.separator), strict=False)) if header else {}


def table_of(context: kit.Context) -> kit.Lines | None:
    """The target, if it is a delimited list."""
    source = context.lines(context.target) if context.target and os.path.isfile(context.target) else None
    return None if source is None or kit.is_manifest(source) else source


def first_line(source: kit.Lines) -> list[str]:
    """Its cells, as Python's `csv` reads them."""
    return list(as_csv_reads(source.lines.head(1))["cells"].to_list()[0] or ()) if len(source.lines) else []


def has_header(source: kit.Lines) -> bool:
    """Whether the list is meant to be a `HeadedList`, well formed or not."""
    return {"audio_file", "text"} <= {cell.strip(f" {kit.BOM}") for cell in first_line(source)}


def quote_steps() -> Iterator[Step]:
    """Lines are swallowed before anything else can be said of them."""
    joined, swallowed = AS_SAVED & pl.col("joined"), pl.col("record").is_null()
    yield crashes(rules.open_quote(joined & swallowed & ~pl.col("joined").shift().fill_null(False)), _OVERLONG)
    yield damages(rules.open_quote(joined & ~swallowed), "The trainer learns the lines below as part of this text.")
    yield drops(rules.open_quote(joined & swallowed & pl.col("is_row")), "These lines vanish into an earlier text.")
    yield kit.stops(joined & swallowed, "filtered")


def lifted_if_most(gate: kit.Gate, edit: Callable[[pl.DataFrame], kit.Edit | None]) -> Step:
    """A limit that shuts out a few rows is meant, and one that shuts out most is not. `edit` is given those rows."""

    def step(state: kit.Walk) -> None:
        rows = state.rows.filter(columns.USED)
        picked = rows.filter(gate.check.where)
        cure = edit(picked) if state.split == kit.TRAIN and 2 * picked.height > rows.height else None
        if cure is None:
            return state.meet(gate)
        key, value, other = cure.name, cure.value, kit.worded(gate.check.advice, picked)
        advice = Message(
            "Set {key} to {value}, as `datacheck fix` does. Or: {advice}", advice=other, key=key, value=value
        )
        return state.meet(replace(gate, check=replace(gate.check, advice=advice, edits=(cure,))))

    return step
