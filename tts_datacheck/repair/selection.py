"""Rows that a caller in Python chose. They are listed in --out, and that list is the set from then on."""

from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import VALIDATION
from tts_datacheck.formats.manifest import lines_of
from tts_datacheck.project import store

_NAME = "chosen-rows.jsonl"
_NEEDED = ("audio", "text", "speaker", "language", "split")


def write_selection(rows: pl.DataFrame, out: Path) -> Path:
    """With the texts, speakers and languages that they have now, so a caller may have changed those too."""
    if not isinstance(rows, pl.DataFrame):
        raise TypeError("a target is a path, a list of paths, or rows of a scan")
    if lacking := [name for name in _NEEDED if name not in rows]:
        raise DatacheckError(
            "The rows lack the column {name}. Filter `Scan.rows`, and keep its columns.", name=lacking[0]
        )
    if rows.is_empty():
        raise DatacheckError("No rows were given.")
    rows = columns.completed(rows, {**columns.IN_CORPUS, "words": pl.String, "unclear": pl.Boolean}).with_columns(
        pl.col("speaker", "language").cast(pl.String),
        text=pl.coalesce("words", "text"),
        listed_split=pl.when(pl.col("split") == VALIDATION).then("split").otherwise("listed_split"),
    )
    store.mark_as_own(out)
    storage.write_bytes(out / _NAME, "".join(f"{line}\n" for line in lines_of(rows)).encode())
    return out / _NAME
