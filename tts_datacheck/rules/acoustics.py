"""The voice, the room and the recording. These are too slow for a scan without --listen.

`other_voice` measures a clip's mean mel cepstrum in units of how its speaker varies. Even faint music, or hum or rumble
that the other clips lack, keeps a clip from being judged. A lone second voice has to be heard twice: without that, 3 of
222 clean clips were named. tests/benchmarks/README.md has the data behind the thresholds.
"""

import polars as pl

from tts_datacheck.core.results import Check
from tts_datacheck.rules import quality
from tts_datacheck.rules.registry import AnyRule, Thresholds, rule
from tts_datacheck.rules.wording import round_off

# A shorter clip may hold no pause and no stop, in which a room or a background would show.
_LONG_ENOUGH = pl.col("seconds") >= 2
_FALL = pl.col("steepest_fall").cast(pl.Float64)
# Measured rooms stay under 6. Far above that nothing fades at all, as in a sung phrase that is cut on a note.
_RISE_OVER_FALL = (1.5, 10)
_CLEAR_DB = 6
_MAY_ECHO = _LONG_ENOUGH & (pl.col("steepest_rise") / _FALL).is_between(*_RISE_OVER_FALL)
# What is nearly as loud as the whole clip is the voice itself, on a long note.
_NOTES = pl.when(pl.col("notes_level") <= -7).then("notes_level")
_IS_HUM = (pl.col("hum_level") > pl.col("floor_level") - 4).fill_null(False)
_FLOOR = pl.when(pl.col("floor_level") <= -4, ~_IS_HUM).then("floor_level")


def margins(limits: Thresholds) -> dict[AnyRule, pl.Expr]:
    """By how many dB a clip stays clear of each rule. Null where it has no trace of the fault."""
    background = pl.min_horizontal(-limits["background_notes_db"] - _NOTES, -limits["background_floor_db"] - _FLOOR)
    return {
        background_sound: pl.when(_LONG_ENOUGH, ~_echoes(limits)).then(background),
        reverb: pl.when(_MAY_ECHO).then(_FALL - limits["reverb_fall_db"]),
    }


def _echoes(limits: Thresholds) -> pl.Expr:
    return _MAY_ECHO & (limits["reverb_fall_db"] > _FALL)


@rule(thresholds={"voice_distance": 3.3}, needs_listen=True)
def other_voice(limits: Thresholds) -> Check:
    """The timbre is unlike that of the speaker's other clips: another person, or another room or microphone. It
    takes five clips of the speaker with nothing behind the voice, most of them right."""
    distance = pl.col("speaker_distance")
    return Check(
        "Clips sound like another voice, room or microphone than the speaker's others",
        "Listen in the report. Give them their own speaker, or use `datacheck fix --listen --drop other-voice`.",
        distance > limits["voice_distance"],
        detail=pl.format("distance {}, where about 1 is usual", distance.round(1)),
        badness=distance,
    )


@rule(thresholds={"overlap_seconds": 0.25, "second_voice_seconds": 0.5}, needs_listen=True)
def two_voices(limits: Thresholds) -> Check:
    """A second person speaks in the clip: at the same time as the first, or before or after."""
    together, alone = (pl.col(name).cast(pl.Float64) for name in ("overlap_seconds", "second_voice_seconds"))
    overlaps = together >= limits["overlap_seconds"]
    return Check(
        "Clips have a second voice",
        "Listen in the report, and trim them there. Or use `datacheck fix --listen --drop two-voices`.",
        overlaps | (alone >= limits["second_voice_seconds"]),
        detail=pl.when(overlaps)
        .then(pl.format("both at once for {} s", together.round(1)))
        .otherwise(pl.format("the other for {} s", alone.round(1))),
        badness=together + alone,
    )


def is_voice_clear(limits: Thresholds) -> pl.Expr:
    """Even faint music behind a voice changes its timbre, so such a clip is neither blamed nor compared with. So do
    hum and rumble, unless most of the speaker's clips have them."""
    low = quality.margins(limits)
    has_low_noise = (pl.min_horizontal(low[quality.hum], low[quality.rumble]) < 0).fill_null(False)
    is_odd = has_low_noise & (has_low_noise.mean().over("speaker") < 0.5)
    return (margins(limits)[background_sound] > _CLEAR_DB).fill_null(True) & ~is_odd


@rule(thresholds={"background_notes_db": 32.0, "background_floor_db": 20.0}, needs_listen=True)
def background_sound(limits: Thresholds) -> Check:
    """Music or another sound goes on behind the voice. It shows in the pauses, so a voice that never pauses can hide
    it."""
    heard = (margins(limits)[background_sound] <= 0).fill_null(False)
    level = pl.max_horizontal("notes_level", "floor_level")
    return Check(
        "Clips have music or other sound behind the voice",
        "Take the voice out with Ultimate Vocal Remover, and scan again to compare. Or use"
        " `datacheck fix --listen --drop background-sound`.",
        heard,
        detail=pl.format("about {} dB under the voice", round_off(-level)),
        badness=level,
    )


@rule(thresholds={"reverb_fall_db": 15.5}, needs_listen=True)
def reverb(limits: Thresholds) -> Check:
    """Sounds start sharply but die away slowly: the room echoes, or reverb was added."""
    return Check(
        "Clips have the echo of a room",
        "Listen in the report. Record them again nearer the microphone, remove the reverb, or use"
        " `datacheck fix --listen --drop reverb`.",
        _echoes(limits),
        detail=pl.format("sound fades by {} dB in 80 ms, and by 25 or more in a dry room", round_off(_FALL)),
        badness=-_FALL,
    )


@rule(needs_listen=True)
def near_duplicate() -> Check:
    """The clip is a copy of another in its list, but re-encoded, resampled, trimmed or at another level. Of each
    recording, the first clip that holds all of it counts as the original, and the others are named."""
    length = pl.col("active_seconds")
    is_whole = length >= 0.85 * length.max()

    def of_original(name: str) -> pl.Expr:
        return pl.col(name).filter(is_whole).first().over("recording")

    return Check(
        "Clips are copies of another clip's recording",
        "`datacheck fix --listen --drop near-duplicate` keeps only the originals.",
        (pl.col("recording") >= 0) & (pl.col("identity") != of_original("identity")),
        detail=pl.format("a copy of {}", of_original("path")),
    )
