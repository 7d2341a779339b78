"""Clips that train, but hurt the voice.

Why the thresholds are what they are:
- clipped_share counts flat tops of three samples or more. Speech driven 3.5 dB too hot has about twice the default, and
  one overloaded plosive has less.
- dc_offset: sound recordings have under 0.001.
- Silence is 40 dB under the loudest 20 ms, as a softly sung note can be 35 dB under it. A natural lead-in is under half
  a second, and a pause within a read sentence under one.
- loudness_lu: one session's clips lie within about 4 LU. speech_rate_ratio: read speech stays within about 1.3. Both
  also ask for 4 robust standard deviations.
- snr_db: the estimate reads about 2 dB low, so noise 15 dB under the voice is flagged, and 20 dB is not. Without a
  pause, consonants pass for noise, so it is 3 dB lower under 1.5 s.
- bandwidth_share catches 16 kHz sound in training at 22.05 kHz.
"""

import polars as pl

from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.limits import SHORTEST_TO_JUDGE
from tts_datacheck.core.results import TRAIN, Check
from tts_datacheck.rules.audio import SILENT
from tts_datacheck.rules.registry import AnyRule, Thresholds, rule
from tts_datacheck.rules.wording import round_off

_AUDIBLE = ~SILENT
_OFFSET = pl.col("dc").cast(pl.Float64).abs() / pl.max_horizontal("peak", 1)  # floats may go past full scale
# Pauses count half.
_SPOKEN = (
    pl.col("active_seconds") + pl.col("seconds") - pl.col("leading_silence") - pl.col("trailing_silence")
) / 2 + 0.6
_ROBUST_SIGMAS = 4
_MAD_TO_SIGMA = 1.4826
_FEWEST_FOR_LOUDNESS, _FEWEST_FOR_RATE = 5, 8
# Little of a voice lies above this, and lossy codecs cut there without harm.
_AUDIBLE_BAND = 15_000
_SAMENESS = pl.col("^(identity|recording)$")  # the second is only there after --listen
TOO_SHORT_TO_JUDGE = pl.col("seconds") < SHORTEST_TO_JUDGE
HAS_COPY = pl.any_horizontal(_SAMENESS.is_not_null() & _SAMENESS.is_duplicated())


def with_identity(rows: pl.DataFrame) -> pl.DataFrame:
    """Add a number that is equal for equal sound, or for equal paths where the sound is unknown or silent."""
    identity = pl.when(ON_DISK).then(pl.coalesce(pl.when(_AUDIBLE).then("digest"), "audio").hash())
    rows = rows.with_columns(identity=identity)
    trained = rows.select(_SAMENESS).filter(rows["split"] == TRAIN)
    return rows.with_columns(in_training=pl.any_horizontal(pl.col(ids.name).is_in(ids.implode()) for ids in trained))


def with_statistics(rows: pl.DataFrame) -> pl.DataFrame:
    """Add what compares a row with the others, across all lists."""
    rows = with_identity(rows).with_columns(pace=pl.lit(None, pl.Float64))
    if rows["active_seconds"].null_count() < rows.height:
        rows = rows.with_columns(pace=_pace())
    rows = _with_deviation(rows, "loudness", ["speaker"], _FEWEST_FOR_LOUDNESS)
    return _with_deviation(rows, "pace", ["speaker", "language"], _FEWEST_FOR_RATE)


def _pace() -> pl.Expr:
    """The logarithm of letters a second. The constants calm very short clips, whose pace means little."""
    text = pl.col("text")
    # A digit or a syllabic character takes about as long to say as three letters.
    letters = text.str.count_matches(r"[\p{L}\p{N}]") + 2 * text.str.count_matches(
        r"[\p{N}\p{Han}\p{Hiragana}\p{Katakana}가-힣]"
    )
    return pl.when(_AUDIBLE & (letters > 0)).then(((letters + 6) / _SPOKEN).log())


def _with_deviation(rows: pl.DataFrame, name: str, group: list[str], fewest: int) -> pl.DataFrame:
    """How far a value is from its group's median, and the group's robust spread."""
    value = pl.col(name)
    if rows[name].null_count() == rows.height:
        return rows.with_columns(value.alias(f"{name}_off"), value.alias(f"{name}_spread"))
    off = pl.when(value.count().over(group) >= fewest).then(value - value.median().over(group))
    rows = rows.with_columns(off.alias(f"{name}_off"))
    return rows.with_columns((pl.col(f"{name}_off").abs().median().over(group) * _MAD_TO_SIGMA).alias(f"{name}_spread"))


def _stands_out(name: str, least: float | pl.Expr) -> pl.Expr:
    off = pl.col(f"{name}_off").abs()
    return _AUDIBLE & (off > least) & (off > _ROBUST_SIGMAS * pl.col(f"{name}_spread"))


