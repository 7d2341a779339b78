"""What trainers of JSON Lines have in common, and what Hugging Face's `datasets` makes of such a list."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import polars as pl

from tts_datacheck.core.results import TRAIN, Check, Crash, Gate
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.delimited import needs_utf8
from tts_datacheck.formats.json_lines import (
    FIRST_CHUNK,
    JsonLines,
    first_clips,
    first_records,
    holds,
    is_other_list,
    stated,
)
from tts_datacheck.formats.manifest import Record
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.walk import AT_START, Step, crashes, damages, only
from tts_datacheck.rules import batches, lists, text
from tts_datacheck.rules import json_lines as rules
from tts_datacheck.trainers.base import Detect, Fit
from tts_datacheck.trainers.shared import list_steps, references
from tts_datacheck.trainers.shared.raw import plain_derive

AS_SAVED = ~pl.col("rewritten") | pl.col("unclear")  # a repair writes every row that it can make out with its keys
NO_TABLE = Crash("DatasetGenerationError", AT_START, "An error occurred while generating the dataset")
NO_LIST = Crash("FileNotFoundError", AT_START, "Unable to find '", "resolve_pattern")
_NO_COLUMN = Crash("DatasetGenerationCastError", AT_START, NO_TABLE.says)
_NO_DATA = Crash("ValueError", AT_START, 'Instruction "(train|validation)" corresponds to no data')


def derive(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
    return references.with_leaks(references.with_facts(plain_derive(rows, prober), prober))


def lacking(key: str, *kinds: str) -> Check:
    """Rows that have no value of these kinds under the key, or not even the key."""
    return rules.missing_field(key, AS_SAVED & ~holds(key, *kinds))


def empty_text(has_text: pl.Expr) -> Gate:
    """`has_text` is true of the saved rows whose text reaches the model."""
    is_learnt = ~pl.col("unclear") & (~AS_SAVED | has_text.fill_null(True))
    return damages(only(is_learnt, text.empty_text()), "The trainer learns them as speech without words.")


def detect(list_key: str, marks: tuple[str, ...], is_own: Callable[[list[Record]], bool], **others: Any) -> Detect:
    """Any such list could be the trainer's. It is sure to be in its checkout, or if its first records are its own."""

    def fit(context: Context) -> Fit:
        records = first_records(context)
        is_certain = is_own(records) or any(os.path.isfile(context.root / mark) for mark in marks)
        return (Fit.CERTAIN if is_certain else Fit.LIKELY).when(records)

    clips = partial(first_clips, key=list_key, marks=marks)
    return Detect(own_corpus=fit, is_foreign=is_other_list, first_clips=clips, marks=marks, **others)


def table_format(keys: tuple[str, ...], no_audio: Crash) -> JsonLines:
    """A list that `datasets` loads. Its route starts with `table_steps`."""
    return JsonLines(
        keys=keys,
        is_table=True,
        not_json=NO_TABLE,
        no_audio=no_audio,
        encoding_gate=lambda saved: crashes(needs_utf8(saved).check, NO_TABLE),
        file_gates=lambda source: [crashes(no_rows(source.lines.is_empty()), NO_TABLE)],
    )


def derive_table(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
    """`odd_key` is one whose value is not of the kind that most rows have in the first chunk of the training list."""
    key, kind, size = pl.col("kinds").str.replace(r":\w+$", ""), pl.col("kinds"), pl.col("raw").str.len_bytes() + 1
    is_first = (pl.col("split") == TRAIN) & (size.cum_sum() - size <= FIRST_CHUNK)
    values, is_set = rows.select("row", "kinds", is_first=is_first).explode("kinds"), ~kind.str.ends_with(":null")
    counts = values.filter("is_first").group_by("kinds", maintain_order=True).len()
    usual = counts.filter(is_set).sort("len", descending=True, maintain_order=True).filter(key.is_first_distinct())
    odd = values.filter(is_set, ~kind.is_in(usual["kinds"].implode())).unique("row").select("row", odd_key=key)
    odd = odd.with_columns(is_new_key=~pl.col("odd_key").is_in(counts.select(key).to_series().implode()))
    rows = rows.drop("odd_key", "is_new_key", strict=False).join(odd, on="row", how="left", maintain_order="left")
    return derive(rows, prober)


def table_steps() -> Iterator[Step]:
    """Its parser skips blank lines and a first byte order mark, and cares nothing for where a line ends."""
    yield crashes(lists.non_data_line(), NO_TABLE)
    marked = lists.byte_order_mark("A later line starts with a byte order mark")
    yield crashes(only(pl.col("line") > 1, marked), NO_TABLE)
    yield crashes(rules.broken_json(lists.FORM.is_in(["json", "nan"])), NO_TABLE)
    yield crashes(rules.mixed_key(AS_SAVED & ~pl.col("is_new_key")), NO_TABLE)
    yield crashes(rules.mixed_key(AS_SAVED & pl.col("is_new_key")), _NO_COLUMN)
    yield list_steps.NO_JUNK
    yield crashes(no_rows(~pl.col("is_row").any() & (pl.len() > 0)), _NO_DATA)


def null_in_column(key: str) -> Check:
    """In a table, a key that only some rows have is null in the others."""
    is_column = stated(key).is_not_null().any() | (AS_SAVED & holds(key)).any()
    return rules.missing_number(key, is_column & stated(key).is_null() & pl.col("is_row") & ~pl.col("unclear"))


def no_rows(where: pl.Expr | bool) -> Check:
    return batches.nothing_to_train("The list has no rows", "Check that this is the right file.", where)
