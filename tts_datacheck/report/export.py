"""The row frame as a file."""

import io
import os
import re
from pathlib import Path

import polars as pl

from tts_datacheck.core import spreadsheet, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Scan
from tts_datacheck.scanning.exported import table_of

_LONGEST_HEADER = 10_000
_OWN_COLUMNS = {"fate", "findings"}


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise DatacheckError("--export takes a name that ends in .csv or .parquet, not {path}.", path=words.shown(path))
    if os.path.isfile(path) and os.path.getsize(path) and not _is_an_export(path):
        raise DatacheckError(
            "--export would overwrite {path}, which is no earlier export. Choose another name.", path=words.shown(path)
        )


def _is_an_export(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".csv":
                return set(re.findall(r"\w+", file.readline(_LONGEST_HEADER).decode("latin-1"))) >= _OWN_COLUMNS
            return pl.read_parquet_schema(file).keys() >= _OWN_COLUMNS
    except (OSError, pl.exceptions.ComputeError):
        return False


def export(scan: Scan, path: Path) -> None:
    if any(os.path.realpath(path) == os.path.realpath(file) for file in scan.files.values()):
        raise DatacheckError(
            "--export would overwrite {path}, which is part of the dataset. Choose another name.",
            path=words.shown(path),
        )
    table = table_of(scan)
    if path.suffix.lower() == ".csv":
        storage.write_bytes(path, spreadsheet.to_csv(table))
        return
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    storage.write_bytes(path, buffer.getvalue())
