"""--clean for one clip: each fault is measured, cured, and measured again. This runs on the workers.

A cure that gains under 3 dB is dropped. A copy whose peaks were restored is turned down to fit them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tts_datacheck.audio import cures
from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.track import Track
from tts_datacheck.audio.transforms import Transform
from tts_datacheck.core import columns
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import AnyRule, quality
from tts_datacheck.rules.registry import Thresholds
from tts_datacheck.scanning.good_speech import cleanable

_LEAST_GAIN_DB = 3
# Shares of a clip's power. What is louder, and still unseen by the scan, is a held note.
_INAUDIBLE, _LOUDEST_MISSED = 1e-4, 0.05
_THE_SOUND_ITSELF = 0.9  # a subtraction that takes more would leave nothing to train on
_OVER_MEASURED = 8  # a subtraction that takes so much more than the scan heard has taken voice
_CURES: dict[str, tuple[Transform, str]] = {
    quality.clipping.name: (cures.restore_peaks, Message("peaks restored")),
    quality.dc_offset.name: (cures.remove_offset, Message("offset taken out")),
    quality.rumble.name: (cures.remove_rumble, Message("rumble taken out")),
}


def clean(track: Track, limits: Thresholds, rules: Sequence[str], mains: int | None) -> Track:
    """Of the faults of these `rules`. `mains` is the frequency of the hum that the set has."""
    facts, limits = _measure(track), _for_a_mix(limits, track.channels)
    for rule, is_curable in cleanable(limits).items():
        if rule.name not in rules:
            continue
        if rule is quality.hum:
            cured = _without_hum(track, facts, mains, limits)
        else:
            has_fault = facts.select(rule(limits).where & is_curable).item()
            cured = _CURES[rule.name][0](track).with_change(_CURES[rule.name][1]) if has_fault else None
        if cured and _margin(rule, after := _measure(cured), limits) >= _margin(rule, facts, limits) + _LEAST_GAIN_DB:
            track, facts = replace(cured, cured=(*track.cured, rule.name)), after
    return track


def _for_a_mix(limits: Thresholds, channels: int) -> Thresholds:
    """A scan judges the loudest channel, whose hum may be weaker by so much once they are mixed."""
    weaker = 20 * math.log10(channels)
    return {**limits, "hum_db": limits["hum_db"] + weaker, "rumble_db": limits["rumble_db"] + weaker}


def _without_hum(track: Track, facts: pl.DataFrame, mains: int | None, limits: Thresholds) -> Track | None:
    """A loud hum can hide another, which shows once it has gone."""
    if (cured := _subtract_hum(track, facts, mains, limits)) is track:
        return None
    if (rest := _measure(cured)).select(quality.hum(limits).where).item():
        cured = _subtract_hum(cured, rest, None, limits)
    return cured.with_change(Message("hum taken out"))


def _subtract_hum(track: Track, facts: pl.DataFrame, mains: int | None, limits: Thresholds) -> Track:
    """The scan misses some hum, as in a very short clip. Then what a subtraction takes out is its measure."""
    level, own = facts.select("hum_level", "mains_hertz").row(0)
    cured, loud, share = track, 10 ** (-limits["hum_db"] / 10), 0 if level is None else 10 ** (level / 10)
    for hertz in filter(None, dict.fromkeys((own, mains))):
        attempt = cures.subtract_hum(cured, hertz)
        taken = _power_taken(cured, attempt)
        if share > loud:
            is_hum = _INAUDIBLE < taken < min(max(_LOUDEST_MISSED, _OVER_MEASURED * share), _THE_SOUND_ITSELF)
        else:
            is_hum = loud < taken < _LOUDEST_MISSED and _power_taken(attempt, cures.subtract_hum(attempt, hertz)) < loud
        cured = attempt if is_hum else cured
    return cured


def _power(blocks: Iterable[Samples]) -> float:
    energy, length = np.sum([(block.var() * len(block), len(block)) for block in blocks], axis=0)
    return float(energy / length)


def _power_taken(before: Track, after: Track) -> float:
    """As a share."""
    taken = _power(old - new * after.headroom for old, new in zip(before.blocks(), after.blocks(), strict=True))
    return taken / whole if (whole := _power(before.blocks())) else 0


def _measure(track: Track) -> pl.DataFrame:
    """As a row, so that the rules judge it as they do in a scan."""
    from tts_datacheck.measure.audio.signal import measure_track

    return pl.DataFrame([measure_track(track)], dict(columns.SIGNAL)).with_columns(seconds=track.seconds)


def _margin(rule: AnyRule, facts: pl.DataFrame, limits: Thresholds) -> float:
    return float(facts.select(quality.margins(limits)[rule].fill_null(math.inf)).item())
