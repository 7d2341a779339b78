"""The row frame as a file."""

import io
import os
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, spreadsheet, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Scan

_INTERNAL = (
    "row",
    "anchor",
    "raw",
    "is_row",
    "unclear",
    "field_count",
    "path_intact",
    "text_as_read",
    "stamp",
    "envelope",
)


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise DatacheckError(f"--export takes a name that ends in .csv or .parquet, not {words.shown(path)}.")


def export(scan: Scan, path: Path) -> None:
    if any(os.path.realpath(path) == os.path.realpath(file) for file in scan.files.values()):
        raise DatacheckError(
            f"--export would overwrite {words.shown(path)}, which is part of the dataset. Choose another name."
        )
    hits = [item.hits.select("row", findings=pl.lit(item.rule)) for item in scan.findings if item.hits.height]
    rules = (
        pl.concat([pl.DataFrame(schema={"row": pl.Int32, "findings": pl.String}), *hits])
        .group_by("row")
        .agg(pl.col("findings").unique(maintain_order=True))
    )
    table = scan.rows.select(*columns.ALL).join(rules, on="row", how="left", maintain_order="left").drop(_INTERNAL)
    if path.suffix.lower() == ".csv":
        storage.write_bytes(path, spreadsheet.to_csv(table))
        return
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    storage.write_bytes(path, buffer.getvalue())
