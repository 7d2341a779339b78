"""Lists that a trainer reads with Python's `csv` and bars, where a quotation mark can join lines."""

import csv
from collections.abc import Iterator

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.results import Crash
from tts_datacheck.route.moments import AT_START
from tts_datacheck.route.walk import Step, crashes, damages, drops, stops
from tts_datacheck.rules import lists as rules

# `record` counts the reader's rows, and is null for a line that an open quotation mark swallowed.
AS_READ: columns.Schema = {"record": pl.Int32, "cells": pl.List(pl.String), "joined": pl.Boolean}
CELLS, AS_SAVED = pl.col("cells"), ~pl.col("rewritten")
_OVERLONG = Crash("Error", AT_START, says="field larger than field limit")


def escaped(cell: pl.Expr) -> pl.Expr:
    """A quotation mark is special only at the start of a cell."""
    cell = cell.str.replace_all(r"[\r\n|]+", " ")
    quoted = pl.format('"{}"', cell.str.replace_all('"', '""', literal=True))
    return pl.when(cell.str.starts_with('"')).then(quoted).otherwise(cell)


def split_at_bars(lines: pl.Series) -> pl.DataFrame:
    cells = pl.when(pl.lit(lines) != "").then(pl.lit(lines).str.split("|")).otherwise([])
    return pl.select(record=pl.int_range(1, len(lines) + 1, dtype=pl.Int32), cells=cells, joined=False)


def as_csv_reads(lines: pl.Series) -> pl.DataFrame:
    if not lines.str.contains(r'(^|\|)"').any():
        return split_at_bars(lines)
    found: list[tuple[int | None, list[str] | None, bool]] = []
    reader = csv.reader(lines + "\n", delimiter="|")
    try:
        for record, row in enumerate(reader, 1):
            swallowed = reader.line_num - len(found) - 1
            found += [(record, row, swallowed > 0), *[(None, None, True)] * swallowed]
    except csv.Error:  # the quotation runs past the reader's limit on a cell
        pass
    found += [(None, None, True)] * (len(lines) - len(found))
    return pl.DataFrame(found, schema=dict(AS_READ), orient="row")


def quote_steps() -> Iterator[Step]:
    """Lines are swallowed before anything else can be said of them."""
    joined, swallowed = AS_SAVED & pl.col("joined"), pl.col("record").is_null()
    yield crashes(rules.open_quote(joined & swallowed & ~pl.col("joined").shift().fill_null(False)), _OVERLONG)
    yield damages(rules.open_quote(joined & ~swallowed), "The trainer learns the lines below as part of this text.")
    yield drops(rules.open_quote(joined & swallowed & pl.col("is_row")), "These lines vanish into an earlier text.")
    yield stops(joined & swallowed, "filtered")
