"""Compares clips that were noisy, or had music behind them, with what another program has since made of them."""

import statistics
from dataclasses import replace

import polars as pl

from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import COPIES_FOLDER
from tts_datacheck.core.results import Scan, named_by
from tts_datacheck.measure.memo import Memo
from tts_datacheck.measure.runner import Prober
from tts_datacheck.rules import acoustics, findings_of, quality

_KEY = "clips"
_FACTS = {"digest": pl.String, "envelope": pl.String, "seconds": pl.Float64, "snr": pl.Float64}
_NOTED = pl.Schema({"name": pl.String, **_FACTS, "rule": pl.String})
_NAME = pl.col("audio").str.extract(r"([^/]*?)(?:\.\w+)?$")
_IS_OUR_COPY = pl.col("audio").str.contains(f"/{COPIES_FOLDER}/", literal=True)
_SAME_LENGTH_SECONDS = 0.1
_LEAST_LIKENESS = 0.8
_MOST_NOTED = 20_000


def with_comparison(scan: Scan, prober: Prober) -> Scan:
    """The earlier measurements lie in the cache. Those of clips that are not in this set wait for a later scan."""
    if not (prober.cache_folder and scan.rows["snr"].count()):
        return scan
    memo = Memo(prober, "noisy-clips-2")
    noted = pl.DataFrame(memo.get(_KEY) or [], _NOTED, orient="row")
    flagged = _find_flagged(scan)
    changed = _find_changed(noted.filter(pl.lit(prober.options.listen) | (pl.col("rule") == quality.noisy.name)), scan)
    waiting = noted.filter(~pl.col("digest").is_in(changed["digest"].implode()))
    now = pl.concat([flagged, waiting]).unique("digest", keep="first", maintain_order=True).head(_MOST_NOTED)
    if not now.equals(noted):
        memo.add({_KEY: now.rows()})
    if changed.is_empty():
        return scan
    passing = changed.filter(~pl.col("digest_now").is_in(flagged["digest"].implode())).height
    before, after = changed.select(pl.col("snr", "snr_now").median().round()).row(0)
    compared = Message(
        "Clips that had noise or music and have changed since an earlier scan: {passing:,} of {count:,} now pass.",
        count=changed.height,
        passing=passing,
    )
    gain = Message("The voice went from {before:.0f} to {after:.0f} dB over the noise.", before=before, after=after)
    return replace(scan, remarks=(sentences(compared, gain), *scan.remarks))


def _find_flagged(scan: Scan) -> pl.DataFrame:
    rules = (quality.noisy, acoustics.background_sound)
    rule = pl.coalesce(pl.when(named_by(findings_of(scan.findings, item))).then(pl.lit(item.name)) for item in rules)
    return scan.rows.select(_NAME.alias("name"), *_FACTS, rule=rule).drop_nulls().cast(_NOTED)


def _find_changed(noted: pl.DataFrame, scan: Scan) -> pl.DataFrame:
    """A tool keeps a clip's length and the rise and fall of its voice, and may add to its name."""
    gone = noted.filter(~pl.col("digest").is_in(scan.rows["digest"].drop_nulls().implode()))
    now = (scan.rows if gone.height else scan.rows.clear()).filter(~_IS_OUR_COPY)
    now = now.select(*_FACTS, name=_NAME).drop_nulls()
    known = gone["name"].unique().to_list()
    inside = pl.col("name").str.extract_many(known, overlapping=True).list.unique() if known else pl.concat_list("name")
    pairs = gone.join(now.with_columns(name=inside).explode("name"), on="name", suffix="_now")
    pairs = pairs.filter((pl.col("seconds") - pl.col("seconds_now")).abs() < _SAME_LENGTH_SECONDS)
    pairs = pairs.filter(
        pl.Series([_are_alike(*pair) for pair in pairs["envelope", "envelope_now"].rows()], dtype=pl.Boolean)
    )
    return pairs.filter(pl.col("digest").is_unique(), pl.col("digest_now").is_unique())


def _are_alike(*envelopes: str) -> bool:
    one, other = ([int(digit, 16) for digit in text[: min(map(len, envelopes))]] for text in envelopes)
    return len(set(one)) > 1 and len(set(other)) > 1 and statistics.correlation(one, other) > _LEAST_LIKENESS
