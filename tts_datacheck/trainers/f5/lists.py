"""F5-TTS's two lists: that of `prepare_csv_wavs.py`, and that of its Gradio page."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.rules import audio, batches, lists, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.f5.releases import prepares_a_folder
from tts_datacheck.trainers.kit import Crash, Step, crashes, drops, only
from tts_datacheck.trainers.shared.audio_steps import SAMPLES
from tts_datacheck.trainers.shared.list_steps import MISREAD
from tts_datacheck.trainers.shared.tables import (
    AS_SAVED,
    CELLS,
    LACKS_TEXT,
    HeadedList,
    NamedClips,
    PickedColumns,
    first_line,
    quote_steps,
)

_PREPARING, _HEADER = "The trainer stops with {exception} in its preparation.", "audio_file|text"
_PAGE_SUFFIXES = (".wav", ".mp3", ".aac", ".flac", ".m4a", ".alac", ".ogg", ".aiff", ".wma", ".amr")
_NO_HEADER = Crash("ValueError", _PREPARING, says="CSV header must be")
_NOT_CSV = Crash("ValueError", _PREPARING, says=r"input must be a \.csv file")
_RELATIVE = Crash("ValueError", _PREPARING, says="audio_file must be an absolute path")
_NO_ROWS = Crash("RuntimeError", _PREPARING, says="No valid rows found in CSV|No valid audio files were processed")
_NO_SUFFIX = Crash("TypeError", _PREPARING, says="not NoneType", inside="create_metadata")
_NO_FOLDER = Crash("AssertionError", _PREPARING, says="not csv_wavs format")
_NOT_LAID_OUT = replace(
    lists.wrong_header(_HEADER),
    summary="The list is not a metadata.csv beside a folder wavs",
    advice="`datacheck fix` writes one that is.",
    lines=(),
)
OTHER_GATES = (crashes(_NOT_LAID_OUT, _NO_FOLDER), *kit.may_drop(lists.wrong_header))
_IS_WIDE = (CELLS.list.len() > 2).fill_null(False)
_SKIPS = "The preparation skips them, with one printed line."
_NOTHING = batches.no_row_left("No row has a usable clip", "Check the list's paths.")


def _without_mark(source: kit.Lines) -> kit.Lines:
    """Both readers allow a byte order mark at the start."""
    first, rest = source.lines.head(1), source.lines.slice(1)
    return replace(source, lines=pl.concat([first.str.strip_prefix(kit.BOM), rest]))


def _is_absolute(names: pl.Expr, context: kit.Context) -> pl.Expr:
    return names.str.contains(r"^([A-Za-z]:[/\\]|[/\\]{2})" if context.platform == "windows" else "^/")


@dataclass(frozen=True, kw_only=True)
class CsvList(HeadedList):
    shape: str = _HEADER
    naming_rule: str = "Names do not lead to their clips, as the trainer takes only absolute paths"

    def cells(self, source: kit.Lines) -> pl.DataFrame:
        return super().cells(_without_mark(source))

    def pick(self, source: kit.Lines) -> tuple[pl.Expr, pl.Expr]:
        name, said = super().pick(source)
        return name.str.strip_chars(), said.str.strip_chars()

    def locate_clips(self, context: kit.Context, names: pl.Series) -> pl.Series:
        name = pl.col("path").str.replace(r"^~[/\\]", Path.home().as_posix().replace("$", "$$") + "/")
        allowed = _is_absolute(name, context) | name.str.starts_with("/") & (os.name != "nt")
        return kit.locate(names.to_frame().select(pl.when(allowed).then(name)).to_series(), self.base, context.platform)

    def header_gates(self, source: kit.Lines) -> Iterator[kit.Gate]:
        check = lists.wrong_header(_HEADER)
        misnamed = replace(check, summary="The list's name does not end in .csv", advice="Rename it.", lines=())
        yield crashes(only(source.path.suffix.lower() != ".csv", misnamed), _NOT_CSV)
        names = [cell.strip() for cell in first_line(_without_mark(source))[:2]]
        yield crashes(only(len(source.lines) > 0 and names != _HEADER.split("|"), check), _NO_HEADER)

    def name(self, rows: pl.DataFrame, path: Path, original: Path | None) -> pl.Expr:
        return pl.col("audio")

    def write(self, context: kit.Context, rows: pl.DataFrame, path: Path, original: Path | None) -> kit.Contents:
        """Earlier releases insist on a folder wavs/ beside the list, whatever it names."""
        marker = path.with_name("wavs") / ".keep"
        is_needed = prepares_a_folder(context) and (path.parent == context.out or not marker.parent.is_dir())
        return {**super().write(context, rows, path, original), **({marker: ""} if is_needed else {})}


@dataclass(frozen=True, kw_only=True)
class FolderList(CsvList):
    """Up to 1.1.15, names count from the list's folder, and the first line is skipped whatever it holds."""

    naming_rule: str = "Names do not lead to their clips, as the trainer takes paths from the list's folder"

    def locate_clips(self, context: kit.Context, names: pl.Series) -> pl.Series:
        return kit.locate(names, self.base, context.platform)

    def header_gates(self, source: kit.Lines) -> Iterator[kit.Gate]:
        is_laid_out = source.path.name == "metadata.csv" and source.path.with_name("wavs").is_dir()
        yield crashes(only(not is_laid_out, _NOT_LAID_OUT), _NO_FOLDER)
        has_row_first = len(source.lines) > 0 and not source.dialect.header
        yield drops(only(has_row_first, lists.wrong_header(_HEADER)), "The preparation skips the first row silently.")


