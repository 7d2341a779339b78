"""Lists from which a trainer picks a path and a transcript, by their place or by a header, and ignores the rest."""

import csv
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.decoding import BOM
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, Check, Crash, Edit, Gate, worded
from tts_datacheck.formats.base import Contents, Context, Loaded, absent
from tts_datacheck.formats.corpus import Finder
from tts_datacheck.formats.delimited import Delimited, column_doubts, write_lines
from tts_datacheck.formats.dialect import cells as split_line
from tts_datacheck.formats.filelist import Lines, parse
from tts_datacheck.formats.layout import Layout, other_field
from tts_datacheck.formats.manifest import is_manifest
from tts_datacheck.formats.paths import as_listed, locate
from tts_datacheck.formats.table import with_spoken_text
from tts_datacheck.formats.table_columns import table_layout
from tts_datacheck.route.walk import AT_START, Computed, Step, Walk, crashes, damages, drops, notes, only, stops
from tts_datacheck.rules import lists as rules
from tts_datacheck.trainers.shared.list_steps import line_checks, name_checks

HEADER_NAMES = {"path": "audio_file", "text": "text", "speaker": "speaker_name"}
# `record` counts the reader's rows, and is null for a line that an open quotation mark swallowed.
AS_READ: columns.Schema = {"record": pl.Int32, "cells": pl.List(pl.String), "joined": pl.Boolean}
Arranged = tuple[str, Sequence[pl.Expr]]  # the header, if there is one, and the cells of a row
CELLS, AS_SAVED = pl.col("cells"), ~pl.col("rewritten")
_OVERLONG = Crash("Error", AT_START, says="field larger than field limit")
LACKS_TEXT = pl.col("text_as_read").is_null() & (AS_SAVED | pl.col("unclear"))
_FORM, _TEXT, _TEXT_AS_READ = pl.col("form"), pl.col("text"), pl.col("text_as_read")
_QUOTES_AND_SPACES = r'["\s]'
READS_OTHER_TEXT = _TEXT_AS_READ.is_not_null() & _TEXT_AS_READ.str.replace_all(_QUOTES_AND_SPACES, "").ne_missing(
    _TEXT.str.replace_all(_QUOTES_AND_SPACES, "")
)


def _flatten(cell: pl.Expr) -> pl.Expr:
    return cell.fill_null("").str.replace_all(r"[\r\n|]+", " ")


def _escape(cell: pl.Expr) -> pl.Expr:
    """A quotation mark is special only at the start of a cell."""
    cell = _flatten(cell)
    quoted = pl.format('"{}"', cell.str.replace_all('"', '""', literal=True))
    return pl.when(cell.str.starts_with('"')).then(quoted).otherwise(cell)


def _split_at_bars(lines: pl.Series) -> pl.DataFrame:
    cells = pl.when(pl.lit(lines) != "").then(pl.lit(lines).str.split("|")).otherwise([])
    return pl.select(record=pl.int_range(1, len(lines) + 1, dtype=pl.Int32), cells=cells, joined=False)


def _split_as_csv(lines: pl.Series) -> pl.DataFrame:
    if not lines.str.contains(r'(^|\|)"').any():
        return _split_at_bars(lines)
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


@dataclass(frozen=True)
class Quoting:
    """How a trainer splits lines into `AS_READ`, and so how a cell has to be written for it."""

    split: Callable[[pl.Series], pl.DataFrame]
    escape: Callable[[pl.Expr], pl.Expr]


UNQUOTED, CSV = Quoting(_split_at_bars, _flatten), Quoting(_split_as_csv, _escape)


