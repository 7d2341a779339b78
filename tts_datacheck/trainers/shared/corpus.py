"""Loading a plain corpus, for itself or as the start of a trainer's list."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.folder import read_folder
from tts_datacheck.formats.layout import Layout
from tts_datacheck.formats.manifest import is_manifest, read_manifest
from tts_datacheck.formats.paths import as_listed, walk_files
from tts_datacheck.formats.table import read_table
from tts_datacheck.measure.audio.header import probe_header
from tts_datacheck.rules import lists as rules
from tts_datacheck.simulate.route import warns
from tts_datacheck.trainers.base import Loaded
from tts_datacheck.trainers.context import Context

_CLIPS_PROBED = 50
# Kana come before Han, which Japanese uses too.
_SCRIPTS = ((r"\p{Hiragana}|\p{Katakana}", "JP"), (r"\p{Hangul}", "KO"), (r"\p{Han}", "ZH"))


def load_corpus(context: Context, target: Path, base: Path | None = None) -> Loaded:
    gates = ()
    if target.is_dir():
        rows = read_folder(target, context.options.out, context.options.encoding)
    else:
        source = context.lines(target)
        rows = _read_listing(source, context.root)
        gates = (warns(rules.unsure_encoding(source.decoded.encoding, source.decoded.rivals)),)  # type: ignore[assignment]
    return Loaded(rows.with_columns(path=as_listed(pl.col("audio"), base or context.root)), gates)


def _read_listing(source: Lines, root: Path) -> pl.DataFrame:
    return read_manifest(source, root) if is_manifest(source) else read_table(source, root)


def commonest_rate(context: Context) -> int | None:
    """Among the corpus's first clips."""
    assert context.target
    if context.target.is_dir():
        clips = filter(looks_like_audio, walk_files(context.target, context.options.out))
    else:
        source = context.lines(context.target)
        head = source if source.is_json_array else replace(source, lines=source.lines.head(_CLIPS_PROBED))
        clips = filter(None, _read_listing(head, context.root)["audio"])
    rates = Counter(probe_header(clip).get("rate") for clip in islice(clips, _CLIPS_PROBED))
    return next((rate for rate, _ in rates.most_common() if rate), None)


def load_corpus_as(context: Context, layout: Layout, base: Path | None = None, speaker: str = "0") -> Loaded:
    """With the columns that the layout needs and the corpus lacks filled in."""
    assert context.target
    loaded = load_corpus(context, context.target, base)
    language = pl.coalesce(
        *(pl.when(pl.col("text").str.contains(script)).then(pl.lit(code)) for script, code in _SCRIPTS), pl.lit("EN")
    )
    fallbacks = {"speaker": pl.lit(speaker), "language": language, "text": pl.lit("")}
    filled = [pl.col(name).fill_null(value) for name, value in fallbacks.items() if name in layout.fields]
    rows = loaded.rows.with_columns(
        *filled, field_count=pl.when(~pl.col("unclear")).then(len(layout.fields)).otherwise(0)
    )
    return replace(loaded, rows=rows)


def has_several_speakers(context: Context) -> bool:
    assert context.target
    return load_corpus(context, context.target).rows["speaker"].drop_nulls().n_unique() > 1
