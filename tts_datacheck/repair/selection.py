"""Rows that a caller in Python chose. They are listed in --out, and that list is the set from then on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import VALIDATION
from tts_datacheck.formats.manifest import lines_of
from tts_datacheck.project import store

_NAME = "chosen-rows.jsonl"
_NEEDED = ("audio", "text", "speaker", "language", "split")


@contextmanager
def listing(rows: pl.DataFrame, out: Path, is_kept: bool) -> Iterator[Path]:
    """The earlier choice comes back unless this one `is_kept` and succeeds. Else it goes to `previous`."""
    path, content = out / _NAME, _as_manifest(rows)
    earlier = path.read_bytes() if path.is_file() else content
    store.mark_as_own(out)
    if earlier != content:
        storage.write_bytes(out / "previous" / f"{storage.digest(path)[:8]}-{_NAME}", earlier)
    storage.write_bytes(path, content)
    stays = earlier
    try:
        yield path
        stays = content if is_kept else earlier
    finally:
        if stays != content:
            storage.write_bytes(path, stays)


def _as_manifest(rows: pl.DataFrame) -> bytes:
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
    return "".join(f"{line}\n" for line in lines_of(rows)).encode()
