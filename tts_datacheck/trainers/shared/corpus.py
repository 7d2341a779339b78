"""Loading a plain corpus, for itself or as the start of a trainer's list."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.formats import corpus
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.paths import as_listed
from tts_datacheck.rules import lists as rules
from tts_datacheck.simulate.route import warns
from tts_datacheck.trainers.base import Loaded
from tts_datacheck.trainers.context import Context

# Kana come before Han, which Japanese uses too.
_SCRIPTS = ((r"\p{Hiragana}|\p{Katakana}", "JP"), (r"\p{Hangul}", "KO"), (r"\p{Han}", "ZH"))


def load_corpus(context: Context, target: Path, base: Path | None = None) -> Loaded:
    gates = ()
    if target.is_dir():
        rows = corpus.read_folder(target, context.options.out, context.options.encoding)
    else:
        source = context.lines(target)
        rows = (corpus.read_manifest if corpus.is_manifest(source) else corpus.read_table)(source, context.root)
        gates = (warns(rules.unsure_encoding(source.decoded.encoding, source.decoded.rivals)),)  # type: ignore[assignment]
    return Loaded(rows.with_columns(path=as_listed(pl.col("audio"), base or context.root)), gates)


def load_corpus_as(context: Context, layout: Layout, base: Path | None = None, speaker: str = "0") -> Loaded:
    """With the columns that the layout needs and the corpus lacks filled in."""
    assert context.target
    loaded = load_corpus(context, context.target, base)
    language = pl.coalesce(
        *(pl.when(pl.col("text").str.contains(script)).then(pl.lit(code)) for script, code in _SCRIPTS), pl.lit("EN")
    )
    fallbacks = {"speaker": pl.lit(speaker), "language": language, "text": pl.lit("")}
    filled = [pl.col(name).fill_null(value) for name, value in fallbacks.items() if name in layout.fields]
    rows = loaded.rows.filter("is_row").with_columns(
        *filled, field_count=pl.when(~pl.col("unclear")).then(len(layout.fields)).otherwise(0)
    )
    return replace(loaded, rows=rows)


def has_several_speakers(context: Context) -> bool:
    assert context.target
    return load_corpus(context, context.target).rows["speaker"].drop_nulls().n_unique() > 1