@dataclass(frozen=True, kw_only=True)
class PickedColumns(Delimited):
    """`base` is what names count from. A list that is written elsewhere names its clips from there."""

    base: Path
    shape: str  # a row, as users are shown it
    naming_rule: str = "Names do not lead to their clips"  # with how the trainer gets from a name to a file
    text_at: int = 1
    quoting: Quoting = UNQUOTED

    def describe_row(self) -> str:
        return self.shape

    def for_lists_in(self, context: Context, rows: pl.DataFrame, folder: Path) -> "PickedColumns":
        return self

    def stand_in(self, *gates: Step) -> Loaded:
        nothing = absent(*gates)
        return replace(nothing, rows=columns.completed(nothing.rows, AS_READ))

    @abstractmethod
    def locate_clips(self, context: Context, names: pl.Series) -> pl.Series:
        """The path that the trainer makes of each name. Null where it refuses the name."""

    def cells(self, source: Lines) -> pl.DataFrame:
        return self.quoting.split(source.lines)

    def pick(self, source: Lines) -> tuple[pl.Expr, pl.Expr]:
        """The name and the transcript, as the trainer reads them."""
        return CELLS.list.first(), CELLS.list.get(self.text_at, null_on_oob=True)

    def layout(self, source: Lines) -> Layout:
        if 0 < len(source.dialect.header) < source.dialect.width:  # the header does not account for the rows
            source = replace(source, dialect=replace(source.dialect, header=()))
        layout = table_layout(source)
        fields = layout.fields if "text" in layout.fields else (*layout.fields, "text")
        if fields[self.text_at :][:1] == ("written",):
            fields = ("path", "text", *map(other_field, range(2, len(fields))))
        is_optional = layout.last_optional or fields[-1] not in ("path", "text")
        return Layout(fields, trims=False, last_optional=is_optional)

    def rows(self, context: Context, source: Lines) -> pl.DataFrame:
        finder = Finder.near(source.path, self.base)
        rows = with_spoken_text(parse(source, self.layout(source), finder.exists))
        name, text = self.pick(source)
        rows = rows.hstack(self.cells(source)) if rows.height else columns.completed(rows, AS_READ)
        rows = rows.with_columns(path_intact=name.eq_missing(pl.col("path")), text_as_read=text)
        return self.with_audio(context, rows, finder)

    def with_audio(self, context: Context, rows: pl.DataFrame, finder: Finder) -> pl.DataFrame:
        """Add each row's clip and its fault of form. A name can plainly mean a clip that the trainer does not find."""
        rows = rows.with_columns(form=_fault_as_read())
        opened, finder = self.locate_clips(context, rows["path"]), finder.settled_on(rows["path"].to_list())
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

    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        text = _TEXT.fill_null("")
        return columns.completed(rows.with_columns(text, text_as_read=pl.when(~pl.col("unclear")).then(text)), AS_READ)

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Contents:
        header, cells = self.arrange(context, rows, path, original)
        lines = write_lines(rows, map(self.quoting.escape, cells))
        return {path: f"{header}\n{lines}" if header else lines}

    @abstractmethod
    def arrange(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Arranged:
        """What `write` writes."""

    def other_fields(self, context: Context, original: Path | None) -> list[str]:
        """The columns that the trainer skips, and a repair keeps."""
        fields = self.layout(context.lines(original)).fields if original and os.path.isfile(original) else ()
        return [field for field in fields if field not in ("path", "text")]

    def form_checks(self) -> list[Check]:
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
        yield stops(where, "filtered")

    def column_gate(self) -> Gate:
        check = replace(rules.wrong_columns(self.shape), where=READS_OTHER_TEXT & ~pl.col("joined").fill_null(False))
        return damages(check, "The trainer takes one column for the whole transcript, whatever it holds.")


def _fault_as_read() -> pl.Expr:
    """Why a line is not in the trainer's form, now that it is known what the trainer makes of it."""
    is_read_rightly = pl.col("path_intact") & (_TEXT_AS_READ.str.strip_chars() == _TEXT.str.strip_chars())
    is_short = (_TEXT_AS_READ.fill_null("") == "") & (_TEXT != "") & _FORM.is_null()
    return pl.when(is_read_rightly).then(None).when(is_short).then(pl.lit("short")).otherwise(_FORM)


def _is_absent(path: str) -> bool:
    """A path with a zero byte stands for one that the other platform cannot open, which no rewriting cures."""
    return "\0" not in path and not os.path.exists(path)


@dataclass(frozen=True, kw_only=True)
class NamedClips(PickedColumns):
    """No header and no quoting. The first column is a clip's name, without its folder and `suffix`."""

    subfolder: str = "wavs"
    suffix: str = ".wav"
    keeps_columns: bool = True

    def locate_clips(self, context: Context, names: pl.Series) -> pl.Series:
        return locate(names + self.suffix, self.base / self.subfolder, context.platform)

    def home_of_copies(self, rows: pl.DataFrame, path: Path) -> Path:
        return self.base / self.subfolder

    def name(self, rows: pl.DataFrame, path: Path, original: Path | None) -> pl.Expr:
        return as_listed(pl.col("audio"), (self.base if path == original else path.parent) / self.subfolder)

    def arrange(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Arranged:
        name = self.name(rows, path, original).str.strip_suffix(self.suffix)
        others = list(map(pl.col, self.other_fields(context, original))) if self.keeps_columns else []
        before = [cell.fill_null(_TEXT) for cell in (*others, _TEXT)][: self.text_at - 1]
        return "", (name, *before, _TEXT, *others[len(before) :])


@dataclass(frozen=True, kw_only=True)
class HeadedList(PickedColumns):
    """Python's `csv` with bars, under a header that names `audio_file` and `text`."""

    quoting: Quoting = CSV

    @abstractmethod
    def header_gates(self, source: Lines) -> Iterator[Gate]: ...

    def rows(self, context: Context, source: Lines) -> pl.DataFrame:
        return super().rows(context, source).filter((pl.col("line") > 1) | pl.col("is_row"))

    def gates(self, context: Context, source: Lines, rows: pl.DataFrame) -> Iterable[Gate]:
        return (*self.header_gates(source), *column_doubts(source, "speaker"))

    def name(self, rows: pl.DataFrame, path: Path, original: Path | None) -> pl.Expr:
        return as_listed(pl.col("audio"), self.base if path == original else path.parent)

    def arrange(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Arranged:
        speaker = ["speaker"] if rows["speaker"].count() else []
        others = list(dict.fromkeys((*speaker, *self.other_fields(context, original))))
        names = (_saved_names(context.lines(original)) if original and os.path.isfile(original) else {}) | HEADER_NAMES
        header = "|".join(names.get(field, field) for field in ("path", "text", *others))
        return header, (self.name(rows, path, original), _TEXT, *map(pl.col, others))


def _saved_names(source: Lines) -> dict[str, str]:
    dialect = source.dialect
    header = source.lines[dialect.header_line - 1].removeprefix(BOM) if dialect.header_line else ""
    return dict(zip(dialect.fields, split_line(header, dialect.separator), strict=False)) if header else {}


def table_of(context: Context) -> Lines | None:
    """The target, if it is a delimited list."""
    source = context.lines(context.target) if context.target and os.path.isfile(context.target) else None
    return None if source is None or is_manifest(source) else source


def first_line(source: Lines) -> list[str]:
    """Its cells, as Python's `csv` reads them."""
    return list(_split_as_csv(source.lines.head(1))["cells"].to_list()[0] or ()) if len(source.lines) else []


def has_header(source: Lines) -> bool:
    """Whether the list is meant to be a `HeadedList`, well formed or not."""
    return {"audio_file", "text"} <= {cell.strip(f" {BOM}") for cell in first_line(source)}


def quote_steps() -> Iterator[Step]:
    """Lines are swallowed before anything else can be said of them."""
    joined, swallowed = AS_SAVED & pl.col("joined"), pl.col("record").is_null()
    yield crashes(rules.open_quote(joined & swallowed & ~pl.col("joined").shift().fill_null(False)), _OVERLONG)
    yield damages(rules.open_quote(joined & ~swallowed), "The trainer learns the lines below as part of this text.")
    yield drops(rules.open_quote(joined & swallowed & pl.col("is_row")), "These lines vanish into an earlier text.")
    yield stops(joined & swallowed, "filtered")


def lift_if_most(gate: Gate, edit: Callable[[pl.DataFrame], Edit | None]) -> Step:
    """A limit that shuts out a few rows is meant, and one that shuts out most is not. `edit` is given those rows."""

    def step(state: Walk) -> None:
        rows = state.rows.filter(columns.USED)
        picked = rows.filter(gate.check.where)
        cure = edit(picked) if state.split == TRAIN and 2 * picked.height > rows.height else None
        if cure is None:
            return state.meet(gate)
        key, value, other = cure.name, cure.value, worded(gate.check.advice, picked)
        advice = Message(
            "Set {key} to {value}, as `datacheck fix` does. Or: {advice}", advice=other, key=key, value=value
        )
        return state.meet(replace(gate, check=replace(gate.check, advice=advice, edits=(cure,))))

    return Computed(step, [gate])
