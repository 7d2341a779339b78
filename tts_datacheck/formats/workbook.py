"""Transcripts in a spreadsheet. Each sheet is read as the table that saving it as CSV would give."""

import csv
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.delimited import column_doubts
from tts_datacheck.formats.dialect import looks_like_audio, sniff
from tts_datacheck.formats.filelist import lines_of_text
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import PlainFormat
from tts_datacheck.formats.table import read_table

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_LIST = re.compile(r"(?i).*\.(csv|jsonl|list|tsv)|.*(metadata|list|train|transcri).*\.txt")
_ROWS_TRIED = 50
_LABELS = ("speaker", "language")
_Corners = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True, kw_only=True)
class Workbook(PlainFormat):
    """It is only read, as writing would lose its formulas and colours: a repair lists its rows in a manifest."""

    name: str = "spreadsheet"

    def recognise(self, context: Context, path: Path) -> bool:
        if not path.is_dir():
            return path.suffix.lower() in _SUFFIXES
        if (book := _book_in(path, context.options.out)) is None:
            return False
        clips = sum(map(looks_like_audio, walk_files(path, context.options.out)))
        with suppress(DatacheckError):
            rows = (sheet.rows["text"].count() for _, sheet in self._sheets(context, book) if _names_clips(sheet))
            return 2 * sum(rows) > clips
        return False

    def read(self, context: Context, path: Path) -> Loaded:
        """Sheets of notes are left out. If none names a clip that is there, the first shows what is missing."""
        sheets = list(self._sheets(context, _book_in(path, context.options.out) if path.is_dir() else path))
        return self.from_parts(context, path, [item for item in sheets if _names_clips(item[1])] or sheets[:1])

    def _sheets(self, context: Context, book: Path | None) -> Iterator[tuple[tuple[str], Loaded]]:
        if book is None:
            return
        context.files.watch(book)
        for name, text in _as_csv(book).items():
            source = lines_of_text(book, Decoded(text))
            source = source.with_columns(context.options.columns) if context.options.columns else source
            doubts = column_doubts(source, "speaker", "language", "text")
            yield (name,), self._loaded(context, read_table(source, context.root), *doubts)


def _book_in(folder: Path, out: Path | None) -> Path | None:
    """Its only one, unless it has other transcripts. Excel marks an open file with one whose name starts with `~`."""
    books = [name for name in os.listdir(folder) if name.lower().endswith(_SUFFIXES) and name[0] not in "~."]
    files = list(map(PurePath, walk_files(folder, out))) if len(books) == 1 else []
    clips = {file.stem for file in files if looks_like_audio(file.name)}
    has_sidecars = any(file.suffix in (".txt", ".lab") and file.stem in clips for file in files)
    has_list = any(_LIST.fullmatch(file.name) for file in files)
    return folder / books[0] if len(books) == 1 and not (has_sidecars or has_list) else None


def _names_clips(sheet: Loaded) -> bool:
    return any(map(os.path.isfile, sheet.rows["audio"].drop_nulls().head(_ROWS_TRIED)))


def _as_csv(book: Path) -> dict[str, str]:
    from python_calamine import CalamineError, CalamineWorkbook

    data = storage.read_bytes(book, "spreadsheet", limits.WORKBOOK_BYTES)
    try:
        if zipfile.is_zipfile(io.BytesIO(data)) and _unpacked_bytes(data) > limits.WORKBOOK_BYTES:
            limit = limits.WORKBOOK_BYTES // limits.MIB
            raise DatacheckError("{path} holds over {limit} MiB. Save it as CSV.", path=words.shown(book), limit=limit)
        reader = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {name: text for name in reader.sheet_names if (text := _read_sheet(reader, name))}
    except (CalamineError, zipfile.BadZipFile, OverflowError) as error:
        raise DatacheckError(
            "The spreadsheet {path} is damaged, or has a password. Save it again.", path=words.shown(book)
        ) from error


def _unpacked_bytes(data: bytes) -> int:
    return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())


def _open_sheet(reader: "CalamineWorkbook", name: str) -> tuple["CalamineSheet", list[_Corners]]:
    """With its merged cells."""
    if sys.version_info < (3, 11):  # the library's last release for it loads them unasked
        sheet = reader.get_sheet_by_name(name)
        return sheet, sheet.merged_cell_ranges or []
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = reader.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in an .ods
        return reader.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _read_sheet(reader: "CalamineWorkbook", name: str) -> str:
    """A speaker or a language in merged cells is that of each of their rows."""
    sheet, merges = _open_sheet(reader, name)
    rows, (top, left) = [list(map(_as_cell, row)) for row in sheet.to_python()], sheet.start or (0, 0)
    fields = dict(enumerate(sniff(list(map(_as_line, rows[:_ROWS_TRIED]))).header, left))
    for (first, column), (last, _) in merges:
        if fields.get(column) in _LABELS and first >= top:
            for row in filter(any, rows[first - top + 1 : last - top + 1]):
                row[column - left] = rows[first - top][column - left]
    return "".join(f"{_as_line(row)}\n" for row in rows)


def _as_cell(value: object) -> str:
    """On one line, and without bars. A sheet keeps whole numbers as floats."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return re.sub(r"\s*[|\t\r\n]\s*", " ", text)


def _as_line(row: list[str]) -> str:
    """An empty first cell gets quotes, or its tab would pass for an indent."""
    line = io.StringIO()
    csv.writer(line, delimiter="\t", lineterminator="").writerow(row)
    return f'""{line.getvalue()}' if any(row) and not row[0] else line.getvalue()