@rule(thresholds={"clipped_share": 0.0005, "light_clipping_share": 0.02})
def clipping(limits: Thresholds) -> Check:
    """The waveform has flat tops: it was recorded or amplified too loud, even if it was turned down afterwards."""
    share = pl.col("clipped")
    detail = pl.format("{}% of the samples", (share.cast(pl.Float64) * 100).round(2))
    advice = (
        "`datacheck fix --clean` restores those that are lightly clipped. Record the others again, or use"
        " `datacheck fix --drop clipping`."
    )
    return Check(
        "Clips are distorted by clipping", advice, share > limits["clipped_share"], detail=detail, badness=share
    )


def is_lightly_clipped(limits: Thresholds) -> pl.Expr:
    """So that most of what was lost can be drawn in again."""
    return pl.col("clipped") <= limits["light_clipping_share"]


@rule(title="DC offset", thresholds={"dc_offset": 0.01})
def dc_offset(limits: Thresholds) -> Check:
    """The waveform is not centred on zero, through a fault of the microphone or sound card."""
    offset = pl.col("dc").cast(pl.Float64)
    detail = pl.format("offset {}", offset.round(3))
    advice = "`datacheck fix --clean` centres them."
    where = limits["dc_offset"] < _OFFSET
    return Check("Clips are not centred on zero", advice, where, detail=detail, badness=offset.abs())


@rule(thresholds={"edge_silence_seconds": 1.0, "pause_seconds": 1.5})
def long_silence(limits: Thresholds) -> Check:
    """The clip has a long silence at its start, at its end or in its middle."""
    lead, trail, pause = (
        pl.col(name).cast(pl.Float64) for name in ("leading_silence", "trailing_silence", "longest_pause")
    )
    places = [
        pl.when(length > most).then(pl.format(place, length.round(1)))
        for length, most, place in (
            (lead, limits["edge_silence_seconds"], "{} s at the start"),
            (pause, limits["pause_seconds"], "{} s in the middle"),
            (trail, limits["edge_silence_seconds"], "{} s at the end"),
        )
    ]
    where = _AUDIBLE & (
        (pl.max_horizontal(lead, trail) > limits["edge_silence_seconds"]) | (pause > limits["pause_seconds"])
    )
    advice = "`datacheck fix --trim-silence` trims the ends. Cut a clip in two at a pause in its middle."
    detail = pl.concat_str(places, separator=", ", ignore_nulls=True)
    return Check(
        "Clips have long silences", advice, where, detail=detail, badness=pl.max_horizontal(lead, trail, pause)
    )


@rule(thresholds={"loudness_lu": 6.0})
def loudness_outlier(limits: Thresholds) -> Check:
    """The clip is far louder or quieter than the same speaker's others."""
    off = pl.col("loudness_off")
    units = off.abs().round(1)
    detail = pl.when(off > 0).then(pl.format("{} LU louder", units)).otherwise(pl.format("{} LU quieter", units))
    summary = "Clips are far louder or quieter than the speaker's others"
    advice = "`datacheck fix --normalize-loudness -23` evens them out."
    return Check(summary, advice, _stands_out("loudness", limits["loudness_lu"]), detail=detail, badness=off.abs())


@rule(title="noise", thresholds={"snr_db": 17.0})
def noisy(limits: Thresholds) -> Check:
    """Steady noise is loud against the voice. It is estimated from pauses and from the gaps between harmonics."""
    snr = pl.col("snr").cast(pl.Float64)
    detail = pl.format("voice {} dB over the noise", round_off(snr))
    advice = "Take the noise out with DeepFilterNet, and scan again to compare. Or use `datacheck fix --drop noisy`."
    where = _AUDIBLE & (snr < _least_snr(limits))
    return Check("Clips are noisy", advice, where, detail=detail, badness=-snr)


def _least_snr(limits: Thresholds) -> pl.Expr:
    """A short clip may have no pause, and then its consonants pass for noise."""
    seconds = pl.col("seconds")
    return pl.when(seconds >= 1.5).then(limits["snr_db"]).when(seconds >= SHORTEST_TO_JUDGE).then(limits["snr_db"] - 3)


@rule(thresholds={"hum_db": 23.0})
def hum(limits: Thresholds) -> Check:
    """The mains hums behind the voice, at multiples of 50 or 60 Hz. It comes from a cable, a lamp or a power supply,
    so it is usually in every clip of a sitting."""
    level = pl.col("hum_level").cast(pl.Float64)
    detail = pl.format("{} Hz, {} dB under the voice", "mains_hertz", round_off(-level))
    advice = "`datacheck fix --clean` takes it out."
    return Check("Clips have mains hum", advice, _AUDIBLE & (level > -limits["hum_db"]), detail=detail, badness=level)


@rule(thresholds={"rumble_db": 13.0})
def rumble(limits: Thresholds) -> Check:
    """A steady sound under 40 Hz, from traffic, a fan or a desk. Few loudspeakers play it."""
    level = pl.col("rumble_level").cast(pl.Float64)
    detail = pl.format("{} dB under the voice", round_off(-level))
    where = _AUDIBLE & (level > -limits["rumble_db"])
    return Check("Clips have rumble", "`datacheck fix --clean` takes it out.", where, detail=detail, badness=level)


