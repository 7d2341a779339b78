"""The clips that a report carries inside itself, so that they play wherever it is sent."""

from collections.abc import Collection, Iterator
from itertools import zip_longest

import polars as pl

from tts_datacheck.core.columns import own_sound
from tts_datacheck.core.results import Scan
from tts_datacheck.measure.probes import Probe, each_row
from tts_datacheck.measure.runner import Prober
from tts_datacheck.report.table import EXAMPLES

# At about 8 kB a second in the page, this is the report's budget of 2 MB for audio.
_BUDGET_SECONDS = 240
_MOST_CHANGED = 20  # of those that were set aside, and of those that were cleaned


_MP3 = Probe(
    name="mp3",
    version=5,
    label="Packing clips",
    cost="decode",
    fills={"mp3": pl.String},
    run=each_row("report.playback:probe_mp3"),
)


def embed_clips(scan: Scan, prober: Prober) -> dict[int, str]:
    """By row, each whole: the worst of each finding, in turns so that every finding gets one. A small set is all in."""
    rows = scan.rows.select("row", "seconds", "stamp", own_sound(scan.rows)).filter(scan.rows["samples"] > 0)
    if rows["seconds"].sum() > _BUDGET_SECONDS:
        rows = rows.filter(pl.col("row").is_in(list(_within_budget(scan, rows))))
    return dict(rows.with_columns(prober.measure(_MP3, rows)).select("row", "mp3").drop_nulls().sort("row").rows())


def embed_uncleaned(scan: Scan, prober: Prober, embedded: Collection[int]) -> dict[int, str]:
    """The originals of those rows' cleaned clips, to compare them with."""
    if "uncleaned" not in scan.rows:
        return {}
    rows = scan.rows.filter(pl.col("row").is_in(list(embedded))).select("row", "stamp", audio="uncleaned")
    return dict(rows.with_columns(prober.measure(_MP3, rows)).select("row", "mp3").drop_nulls().rows())


def _within_budget(scan: Scan, rows: pl.DataFrame) -> Iterator[int]:
    """A clip that does not fit plays from disk, and leaves its place to shorter ones."""
    worst = [item.hits["row"].head(EXAMPLES).to_list() for item in scan.findings if item.hits.height]
    for name in (name for name in ("aside", "uncleaned") if name in scan.rows):
        worst.append(scan.rows.drop_nulls(name)["row"].head(_MOST_CHANGED).to_list())
    order = dict.fromkeys(row for turn in zip_longest(*worst) for row in turn if row is not None)
    lengths = dict(rows.filter(pl.col("row").is_in(list(order))).select("row", "seconds").rows())
    left = _BUDGET_SECONDS
    for row in order:
        if 0 < (seconds := lengths.get(row) or 0) <= left:
            left -= seconds
            yield row
