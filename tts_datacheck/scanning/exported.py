"""The rows with the columns that users are shown: in --export, and for --where."""

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.results import Scan

_INTERNAL = (
    "row",
    "id",
    "original_audio",
    "raw",
    "is_row",
    "unclear",
    "field_count",
    "path_intact",
    "text_as_read",
    "stamp",
    "envelope",
)
# There only in a plain corpus, and only after --listen.
_PLACED = ("listed_split", "start", "end")
_HEARD = (
    "heard",
    "heard_language",
    "heard_distance",
    "words_verdict",
    "steepest_fall",
    "steepest_rise",
    "notes_level",
    "floor_level",
    "overlap_seconds",
    "second_voice_seconds",
)


def table_of(scan: Scan) -> pl.DataFrame:
    """In the order of `scan.rows`, each with the rules of its `findings`."""
    hits = [item.hits.select("row", findings=pl.lit(item.rule)) for item in scan.findings if item.hits.height]
    rules = (
        pl.concat([pl.DataFrame(schema={"row": pl.Int32, "findings": pl.String}), *hits])
        .group_by("row")
        .agg(pl.col("findings").unique(maintain_order=True))
    )
    optional = (*(name for name in _PLACED if name in scan.rows and scan.rows[name].count()), *_HEARD)
    rows = scan.rows.select(*columns.ALL, *(name for name in optional if name in scan.rows))
    rows = rows.with_columns(split=pl.coalesce("^listed_split$", "split")).drop("listed_split", strict=False)
    return rows.join(rules, on="row", how="left", maintain_order="left").drop(_INTERNAL)
