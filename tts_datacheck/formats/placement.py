"""What a corpus says of a row besides its words: its split, and the stretch of a recording that it stands for."""

import polars as pl

from tts_datacheck.core.results import VALIDATION

# The names of each, as a key of a manifest or a column of a table.
NAMES = {
    "said_split": ("split", "subset", "partition"),
    "said_offset": ("offset",),
    "said_start": ("start", "start_time", "begin", "start_sec", "start_seconds"),
    "said_end": ("end", "end_time", "stop", "end_sec", "end_seconds"),
    "said_duration": ("duration",),
}
TRAINING_NAME = r"train(ing)?([-_ ]?(set|data|clean|other|\d+))*"
VALIDATION_NAME = r"(val|valid|validation|dev|eval|evaluation|test)([-_ ]?(set|data|clean|other|\d+))*"


def with_placement(rows: pl.DataFrame) -> pl.DataFrame:
    """Turns the text columns of `NAMES` that the rows have into `columns.IN_CORPUS`.

    An offset always names a stretch. A start may tell where a clip was cut from, unless rows share the file.
    """
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in NAMES if name not in rows.columns)
    offset, start, end, duration = (_filled(name) for name in list(NAMES)[1:])
    offset = offset.fill_null(pl.when(offset.is_not_null().any() & duration.is_not_null()).then(pl.lit("0")))  # as NeMo
    is_shared = start.drop_nulls().n_unique().over("audio") > 1 if rows["said_start"].count() else pl.lit(False)
    excerpt, first = offset.is_not_null() | is_shared, _seconds(pl.coalesce(offset, start))
    is_validation = pl.col("said_split").str.contains(rf"(?i)^\s*({VALIDATION_NAME})\s*$")
    return rows.with_columns(
        listed_split=pl.when(is_validation).then(pl.lit(VALIDATION)),
        excerpt=excerpt,
        start=pl.when(excerpt).then(first),
        end=pl.when(excerpt).then(pl.coalesce(first + _seconds(duration), _seconds(end))),
    ).drop(*NAMES)


def _filled(name: str) -> pl.Expr:
    return pl.when(pl.col(name).str.strip_chars() != "").then(pl.col(name).str.strip_chars())


def _seconds(time: pl.Expr) -> pl.Expr:
    """From 83.5, 83,5 or 0:01:23.5."""
    parts = time.str.replace(",", ".").str.split(":").list.reverse()
    seconds, minutes, hours = (parts.list.get(at, null_on_oob=True).cast(pl.Float64, strict=False) for at in range(3))
    return seconds + 60 * minutes.fill_null(0) + 3600 * hours.fill_null(0)
