"""Changes to the sound that a user can ask for, and the ways to split a clip."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tts_datacheck.audio import cures
from tts_datacheck.audio.track import Track, UnusableError
from tts_datacheck.core.messages import Message

# Both run on the workers, so each is a module's function, or a `partial` of one.
Transform = Callable[[Track], Track]  # says what it did, if anything, by `Track.with_change`
Splitter = Callable[[Track], list[Track]]

# A decoder's reconstruction overshoots the samples a little, so normalising stops at -1 dB.
_LOUDEST_PEAK = 10 ** (-1 / 20)
_LARGEST_OFFSET = 0.005  # that turning a clip up may leave. Twice that is a fault


def normalize(track: Track, lufs: float) -> Track:
    """As near to the loudness as the peak allows."""
    loudness = _measure_loudness(track) if track.length >= 0.4 * track.rate else None
    if loudness is None or not math.isfinite(loudness):
        return track
    wanted, offset = 10 ** ((lufs - loudness) / 20), cures.measure_offset(track)
    if (gain := _within_peak(wanted, track, offset)) > 1 and abs(offset) * gain > _LARGEST_OFFSET:
        return normalize(cures.remove_offset(track).with_change(Message("offset taken out")), lufs)
    gain = _within_peak(wanted, track, 0)
    decibels = 20 * math.log10(gain)
    if abs(decibels) <= 0.1:
        return track
    change = Message("level changed by {decibels:+.1f} dB", decibels=decibels)
    return replace(track, gain=track.gain * gain).with_change(change)


def _within_peak(gain: float, track: Track, centre: float) -> float:
    peak = max(float(np.abs(block - centre).max()) for block in track.blocks())
    return min(gain, _LOUDEST_PEAK / peak) if peak else gain


def _measure_loudness(track: Track) -> float | None:
    """pyloudnorm needs the whole signal at once, so a long recording gets the scan's meter, which agrees with it."""
    if track.length <= Track.BLOCK:
        import pyloudnorm

        return float(pyloudnorm.Meter(track.rate).integrated_loudness(track.read(0, track.length).astype(np.float64)))
    from tts_datacheck.audio.loudness import LoudnessMeter

    meter = LoudnessMeter(track.rate, 1)
    for block in track.blocks():
        meter.add(block[:, None])
    return meter.loudness()


def split_at(track: Track, cuts: Iterable[float]) -> list[Track]:
    """At these seconds of the audio as it was before any trimming."""
    edges = [0, *(round(cut * track.rate) - track.start for cut in cuts), track.length]
    if any(start >= end for start, end in pairwise(edges)):
        raise UnusableError("trimming would leave nothing of one of its parts")
    return [track.cut(start, end) for start, end in pairwise(edges)]


def split_where_quiet(track: Track, longest_seconds: float) -> list[Track]:
    """Every sample ends up in one piece. Each cut is at the quietest fifth of a second that keeps both sides long."""
    hop = track.rate // 100
    longest, cuts = int(longest_seconds * track.rate) // hop - 1, [0]
    if track.length // hop <= longest:
        return [track]
    blocks = track.cut(0, track.length // hop * hop).blocks(hop)
    power = np.concatenate([np.square(block).reshape(-1, hop).mean(axis=1, dtype=np.float64) for block in blocks])
    quiet = np.convolve(power, np.hanning(21), "same")
    while len(power) - cuts[-1] > longest:
        low, high = cuts[-1] + longest // 4, min(cuts[-1] + longest, len(power) - longest // 4)
        cuts.append(high - 1 - int(quiet[low:high][::-1].argmin()))
    return [track.cut(start, end) for start, end in pairwise([*(cut * hop for cut in cuts), track.length])]
