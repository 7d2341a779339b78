"""Transcripts in a spreadsheet. Each sheet is read as the table that saving it as CSV would give."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.delimited import column_doubts
from tts_datacheck.formats.filelist import lines_of_text
from tts_datacheck.formats.plain import PlainFormat
from tts_datacheck.formats.table import read_table

_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_LISTS = (".csv", ".jsonl", ".list", ".tsv")
_ROWS_TRIED = 50


@dataclass(frozen=True, kw_only=True)
class Workbook(PlainFormat):
    """It is only read, as writing would lose its formulas and colours: a repair lists its rows in a manifest."""

    name: str = "spreadsheet"

    def recognise(self, context: Context, path: Path) -> bool:
        if not path.is_dir():
            return path.suffix.lower() in _SUFFIXES
        with suppress(DatacheckError):
            return any(_names_clips(sheet) for _, sheet in self._sheets(context, _book_in(path)))
        return False

    def read(self, context: Context, path: Path) -> Loaded:
        """Sheets of notes are left out. If none names a clip that is there, the first shows what is missing."""
        sheets = list(self._sheets(context, _book_in(path) if path.is_dir() else path))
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


def _book_in(folder: Path) -> Path | None:
    """Its only one, unless it has a list. Excel marks a file that is open with one whose name starts with `~`."""
    names = [
        name for name in os.listdir(folder) if name.lower().endswith((*_SUFFIXES, *_LISTS)) and name[0] not in "~."
    ]
    return folder / names[0] if len(names) == 1 and names[0].lower().endswith(_SUFFIXES) else None


def _names_clips(sheet: Loaded) -> bool:
    return any(map(os.path.isfile, sheet.rows["audio"].drop_nulls().head(_ROWS_TRIED)))


def _as_csv(book: Path) -> dict[str, str]:
    import fastexcel

    data = storage.read_bytes(book, "spreadsheet", limits.WORKBOOK_BYTES)
    try:
        if zipfile.is_zipfile(io.BytesIO(data)) and _unpacked_bytes(data) > limits.WORKBOOK_BYTES:
            limit = limits.WORKBOOK_BYTES // limits.MIB
            raise DatacheckError("{path} holds over {limit} MiB. Save it as CSV.", path=words.shown(book), limit=limit)
        reader = fastexcel.read_excel(data)
        sheets = (reader.load_sheet(name, header_row=None, dtypes="string") for name in reader.sheet_names)
        return {sheet.name: _as_text(sheet.to_polars()) for sheet in sheets if sheet.height}
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise DatacheckError(
            "The spreadsheet {path} is damaged, or has a password. Save it again.", path=words.shown(book)
        ) from error


def _unpacked_bytes(data: bytes) -> int:
    return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())


def _as_text(sheet: pl.DataFrame) -> str:
    """With tabs, and each row on one line, so that no cell needs quotes."""
    cells = (pl.col(name).fill_null("").str.replace_all(r"\s*[\t\r\n]\s*", " ") for name in sheet.columns)
    lines = sheet.select(pl.concat_str(cells, separator="\t")).to_series()
    return "\n".join(lines)
