"""A set's language: its rows' own, else --language, else what the text plainly is. There is no default."""

import os
import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.table import read_table
from tts_datacheck.language.identification import Known, commonest_language, language_of_each, prevailing
from tts_datacheck.rules.text import is_in_another_script

_SAMPLE_ROWS = 300
_LABEL = pl.col("language")
_REGION = re.compile(r"^[A-Za-z]{2,3}[-_]\w")
_SHARE_CHARACTERS = ("zh", "yue")


def of_each_row(rows: pl.DataFrame, asked: str | None, known: Known | None = None) -> pl.Series:
    """As it was said, and null where it is not known."""
    own = _labels(rows)
    if not own.null_count():
        return own
    plain = language_of_each(rows["text"], known)
    return own.fill_null(_as_asked(plain, asked) if asked else plain)


def _as_asked(plain: pl.Series, asked: str) -> pl.Series:
    """The user's word counts above the text's look. But where some rows are in that language, it only names those."""
    language = languages.code(asked)
    alike = [language, *(_SHARE_CHARACTERS if language in _SHARE_CHARACTERS else ())]
    is_other = ~plain.is_in(alike) & (language in plain)
    return pl.select(pl.when(is_other).then(plain).otherwise(pl.lit(asked))).to_series()


def of_rows(rows: pl.DataFrame, asked: str | None) -> str | None:
    """For a trainer that reads all rows in one language. `asked` chooses among rows that name several."""
    own = _labels(rows).drop_nulls()
    named = {languages.code(label) for label in own.unique()}
    if asked and (languages.code(asked) in named or len(own) < rows.height or len(named) != 1):
        return asked if _REGION.search(asked) else _with_region(asked, own)
    if len(own) * 2 > rows.height:
        language = prevailing(own) or prevailing(codes(own))
        return language and _with_region(language, own)
    return commonest_language(rows["text"].gather_every(rows.height // _SAMPLE_ROWS + 1))


def _with_region(language: str, labels: pl.Series) -> str:
    """As most of its rows name it, if they name a region."""
    alike = labels.filter(codes(labels) == (languages.code(language) or "")).str.to_lowercase().str.replace("_", "-")
    usual = alike.mode().sort()[0] if len(alike) else ""
    return usual if _REGION.search(usual) and usual != language.lower().replace("_", "-") else language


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


def is_mislabelled(rows: pl.DataFrame) -> pl.Expr:
    """A label that the script of most of its rows contradicts is no better for the others."""
    is_wrong = is_in_another_script(_LABEL, rows["language"].drop_nulls().unique()).fill_null(False)
    return is_wrong | (is_wrong.mean().over(_LABEL) > 1 / 2)


def _labels(rows: pl.DataFrame) -> pl.Series:
    """`auto` and the like name no language."""
    named = [label for label in rows["language"].drop_nulls().unique() if languages.code_in_list(label)]
    return rows.select(pl.when(_LABEL.is_in(named) & ~is_mislabelled(rows)).then(_LABEL)).to_series()


def _first_rows(context: Context, path: Path) -> pl.DataFrame:
    if context.source_format:
        return context.corpus().rows
    source = context.lines(path)
    return read_table(replace(source, lines=source.lines.head(_SAMPLE_ROWS)), context.root)
