"""NAME.words: the words that a list's phonemes were made of, in the list's own columns.

Each line ends in a digest of the phonemes and one of the words, so an edit to either shows.
"""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl
import xxhash

from tts_datacheck.formats.base import Context
from tts_datacheck.formats.filelist import SURPLUS, parse
from tts_datacheck.formats.layout import Layout


def beside(path: Path) -> Path:
    return Path(f"{path}.words")


def with_words(context: Context, path: Path, layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `words` where the text is still what was made of them, and `has_new_words` where they were edited."""
    if "text" not in layout.fields or not os.path.isfile(beside(path)):
        return rows
    with_digests = replace(layout, fields=(*layout.fields, "digests"))
    said = parse(context.lines(beside(path)), with_digests, set(rows["path"]).__contains__)
    said = (
        said.filter(~pl.col("unclear"), pl.col("text") != "")
        .select("path", pl.col("digests").str.strip_chars(), words=pl.col("text").str.strip_chars())
        .drop_nulls()
    )
    is_edited = pl.col("digests").str.tail(8) != _digests(said["words"])
    said = said.with_columns(of_text=pl.col("digests").str.head(8), has_new_words=is_edited)
    said = said.drop("digests").unique().unique(("path", "of_text"), keep="none")
    rows = rows.with_columns(of_text=_digests(rows["text"]))
    return rows.join(said, on=("path", "of_text"), how="left", maintain_order="left").drop("of_text")


def as_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """With their words for their text, and the digests in a column after all others."""
    said = rows.select(pl.coalesce("^words$", pl.col("text").str.head(0)).fill_null("")).to_series()
    return rows.with_columns(text=said, **{SURPLUS: _digests(rows["text"]) + _digests(said)})


def _digests(texts: pl.Series) -> pl.Series:
    """Of the letters and marks alone, as a list may be saved with other spaces."""
    bare = texts.fill_null("").str.replace_all(r"[\s|]", "")
    return pl.Series([xxhash.xxh32_hexdigest(text.encode()) for text in bare], dtype=pl.String)
