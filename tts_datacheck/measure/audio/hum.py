"""Rumble, and mains hum: lines at multiples of 50 or 60 Hz that stay, through the clip or through a stretch of it."""

import math

import numpy as np

from tts_datacheck.audio.compiling import IN_ANY_ORDER, compiled
from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.passing_hum import LOUDEST, MAINS_HERTZ, ONE_STRETCH_IN, Hum, find_passing_hum
from tts_datacheck.core import limits
from tts_datacheck.measure.audio.frames import Spectra, percentile
from tts_datacheck.measure.audio.levels import LevelMeter

_HARMONICS = 7
_LOW_RATE, _FRAME, _FRAME_STEP = 1400, 1024, 32
_MOST_FRAMES = 400  # in a long recording they are spread out
_RUMBLE_FRAMES = 4  # a stretch of 1.8 s
_FAINTEST = 10 ** (-35 / 10)  # of the clip's power
_LEAST_SWAY = 10 ** (-20 / 10)
_OVER_FLOOR, _PAUSE = 4, 10 ** (-15 / 10)
_RUMBLE_HERTZ = (3, 40)  # under the mains and any voice, and over what an offset leaks
_STANDS_OUT, _SHOWS = 10 ** (12 / 10), 10 ** (6 / 10)
_HANN_TO_POWER = 4 / 3  # of a bin, times the square of the number of bins


@compiled("f8(f4[::1], f8, b1)", releases_gil=False)
def _add_up_lines(steady: Samples, bins_apart: float, may_be_a_note: bool) -> float:
    """The harmonics, if one stands out from the bins beside it.

    No voice is as low as the lowest. So where the others may be a held note's, none counts for more than that.
    """
    total, lowest, plain = 0.0, 0.0, False
    for harmonic in range(1, _HARMONICS + 1):
        near = steady[round(harmonic * bins_apart) - 6 :][:13]
        height = near[5:8].max() / (max(near[:4].mean(), near[9:].mean()) + 1e-20)
        power = near[5:8].sum() * (height > _SHOWS)  # the voice may half hide it
        lowest = power if harmonic == 1 and height > _STANDS_OUT else lowest
        total += min(power, lowest) if may_be_a_note else power
        plain |= height > _STANDS_OUT
    return total if plain else 0


@compiled("f4[::1](f4[::1], i8)", IN_ANY_ORDER, releases_gil=False)
def _at_low_rate(mono: Samples, factor: int) -> Samples:
    low = np.zeros(len(mono) // factor, np.float32)
    for at in range(len(low)):
        for step in range(factor):
            low[at] += mono[np.uint64(at * factor + step)]
    return low / np.float32(factor)


class HumMeter:
    def __init__(self, rate: int) -> None:
        self.rate, self.factor = rate, max(rate // _LOW_RATE, 1)
        self.pieces: list[Samples] = []  # at the low rate

    def add(self, mono: Samples) -> None:
        """Each piece but the last is a multiple of `factor` long."""
        self.pieces.append(_at_low_rate(mono, self.factor))

    def results(self, levels: LevelMeter, floor: float, mean: float) -> dict[str, float]:
        """In dB against the clip's `mean` power."""
        low, rate = np.concatenate(self.pieces), self.rate / self.factor
        if self.rate < _LOW_RATE or len(low) < int(limits.SHORTEST_TO_JUDGE * rate):
            return {}
        passing = find_passing_hum(low, rate, mean)
        if floor < _FAINTEST * mean and levels.sway < _LEAST_SWAY * mean:  # no room for a steady hum, or for rumble
            return _as_facts(passing, 0, mean)
        length = min(len(low) * 2 // 3 // _FRAME_STEP * _FRAME_STEP, _FRAME)  # two frames at least
        hop = max(length // 2, len(low) // _MOST_FRAMES)
        spectra = Spectra.of(low - low.sum() / len(low), rate, length=length, hop=hop)
        return _as_facts(max(passing, _hum_throughout(spectra, floor, mean)), _rumble(spectra), mean)


def _as_facts(hum: Hum, rumble: float, mean: float) -> dict[str, float]:
    facts = {"hum_level": 10 * math.log10(hum.power / mean), "mains_hertz": hum.hertz} if hum.power else {}
    return facts | ({"rumble_level": 10 * math.log10(rumble / mean)} if rumble > _FAINTEST * mean else {})


def _rumble(spectra: Spectra) -> float:
    """What lasts through half the clip, or through a stretch. A plosive's thump does neither."""
    powers = spectra.bands(_RUMBLE_HERTZ)[:, 0].tolist()
    stretches = sorted(map(min, zip(*(powers[at:] for at in range(_RUMBLE_FRAMES)), strict=False)), reverse=True) or [0]
    usual = sorted(powers)[round((len(powers) - 1) / 2)]
    return _as_power(max(usual, stretches[len(stretches) // ONE_STRETCH_IN]), spectra)


def _hum_throughout(spectra: Spectra, floor: float, mean: float) -> Hum:
    if floor < _FAINTEST * mean:
        return Hum()
    may_be_a_note = spectra.power.shape[1] <= _FRAME // 2 and floor > _PAUSE * mean  # short, and without a pause
    steady, apart = percentile(spectra.power, 25), spectra.hertz_per_bin
    in_bins, hertz = max((_add_up_lines(steady, hertz / apart, may_be_a_note), hertz) for hertz in MAINS_HERTZ)
    power = _as_power(in_bins, spectra)
    # It cannot be far over the floor, as a note can.
    return Hum(power, hertz) if 0 < power < min(_OVER_FLOOR * floor, LOUDEST * mean) else Hum()


def _as_power(in_bins: float, spectra: Spectra) -> float:
    return float(in_bins * _HANN_TO_POWER / (spectra.power.shape[1] - 1) ** 2)