@dataclass(frozen=True, kw_only=True)
class PageList(NamedClips):
    shape: str = "name|text"
    naming_rule: str = "Names do not lead to their clips, as the trainer looks for each name in wavs/"
    suffix: str = ""
    keeps_columns: bool = False

    def cells(self, source: kit.Lines) -> pl.DataFrame:
        return super().cells(_without_mark(source))

    def rows(self, context: kit.Context, source: kit.Lines) -> pl.DataFrame:
        form = pl.when(_IS_WIDE & pl.col("is_row")).then(pl.lit("columns")).otherwise("form")
        return super().rows(context, source).with_columns(form=form)

    def locate_clips(self, context: kit.Context, names: pl.Series) -> pl.Series:
        def with_suffix(name: str | None, path: str | None) -> str | None:
            if name is None or path is None or name.endswith(_PAGE_SUFFIXES):
                return path
            found = (path + suffix for suffix in _PAGE_SUFFIXES if os.path.exists(path + suffix))
            return None if os.path.isabs(name) else next(found, f"{path}.wav")

        return pl.Series(list(map(with_suffix, names, super().locate_clips(context, names))), dtype=pl.String)


def csv_steps(context: kit.Context, table: PickedColumns) -> Iterator[Step]:
    yield from quote_steps()
    name = CELLS.list.first().str.strip_chars()
    yield from table.skipping_steps(
        LACKS_TEXT | (AS_SAVED & name.eq_missing("")), "The preparation skips them silently."
    )
    is_relative = AS_SAVED & kit.USED & MISREAD & ~_is_absolute(name, context) & (not isinstance(table, FolderList))
    yield from (crashes(only(is_relative, check), _RELATIVE) for check in table.form_checks())
    yield kit.stops(is_relative & ~pl.col("is_row"))
    yield from table.skipping_steps(MISREAD & ~is_relative.fill_null(False), _SKIPS)
    yield from _file_steps(_SKIPS)
    check = batches.under_seconds(pl.col("seconds"), 0.3, "Clips are under {seconds:.3g} s, and hold no samples")
    yield drops(replace(check, where=SAMPLES == 0), _SKIPS)
    yield crashes(_NOTHING, _NO_ROWS)


def page_steps(context: kit.Context, table: PickedColumns) -> Iterator[Step]:
    silently, lists_them = "The page skips them silently.", "The page leaves them out, and lists them."
    yield from table.skipping_steps(LACKS_TEXT | (AS_SAVED & _IS_WIDE), silently)
    name = CELLS.list.first()
    is_bare = AS_SAVED & _is_absolute(name, context) & ~name.str.contains(f"({'|'.join(_PAGE_SUFFIXES)})$")
    check = lists.path_form(
        "Names do not lead to their clips, as the trainer takes an absolute path only with its extension"
    )
    yield crashes(replace(check, where=is_bare), _NO_SUFFIX)
    yield from table.skipping_steps(MISREAD & ~is_bare.fill_null(False), lists_them)
    yield from _file_steps(lists_them)
    is_refused = pl.col("rewritten") & ~pl.col("audio").str.contains(f"({'|'.join(_PAGE_SUFFIXES)})$")
    yield drops(replace(audio.not_wav(), summary="The page does not know the files' extension", where=is_refused))
    seconds = pl.coalesce(SAMPLES / pl.col("rate"), "seconds")
    yield drops(
        batches.under_seconds(seconds, 1, "Clips are under {seconds:.3g} s, the least that the page takes"), lists_them
    )
    yield drops(batches.over_seconds(seconds, 30), lists_them)
    yield drops(replace(text.empty_text(3), where=pl.coalesce("text_as_read", "text").str.len_chars() < 3), lists_them)
    yield kit.Gate(_NOTHING, "crash", 'The page says "No audio files found", whatever the cause.')


def _file_steps(then: str) -> Iterator[Step]:
    yield drops(audio.missing_audio(), then)
    yield drops(audio.unreadable_audio(), then)
