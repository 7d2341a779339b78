"""Operations on samples. Each takes and returns mono audio, where 1.0 is full scale."""

import math

import numpy as np
import soxr

from tts_datacheck.core import limits
from tts_datacheck.measure.audio.compiling import alone_at_first
from tts_datacheck.measure.audio.decode import Samples

_LONGEST_GAP_SECONDS = 0.005
_SILENCE_DB = 40
_MARGIN_SECONDS = 0.1
_FULL_SCALE = 32767 / 32768
# A decoder's reconstruction overshoots the samples a little, so normalising stops at -1 dB.
_LOUDEST_PEAK = 10 ** (-1 / 20)


class UnusableError(Exception):
    """The clip cannot be saved. The message says why."""


def bridged(channels: Samples, rate: int) -> Samples:
    """Draw a straight line over NaN and infinite samples, if no gap is long enough to hear."""
    bad = ~(np.abs(channels) < limits.LARGEST_SAMPLE)
    if not bad.any():
        return channels
    channels = channels.copy()
    for channel, holes in zip(channels.T, bad.T, strict=True):
        good = np.flatnonzero(~holes)
        gaps = np.diff(np.r_[-1, good, len(holes)]) - 1
        if not len(good) or gaps.max() > _LONGEST_GAP_SECONDS * rate or holes.mean() > 0.01:
            raise UnusableError("too much of it is NaN")
        channel[holes] = np.interp(np.flatnonzero(holes), good, channel[good])
    return channels


def mono(channels: Samples) -> tuple[Samples, bool]:
    """The mix, or the loudest channel where the mix would cancel or halve it. Says whether it is the mix."""
    mix: Samples = channels.mean(axis=1, dtype=np.float32)
    powers = np.square(channels, dtype=np.float64).sum(axis=0)
    if np.square(mix, dtype=np.float64).sum() >= 0.4 * powers.max():
        return mix, True
    return np.ascontiguousarray(channels[:, powers.argmax()]), False


def resampled(signal: Samples, rate: int, to: int) -> Samples:
    return signal if rate == to else soxr.resample(signal, rate, to, "VHQ")


def within_full_scale(signal: Samples) -> Samples:
    """Resampling can overshoot. Turning the clip down a little beats clipping it."""
    peak = max(float(signal.max(initial=0)) / _FULL_SCALE, -float(signal.min(initial=0)))
    return signal / np.float32(peak * 1.001) if peak > 1 else signal


def trimmed(signal: Samples, rate: int) -> Samples:
    with alone_at_first("trim"):
        from librosa.effects import trim

        _, (start, end) = trim(signal, top_db=_SILENCE_DB, frame_length=rate // 25, hop_length=rate // 100)
    margin = int(_MARGIN_SECONDS * rate)
    start, end = max(start - margin, 0), min(end + margin, len(signal))
    return signal[start:end] if len(signal) - (end - start) > margin else signal


def normalized(signal: Samples, rate: int, lufs: float) -> Samples:
    """As near to the loudness as the peak allows."""
    import pyloudnorm

    loudness = (
        pyloudnorm.Meter(rate).integrated_loudness(signal.astype(np.float64))
        if len(signal) >= 0.4 * rate
        else -math.inf
    )
    if not math.isfinite(loudness):
        return signal
    gain = min(10 ** ((lufs - loudness) / 20), _LOUDEST_PEAK / float(np.abs(signal).max()))
    return signal * np.float32(gain) if abs(20 * math.log10(gain)) > 0.1 else signal


def split_at_pauses(signal: Samples, rate: int, longest_seconds: float) -> list[Samples]:
    """Every sample ends up in one piece. Each cut is at the quietest fifth of a second that keeps both sides long."""
    hop = rate // 100
    power = np.square(signal[: len(signal) // hop * hop]).reshape(-1, hop).mean(axis=1, dtype=np.float64)
    quiet = np.convolve(power, np.hanning(21), "same")
    longest, cuts = int(longest_seconds * rate) // hop - 1, [0]
    while len(power) - cuts[-1] > longest:
        low, high = cuts[-1] + longest // 4, min(cuts[-1] + longest, len(power) - longest // 4)
        cuts.append(high - 1 - int(quiet[low:high][::-1].argmin()))
    return np.split(signal, [cut * hop for cut in cuts[1:]])
