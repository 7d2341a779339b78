"""Rumble, and mains hum: lines at multiples of 50 or 60 Hz that stay through the clip."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.decode import Samples
from tts_datacheck.core import limits
from tts_datacheck.measure.audio.frames import Spectra, percentile

_MAINS_HERTZ = (50, 60)
_HARMONICS = 7
_LOW_RATE, _FRAME, _FRAME_STEP = 1400, 1024, 32
_MOST_SECONDS = 12
_FAINTEST, _LOUDEST = 10 ** (-35 / 10), 0.4  # of the clip's power. A louder line is the clip's own sound
_LEAST_SWAY = 10 ** (-20 / 10)
_OVER_FLOOR, _PAUSE = 4, 10 ** (-15 / 10)
_RUMBLE_HERTZ = (3, 40)  # under the mains and any voice, and over what an offset leaks
_STANDS_OUT, _SHOWS = 10 ** (12 / 10), 10 ** (6 / 10)
_LINE = np.array([-1, 0, 1])
_BESIDE = np.array([[-6, -5, -4, -3], [3, 4, 5, 6]])
_HANN_TO_POWER = 4 / 3  # of a bin, times the square of the number of bins


@lru_cache(maxsize=64)
def _lines(hertz_per_bin: float) -> NDArray[np.intp]:
    return np.rint(np.outer(_MAINS_HERTZ, np.arange(1, _HARMONICS + 1)) / hertz_per_bin).astype(np.intp)


def hum_and_rumble(mono: Samples, rate: int, floor: float, mean: float, sway: float) -> dict[str, float]:
    """In dB against the clip's `mean` power. A low `floor` and little `sway` leave room for neither."""
    factor = rate // _LOW_RATE
    count = min(len(mono), _MOST_SECONDS * rate) // max(factor, 1)
    if (
        not factor
        or len(mono) < limits.SHORTEST_TO_JUDGE * rate
        or (floor < _FAINTEST * mean and sway < _LEAST_SWAY * mean)
    ):
        return {}
    low = mono[: count * factor].reshape(count, factor) @ np.full(factor, 1 / factor, np.float32)
    length = min(count * 2 // 3 // _FRAME_STEP * _FRAME_STEP, _FRAME)  # two frames at least
    spectra = Spectra.of(low - low.mean(), rate / factor, length=length, hop=length // 2)
    rumble = _as_power(percentile(spectra.bands(_RUMBLE_HERTZ), 50)[0], spectra)  # a plosive's thump is none
    may_be_one_note = length < _FRAME and floor > _PAUSE * mean
    hum = _mains_hum(spectra, floor, mean, may_be_one_note) if floor >= _FAINTEST * mean else {}
    return hum | ({"rumble_level": 10 * math.log10(rumble / mean)} if rumble > _FAINTEST * mean else {})


def _mains_hum(spectra: Spectra, floor: float, mean: float, may_be_one_note: bool) -> dict[str, float]:
    """It cannot be far over the `floor`, as a held note can."""
    steady, lines = percentile(spectra.power, 25), _lines(spectra.hertz_per_bin)
    around = steady[lines[..., None] + _LINE]
    beside = steady[lines[..., None, None] + _BESIDE].mean(axis=-1).max(axis=-1)
    height = around.max(axis=-1) / (beside + 1e-20)
    # One line must be plain. The voice may half hide the others.
    counted = (height > _SHOWS) & (height.max(axis=1, keepdims=True) > _STANDS_OUT)
    if may_be_one_note:  # no voice is as low as the mains' own frequency
        counted &= height[:, :1] > _STANDS_OUT
    powers = (around.sum(axis=-1) * counted).sum(axis=1)
    if not 0 < (power := _as_power(powers.max(), spectra)) < min(_OVER_FLOOR * floor, _LOUDEST * mean):
        return {}
    return {"hum_level": 10 * math.log10(power / mean), "mains_hertz": _MAINS_HERTZ[powers.argmax()]}


def _as_power(in_bins: float, spectra: Spectra) -> float:
    return float(in_bins * _HANN_TO_POWER / (spectra.power.shape[1] - 1) ** 2)
