"""The clips that a report carries inside itself, so that they play wherever it is sent."""

import base64
import io
from itertools import zip_longest
from typing import Any

import polars as pl

from tts_datacheck.core.results import Scan
from tts_datacheck.measure.probes import Probe, each_row
from tts_datacheck.measure.runner import Prober

_WORST_OF_EACH = 3
_LONGEST_SECONDS = 15
# At about 8 kB a second in the page, this is the report's budget of 2 MB for audio.
_BUDGET_SECONDS = 240
_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)


def probe_mp3(path: str) -> dict[str, Any] | None:
    import numpy as np
    import soundfile
    import soxr

    from tts_datacheck.measure.audio.decode import DECODE_ERRORS, open_audio

    buffer = io.BytesIO()
    try:
        with open_audio(path) as sound:
            rate = sound.rate
            signal = np.nan_to_num(sound.beginning(_LONGEST_SECONDS), posinf=0, neginf=0).mean(axis=1)
        playable = next((choice for choice in _MP3_RATES if choice >= rate), _MP3_RATES[-1])
        signal = signal / max(float(np.abs(signal).max()), 1.0)  # nobody should hear a level fault at its level
        signal = signal if playable == rate else soxr.resample(signal, rate, playable)
        soundfile.write(buffer, signal, playable, format="MP3", compression_level=0.5, bitrate_mode="VARIABLE")
    except OSError:
        return None
    except DECODE_ERRORS:
        return {}
    return {"mp3": base64.b64encode(buffer.getvalue()).decode()}


_MP3 = Probe(
    name="mp3",
    version=2,
    label="Packing clips",
    cost="decode",
    fills={"mp3": pl.String},
    run=each_row("report.clips:probe_mp3"),
)


def embedded_clips(scan: Scan, prober: Prober) -> dict[int, str]:
    """By row: the worst of each finding, in turns so that every finding gets one. A small set goes in whole."""
    worst = [item.hits["row"].head(_WORST_OF_EACH).to_list() for item in scan.findings if item.hits.height]
    order = [row for turn in zip_longest(*worst) for row in turn if row is not None]
    rows = scan.rows.select("row", "seconds", "stamp", "audio").filter(scan.rows["samples"] > 0)
    rows = rows.with_columns(pl.col("seconds").clip(upper_bound=_LONGEST_SECONDS))
    if rows["seconds"].sum() > _BUDGET_SECONDS:
        wanted = pl.Series("row", order, pl.Int32).unique(maintain_order=True).to_frame()
        rows = wanted.join(rows, on="row", maintain_order="left").filter(pl.col("seconds").cum_sum() <= _BUDGET_SECONDS)
    return dict(rows.with_columns(prober.measure(_MP3, rows)).select("row", "mp3").drop_nulls().sort("row").rows())
