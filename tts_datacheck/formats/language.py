"""A set's language: its rows' own, else --language, else what the text plainly is. There is no default."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.plain_language import commonest_language, language_of_each, prevailing
from tts_datacheck.formats.table import read_table

_SAMPLE_ROWS = 300


def of_each_row(rows: pl.DataFrame, asked: str | None) -> pl.Series:
    """As it was said, and null where it is not known."""
    own = _labels(rows)
    if asked or not own.null_count():
        return own.fill_null(pl.Series([asked], dtype=pl.String))
    return own.fill_null(language_of_each(rows["text"]))


def of_rows(rows: pl.DataFrame, asked: str | None) -> str | None:
    """For a trainer that reads all rows in one language. `asked` chooses among rows that name several."""
    own = _labels(rows).drop_nulls()
    named = {languages.code(label) for label in own.unique()}
    if asked and (languages.code(asked) in named or len(own) < rows.height or len(named) != 1):
        return asked
    if len(own) * 2 > rows.height:
        return prevailing(own) or prevailing(codes(own))
    return commonest_language(rows["text"].gather_every(rows.height // _SAMPLE_ROWS + 1))


def of_list(context: Context, path: Path | None) -> str | None:
    """`of_rows` for the corpus, or for the first rows of the trainer's own table."""
    asked = context.options.language
    if path is None or not os.path.exists(path):
        return asked
    if (path, asked) not in context.files.languages:
        context.files.languages[path, asked] = of_rows(_first_rows(context, path), asked)
    return context.files.languages[path, asked]


def codes(labels: pl.Series) -> pl.Series:
    known = {label: languages.code(label) for label in labels.drop_nulls().unique()}
    return labels.replace_strict(known, default=None, return_dtype=pl.String)


def _labels(rows: pl.DataFrame) -> pl.Series:
    """`auto` and the like name no language."""
    return pl.select(pl.when(codes(rows["language"]).is_not_null()).then(rows["language"])).to_series()


def _first_rows(context: Context, path: Path) -> pl.DataFrame:
    if context.foreign:
        return context.corpus().rows
    source = context.lines(path)
    return read_table(replace(source, lines=source.lines.head(_SAMPLE_ROWS)), context.root)
