"""A trainer's list: one line for each clip, with its columns between bars."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Crash, Gate
from tts_datacheck.formats import words_list
from tts_datacheck.formats.base import Contents, Context, Format, Loaded, absent
from tts_datacheck.formats.filelist import SURPLUS, Lines, parse
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.paths import locate
from tts_datacheck.formats.table_columns import guessed_column
from tts_datacheck.route.walk import AT_START, Step, crashes, warns
from tts_datacheck.rules import lists as rules

NOT_UTF8 = Crash("UnicodeDecodeError", AT_START, says="'utf-8' codec can't decode")
NO_FILE = Crash("FileNotFoundError", AT_START, says="No such file|cannot find the (file|path)")


def needs_utf8(decoded: Decoded) -> Gate:
    check = rules.wrong_encoding(decoded.encoding, decoded.lines, decoded.encoding != "utf-8")
    if decoded.encoding in ("utf-16-le", "utf-16-be"):  # without a mark it may pass for UTF-8, full of zero bytes
        return crashes(check, Crash("ValueError", AT_START))
    return crashes(check, NOT_UTF8)


def needs_locale(decoded: Decoded) -> Gate:
    """For a trainer that opens its list in the locale's encoding."""
    gate = needs_utf8(decoded)
    return gate if decoded.encoding.startswith("utf") else warns(gate.check, "That works only under the same locale.")


def encoding_doubt(decoded: Decoded) -> Gate:
    return warns(rules.unsure_encoding(decoded.encoding, decoded.rivals))


def column_doubts(source: Lines, *fields: str) -> Iterator[Gate]:
    """If a column was only guessed to hold one of these fields."""
    if (guess := guessed_column(source)) and guess.field in fields:
        yield warns(rules.unsure_column(guess.fields, guess.field, guess.values))


@dataclass(frozen=True, kw_only=True)
class Delimited(Format):
    """A subclass only turns lines into rows, and rows into cells. How the file was saved is judged here."""

    encoding_gate: Callable[[Decoded], Gate] = needs_utf8

    @abstractmethod
    def describe_row(self) -> str:
        """A row, as users are shown it."""

    @abstractmethod
    def rows(self, context: Context, source: Lines) -> pl.DataFrame: ...

    def gates(self, context: Context, source: Lines, rows: pl.DataFrame) -> Iterable[Gate]:
        """About the file as a whole, other than its encoding."""
        return ()

    @abstractmethod
    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows of another format, with the columns that this one would have read."""

    @abstractmethod
    def stand_in(self, *gates: Step) -> Loaded:
        """For a list that is not there."""

    def read(self, context: Context, path: Path) -> Loaded:
        source = context.lines(path)
        rows, saved = self.rows(context, source), source.decoded
        return Loaded(rows, (self.encoding_gate(saved), encoding_doubt(saved), *self.gates(context, source, rows)))

    def adopt(self, context: Context, corpus: Loaded) -> Loaded:
        rows = self.complete(corpus.rows).with_columns(path=self.listed(context, pl.col("audio")))
        not_yet = crashes(rules.plain_corpus(Message("a list of {form}", form=self.describe_row()), True), NO_FILE)
        return replace(corpus, rows=rows, gates=(not_yet, *corpus.gates))


@dataclass(frozen=True, kw_only=True)
class FileList(Delimited):
    """Each line is unpacked into the fields of `layout`, and nothing is quoted."""

    layout: Layout
    either_slash: bool = False
    expands_home: bool = False
    lone_speaker: str = "0"  # for rows that name none

    def describe_row(self) -> str:
        return str(self.layout)

    def rows(self, context: Context, source: Lines) -> pl.DataFrame:
        base = self.base or context.root
        rows = parse(source, self.layout, lambda listed: os.path.isfile(os.path.join(base, listed)))
        if context.platform == "windows":  # it opens a name with spaces or dots at its end as if they were not there
            as_opened = pl.col("raw").str.extract(r"^([^|]*?)[ .]*\|")
            is_whole = (as_opened == pl.col("path")) & (pl.col("field_count") == len(self.layout.fields))
            rows = rows.with_columns(pl.col("path_intact") | is_whole.fill_null(False))
        rows = words_list.with_words(context, source.path, self.layout, rows)
        return rows.with_columns(audio=self.locate(context, rows["path"]))

    def gates(self, context: Context, source: Lines, rows: pl.DataFrame) -> Iterable[Gate]:
        return _compare_with_raw(context, source.path, rows)

    def locate(self, context: Context, paths: pl.Series) -> pl.Series:
        if self.either_slash:
            paths = paths.str.replace_all("\\", "/", literal=True)
        if self.expands_home:
            paths = paths.str.replace("^~/", Path.home().as_posix().replace("$", "$$") + "/")
        return locate(paths, self.base or context.root, context.platform)

    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        return fill_columns(rows, self.layout, self.lone_speaker)

    def stand_in(self, *gates: Step) -> Loaded:
        return absent(*gates, fields=self.layout.fields)

    def write(self, context: Context, rows: pl.DataFrame, path: Path, original: Path | None) -> Contents:
        lists = {path: rows}
        if ("words" in rows and rows["words"].count()) or os.path.isfile(words_list.beside(path)):
            lists[words_list.beside(path)] = words_list.as_rows(rows)
        return {place: write_list(own, self.layout) for place, own in lists.items()}


def fill_columns(rows: pl.DataFrame, layout: Layout, speaker: str) -> pl.DataFrame:
    """With the columns that the layout needs and the rows lack. A speaker is filled in only if no row has one."""
    fallbacks = {"text": ""} if rows["speaker"].count() else {"text": "", "speaker": speaker}
    return rows.with_columns(
        *(pl.col(name).fill_null(value) for name, value in fallbacks.items() if name in layout.fields),
        field_count=pl.when(~pl.col("unclear")).then(len(layout.fields)).otherwise(0),
    )


def write_list(rows: pl.DataFrame, layout: Layout, separator: str = "|") -> str:
    unwritable = r"[\r\n]+|\|" if separator == "|" else r"[\r\n\t]+"
    cells = [pl.col(name).str.replace_all(unwritable, " ") for name in layout.fields]
    if SURPLUS in rows.columns:
        cells.append(pl.col(SURPLUS))
    return write_lines(rows, cells, separator)


def write_lines(rows: pl.DataFrame, cells: Iterable[pl.Expr], separator: str = "|") -> str:
    """Join each row's cells. A line that was never made out stays as it was, if a repair has not set it aside."""
    line = pl.concat_str(cells, separator=separator, ignore_nulls=True)
    if "unclear" in rows.columns:
        line = pl.when("unclear").then("raw").otherwise(line)
    return "".join(rows.select(line + "\n").to_series().str.join())


def before_cleaning(path: Path) -> Path | None:
    """The list that a phonemiser read, if it wrote this one beside it as NAME.cleaned."""
    raw = path.with_suffix("") if path.suffix == ".cleaned" else None
    return raw if raw and raw.is_file() else None


def _compare_with_raw(context: Context, file: Path, rows: pl.DataFrame) -> Iterator[Gate]:
    raw = before_cleaning(file)
    if raw is None:
        return
    try:
        before = parse(context.lines(raw), Layout(("path",), ignores_extra=True))["path"].drop_nulls()
    except DatacheckError:
        return
    after = rows["path"].drop_nulls()
    only_raw, only_cleaned = (
        int((~one.is_in(other.implode())).sum()) for one, other in ((before, after), (after, before))
    )
    yield warns(rules.stale_cleaned_list(raw, only_raw, only_cleaned), "The trainer reads only this one.")
