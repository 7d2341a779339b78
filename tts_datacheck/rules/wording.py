"""Pieces of messages that several rules share."""

from collections.abc import Callable

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Detail, Message, as_message

SECONDS = pl.format("{} s", pl.col("seconds").round(2))


def commonest(rows: pl.DataFrame, column: str = "detail", most: int = 3) -> str:
    """The commonest values of a column, for a summary."""
    counts = (
        rows.group_by(column, maintain_order=True).len().drop_nulls().sort("len", descending=True, maintain_order=True)
    )
    values = (words.shortened(str(value)) for value in counts[column])
    return words.some(map(Detail, values) if column == "detail" else values, most)


def with_details(template: str, /, **values: object) -> Callable[[pl.DataFrame], str]:
    """A summary whose `{details}` stands for the commonest details of the rows."""
    return lambda rows: Message(template, details=commonest(rows), **values)


def quote(column: str) -> pl.Expr:
    return pl.format('"{}"', pl.col(column))


def advise_rerun(step: str) -> str:
    return Message("Run {step} again.", step=as_message(step))


def advise_run(step: str) -> str:
    return Message("Run {step}, and read its console output.", step=as_message(step))


def round_off(value: pl.Expr) -> pl.Expr:
    return value.round().cast(pl.Int32, strict=False)