def margins(limits: Thresholds) -> dict[AnyRule, pl.Expr]:
    """By how many dB a clip stays clear of each rule. Null where it has no trace of the fault."""
    return {
        noisy: pl.col("snr") - _least_snr(limits),
        hum: -limits["hum_db"] - pl.col("hum_level"),
        rumble: -limits["rumble_db"] - pl.col("rumble_level"),
        clipping: pl.when(pl.col("clipped") > 0).then(10 * (limits["clipped_share"] / pl.col("clipped")).log10()),
        dc_offset: pl.when(pl.col("dc") != 0).then(20 * (limits["dc_offset"] / _OFFSET).log10()),
    }


@rule(title="cut-off sound", thresholds={"cut_off_db": 13.0})
def cut_off(limits: Thresholds) -> Check:
    """The clip starts or ends in the middle of a sound, so a word or a note is probably cut. Clips without
    transcripts are not judged if many have one length, as trainers slice them so themselves."""
    start, end = pl.col("start_level") > -limits["cut_off_db"], pl.col("end_level") > -limits["cut_off_db"]
    places = [pl.when(start).then(pl.lit("at the start")), pl.when(end).then(pl.lit("at the end"))]
    most_alike = pl.col("samples").unique_counts().max()
    sliced = (pl.col("text").count() == 0) & (most_alike > 2) & (most_alike > pl.len() / 4)
    return Check(
        "Clips start or end in the middle of a sound",
        "Listen in the report. Cut them again from the recording, at a pause, or use `datacheck fix --drop cut-off`.",
        _AUDIBLE & (start | end) & ~sliced,
        detail=pl.concat_str(places, separator=" and ", ignore_nulls=True),
        badness=pl.max_horizontal("start_level", "end_level"),
    )


@rule(title="upsampled audio", thresholds={"bandwidth_share": 0.75})
def upsampled(limits: Thresholds, rate: int | None) -> Check:
    """The sound stops far under what the rate of training can hold: it is or was at a lower rate, or came over a
    phone."""
    cutoff = pl.coalesce(pl.col("cutoff").cast(pl.Float64), pl.col("rate") / 2)
    half_rate = (pl.lit(rate) if rate else pl.col("rate")) / 2
    where = _AUDIBLE & (cutoff < limits["bandwidth_share"] * half_rate) & (cutoff < _AUDIBLE_BAND)
    detail = pl.format("nothing above {} of {} kHz", (cutoff / 1000).round(1), (half_rate / 1000).round(1))
    advice = "Use the original recordings if they have a higher rate, or train at a lower one."
    return Check("Clips lack the upper part of their bandwidth", advice, where, detail=detail, badness=-cutoff)


@rule(name="duplicate-audio")
def repeated_audio() -> Check:
    """Rows hold the same sound, by path or by content."""
    advice = "`datacheck fix --dedupe` keeps the first of each."
    return Check("Rows hold the same audio", advice, _REPEATED & ~HAS_RIVAL_TEXT, detail=_TWINS)


@rule(name="duplicate-audio")
def conflicting_transcripts() -> Check:
    """If their transcripts differ, at least one is wrong."""
    advice = "Listen in the report, and drop the rows that are wrong."
    return Check(
        "Rows hold the same audio with different transcripts", advice, _REPEATED & HAS_RIVAL_TEXT, detail=_TWINS
    )


@rule(title="text that misfits its clip's length", thresholds={"speech_rate_ratio": 1.6})
def speech_rate_outlier(limits: Thresholds) -> Check:
    """The transcript is far too long or too short for its clip, by the pace of its speaker in its language."""
    off = pl.col("pace_off")
    times = off.abs().exp().round(1)
    long, short = pl.format("text {} times too long", times), pl.format("text {} times too short", times)
    detail = pl.when(off > 0).then(long).otherwise(short)
    # A single word can be drawn out to twice its length, but not by a whole second.
    where = _stands_out("pace", pl.lit(limits["speech_rate_ratio"]).log()) & (_SPOKEN * (off.exp() - 1).abs() > 1)
    advice = "Listen in the report, and correct the transcripts there."
    return Check("Transcripts do not fit the length of their clips", advice, where, detail=detail, badness=off.abs())


_REPEATED = pl.col("identity").is_not_null() & pl.col("identity").is_duplicated()
HAS_RIVAL_TEXT = pl.col("text").hash().min().over("identity") != pl.col("text").hash().max().over("identity")
_FIRST, _LAST = pl.col("line").min().over("identity"), pl.col("line").max().over("identity")
_TWINS = pl.format("same as line {}", pl.when(pl.col("line") == _FIRST).then(_LAST).otherwise(_FIRST))
