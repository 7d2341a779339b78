"""What a corpus says of a row besides its words: its split, and the stretch of a recording that it stands for."""

import re

import polars as pl

from tts_datacheck.audio.header import probe_header
from tts_datacheck.core import columns, limits
from tts_datacheck.core.results import VALIDATION

# The names of each, as a key of a manifest or a column of a table.
NAMES = {
    "said_split": ("split", "subset", "partition", "set"),
    "said_offset": ("offset",),
    "said_start": ("start", "start_time", "starttime", "begin", "begin_time", "start_s", "start_sec", "start_seconds"),
    "said_end": ("end", "end_time", "endtime", "stop", "end_s", "end_sec", "end_seconds"),
    "said_duration": ("duration",),
    "said_start_ms": ("start_ms", "offset_ms"),
    "said_end_ms": ("end_ms",),
    "said_duration_ms": ("duration_ms",),
}
STARTS = (*NAMES["said_offset"], *NAMES["said_start"], *NAMES["said_start_ms"])
_PART = r"([-_ ]?(set|data|clean|other|\d+))*"
TRAINING_NAME = re.compile(rf"(?i)train(ing)?{_PART}")
VALIDATION_NAME = re.compile(rf"(?i)(val|valid|validation|dev|eval|evaluation|test|testing|h[eo]ld[-_ ]?out){_PART}")
_ROWS_PROBED = 20
_PLAINLY_SHORTER = 0.8
_OTHER_UNIT = 20  # times its file's length, a stretch is in milliseconds or samples, and must not pass for the file


def with_placement(rows: pl.DataFrame) -> pl.DataFrame:
    """Turns the text columns of `NAMES` that the rows have into `columns.IN_CORPUS`."""
    if not any(rows[name].count() for name in NAMES if name in rows and name != "said_duration"):
        return columns.completed(rows.drop(*NAMES, strict=False), columns.IN_CORPUS)
    rows = rows.with_columns(
        (pl.col(name).str.strip_chars().replace("", None) if name in rows else pl.lit(None, pl.String)).alias(name)
        for name in NAMES
    )
    start = pl.coalesce(_seconds("offset"), _time("start"))
    start = start.fill_null(pl.when(_is_said("offset").any() & ~_is_said("offset")).then(0))  # as NeMo takes it
    rows = rows.with_columns(start=start, end=pl.coalesce(start + _time("duration"), _time("end")))
    excerpt = _is_said("offset", "start", "start_ms").any() & _are_stretches(rows)
    lacks_end = _is_said("end", "end_ms", "duration", "duration_ms").any() & pl.col("end").is_null()
    is_whole_file = _is_said("offset").any() & ~_is_said("offset", "start", "start_ms", "end", "duration")
    excerpt &= ~is_whole_file
    is_validation = pl.col("said_split").str.contains(f"^({VALIDATION_NAME.pattern})$")
    return (
        columns.completed(rows, columns.IN_CORPUS)
        .with_columns(
            listed_split=pl.when(is_validation & ~is_validation.fill_null(False).all()).then(pl.lit(VALIDATION)),
            start=pl.when(excerpt).then(pl.when(~lacks_end).then("start").fill_null(columns.UNREADABLE_START)),
            end=pl.when(excerpt).then("end"),
        )
        .drop(*NAMES)
    )


def _are_stretches(rows: pl.DataFrame) -> bool:
    """An offset always names one. A start may only tell where a clip was cut from, and the clip then lasts as long."""
    if rows["said_offset"].count():
        return True
    timed = rows.select("audio", "start", "end").drop_nulls(("audio", "start"))
    if timed.select("audio", "start").n_unique() > timed["audio"].n_unique():
        return True
    probed = [_lies_within(*row) for row in timed.drop_nulls().head(_ROWS_PROBED).rows()]
    return 2 * sum(probed) > len(probed)


def _lies_within(audio: str, start: float, end: float) -> bool:
    header = probe_header(audio)
    seconds = (header.get("samples") or 0) / (header.get("rate") or 1)
    is_part = end <= seconds + limits.LENGTH_SLACK_SECONDS and end - start < _PLAINLY_SHORTER * seconds
    return bool(is_part or 0 < _OTHER_UNIT * seconds < end - start)


def _is_said(*names: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(f"said_{name}").is_not_null() for name in names)


def _time(name: str) -> pl.Expr:
    return pl.coalesce(_seconds(name), _seconds(f"{name}_ms") / 1000)


def _seconds(name: str) -> pl.Expr:
    """From 83.5, 83,5 or 0:01:23.5."""
    parts = pl.col(f"said_{name}").str.replace(",", ".").str.split(":").list.reverse()
    seconds, minutes, hours = (parts.list.get(at, null_on_oob=True).cast(pl.Float64, strict=False) for at in range(3))
    return seconds + 60 * minutes.fill_null(0) + 3600 * hours.fill_null(0)
