"""Compares clips with each other: whose voice is unlike the speaker's, and which share a recording."""

import polars as pl

from tts_datacheck.core.columns import own_sound
from tts_datacheck.measure.probes import ACOUSTICS
from tts_datacheck.measure.runner import Prober

_MOST_ROUNDS = 4


def with_similarity(
    rows: pl.DataFrame, wanted: pl.Expr, is_clear: pl.Expr, farthest: float, prober: Prober
) -> pl.DataFrame:
    """Measure the `wanted` rows' acoustics, and put what they show in place of the bulky timbres and fingerprints.

    Timbres are compared only where the voice `is_clear`. Past the `farthest` distance it is another.
    """
    facts = ("row", "speaker", "stamp", "digest", "container", "seconds", "hum_level", "rumble_level")
    clips = prober.provide(rows.select(*facts, audio=pl.when(wanted).then(own_sound(rows))), ACOUSTICS.fills)
    clips = clips.with_columns(pl.when(is_clear).then("timbre"))
    found = clips.select(*ACOUSTICS.fills, ACOUSTICS.status).drop("timbre", "fingerprint")
    return rows.with_columns(*found, speaker_distance=_speaker_distance(clips, farthest), recording=_recordings(clips))


def _speaker_distance(clips: pl.DataFrame, farthest: float) -> pl.Series:
    # A clip that is listed many times would vouch for itself.
    distinct = clips.drop_nulls("timbre").unique(["speaker", "digest"], maintain_order=True)
    scored = [distinct.clear().with_columns(speaker_distance=pl.lit(None, pl.Float64))]
    for own in distinct.partition_by("speaker"):
        scored.append(_scored(own, farthest))
    key = ["speaker", "digest"]
    by_key = pl.concat(scored).select(*key, "speaker_distance")
    return clips.select(key).join(by_key, key, "left", nulls_equal=True, maintain_order="left")["speaker_distance"]


def _scored(clips: pl.DataFrame, farthest: float) -> pl.DataFrame:
    """Many clips of another voice vouch for each other, so some stand out only once the first are left out."""
    from tts_datacheck.measure.audio.timbre import speaker_distance

    clips, others = clips.with_columns(speaker_distance=pl.lit(None, pl.Float64)), []
    for _ in range(_MOST_ROUNDS):
        if (scores := speaker_distance(clips["timbre"].to_list())) is None:
            break
        clips, is_other = clips.with_columns(speaker_distance=scores), pl.Series(scores > farthest)
        others.append(clips.filter(is_other))
        clips = clips.filter(~is_other)
        if others[-1].is_empty():
            break
    return pl.concat([clips, *others])


def _recordings(clips: pl.DataFrame) -> pl.Series:
    from tts_datacheck.measure.audio.fingerprint import sources

    known = clips.select("row", "fingerprint").drop_nulls()
    fullest = known["row"].gather(sources(known["fingerprint"].to_list())) if known.height else known["row"]
    return clips["row"].replace_strict(known["row"], fullest, default=None, return_dtype=pl.Int32)
