"""Rumble, and mains hum: lines at multiples of 50 or 60 Hz that stay, through the clip or through a stretch of it."""

import math
from itertools import starmap
from typing import NamedTuple

import numpy as np

from tts_datacheck.audio.compiling import IN_ANY_ORDER, compiled
from tts_datacheck.audio.decode import Samples
from tts_datacheck.core import limits
from tts_datacheck.measure.audio.frames import Spectra, percentile
from tts_datacheck.measure.audio.levels import LevelMeter

_MAINS_HERTZ = (50, 60)
_HARMONICS = 7
_LOW_RATE, _FRAME, _FRAME_STEP = 1400, 1024, 32
_MOST_FRAMES = 400  # in a long recording they are spread out
_STRETCH = 3  # frames, which take 1.5 s
_ONE_STRETCH_IN = 20  # has to have the fault, so that a moment does not spoil an hour
_FAINTEST, _LOUDEST = 10 ** (-35 / 10), 0.4  # of the clip's power. A louder line is the clip's own sound
_FAINTEST_STRETCH = 10 ** (-27 / 10)
_LEAST_SWAY = 10 ** (-20 / 10)
_OVER_FLOOR, _PAUSE = 4, 10 ** (-15 / 10)
_RUMBLE_HERTZ = (3, 40)  # under the mains and any voice, and over what an offset leaks
_STANDS_OUT, _SHOWS = 10 ** (12 / 10), 10 ** (6 / 10)
_HANN_TO_POWER = 4 / 3  # of a bin, times the square of the number of bins


# What else the lines may be. The lowest is always the mains', as no voice is so low.
# Against music it takes two. Against a held note, none counts for more than the lowest.
_NOTHING_ELSE, _MUSIC, _A_HELD_NOTE = range(3)


class _Hum(NamedTuple):
    power: float = 0
    hertz: int = 0


@compiled("f4[::1](f4[::1], f8, f8, i8)", IN_ANY_ORDER, releases_gil=False)
def _find_floors(powers: Samples, step: float, span: float, count: int) -> Samples:
    """The least of the `powers` in each of `count` stretches."""
    floors = np.zeros(count, np.float32)
    for stretch in range(count):
        floors[stretch] = powers[math.ceil(stretch * step) : int(stretch * step + span)].min()
    return floors


@compiled("f8(f4[:, ::1], f8, i8)", releases_gil=False)
def _add_up_lines(frames: Samples, bins_apart: float, doubt: int) -> float:
    """What stays of the harmonics through the `frames`, if enough of them stand out from the bins beside them."""
    total, lowest, plain, steady = 0.0, 0.0, 0, np.empty(13, np.float32)
    for harmonic in range(1, _HARMONICS + 1):
        for at in range(len(steady)):
            steady[at] = frames[:, round(harmonic * bins_apart) - 6 + at].min()
        height = steady[5:8].max() / (max(steady[:4].mean(), steady[9:].mean()) + 1e-20)
        power = steady[5:8].sum() * (height > _SHOWS)  # the voice may half hide it
        lowest = power if harmonic == 1 and height > _STANDS_OUT else lowest
        total += min(power, lowest) if doubt == _A_HELD_NOTE else power
        plain += height > _STANDS_OUT
    return total if lowest or plain >= (2 if doubt == _MUSIC else 1) else 0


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
        self.earlier: list[Samples] = []  # at the low rate
        self.last: Samples = np.zeros(0, np.float32)  # most clips are one piece, which their levels alone clear

    def add(self, mono: Samples) -> None:
        """Each piece but the last is a multiple of `factor` long."""
        if len(self.last):
            self.earlier.append(_at_low_rate(self.last, self.factor))
        self.last = mono

    def results(self, levels: LevelMeter, floor: float, mean: float) -> dict[str, float]:
        """In dB against the clip's `mean` power. Low floors and little sway leave room for neither fault."""
        count = sum(map(len, self.earlier)) + len(self.last) // self.factor
        if self.rate < _LOW_RATE or count < int(limits.SHORTEST_TO_JUDGE * self.rate / self.factor):
            return {}
        length = min(count * 2 // 3 // _FRAME_STEP * _FRAME_STEP, _FRAME)  # two frames at least
        hop, scale = max(length // 2, count // _MOST_FRAMES), self.factor / levels.frame
        span, stretches = length + (_STRETCH - 1) * hop, max((count - length) // hop + 2 - _STRETCH, 0)
        floors = _find_floors(levels.power, hop * scale, span * scale, stretches).tolist()
        raised = {at: own for at, own in enumerate(floors) if own >= _FAINTEST_STRETCH * mean}
        rank = stretches // _ONE_STRETCH_IN
        if floor >= _FAINTEST * mean or levels.sway >= _LEAST_SWAY * mean:
            spectra = self._spectra(0, count, length, hop)
            hum = max(_hum_throughout(spectra, floor, mean), _hum_in_stretches(spectra, raised, rank, mean))
            return _as_facts(hum, _rumble(spectra), mean)
        if len(raised) <= rank:
            return {}
        first = min(raised)
        spectra = self._spectra(first * hop, max(raised) * hop + span, length, hop)
        hum = _hum_in_stretches(spectra, {at - first: own for at, own in raised.items()}, rank, mean)
        return _as_facts(hum, 0, mean)

    def _spectra(self, start: int, end: int, length: int, hop: int) -> Spectra:
        """Between two samples at the low rate."""
        if self.earlier:
            low = np.concatenate([*self.earlier, _at_low_rate(self.last, self.factor)])[start:end]
        else:
            low = _at_low_rate(self.last[start * self.factor : end * self.factor], self.factor)
        return Spectra.of(low - low.sum() / len(low), self.rate / self.factor, length=length, hop=hop)


def _as_facts(hum: _Hum, rumble: float, mean: float) -> dict[str, float]:
    facts = {"hum_level": 10 * math.log10(hum.power / mean), "mains_hertz": hum.hertz} if hum.power else {}
    return facts | ({"rumble_level": 10 * math.log10(rumble / mean)} if rumble > _FAINTEST * mean else {})


def _rumble(spectra: Spectra) -> float:
    """What lasts through half the clip, or through a stretch. A plosive's thump does neither."""
    powers = spectra.bands(_RUMBLE_HERTZ)[:, 0].tolist()
    stretches = sorted(map(min, zip(*(powers[at:] for at in range(_STRETCH + 1)), strict=False)), reverse=True) or [0]
    usual = sorted(powers)[round((len(powers) - 1) / 2)]
    return _as_power(max(usual, stretches[len(stretches) // _ONE_STRETCH_IN]), spectra)


def _hum_throughout(spectra: Spectra, floor: float, mean: float) -> _Hum:
    if floor < _FAINTEST * mean:
        return _Hum()
    is_short = spectra.power.shape[1] <= _FRAME // 2
    doubt = _A_HELD_NOTE if is_short and floor > _PAUSE * mean else _NOTHING_ELSE
    return _find_hum(spectra, percentile(spectra.power, 25)[None], floor, mean, doubt)


def _hum_in_stretches(spectra: Spectra, floors: dict[int, float], rank: int, mean: float) -> _Hum:
    """As when a fridge starts. The `floors` go by each stretch's first frame."""

    def find(at: int, floor: float) -> _Hum:
        has_pause = floor < _PAUSE * mean and _OVER_FLOOR * floor < _as_power(spectra.power[at + 1].sum(), spectra)
        return _find_hum(spectra, spectra.power[at : at + _STRETCH], floor, mean, _MUSIC if has_pause else _A_HELD_NOTE)

    found = sorted(starmap(find, floors.items()), reverse=True)
    return found[rank] if rank < len(found) else _Hum()


def _find_hum(spectra: Spectra, frames: Samples, floor: float, mean: float, doubt: int) -> _Hum:
    """It cannot be far over the `floor`, as a note can."""
    in_bins, hertz = max((_add_up_lines(frames, hertz / spectra.hertz_per_bin, doubt), hertz) for hertz in _MAINS_HERTZ)
    power = _as_power(in_bins, spectra)
    return _Hum(power, hertz) if 0 < power < min(_OVER_FLOOR * floor, _LOUDEST * mean) else _Hum()


def _as_power(in_bins: float, spectra: Spectra) -> float:
    return float(in_bins * _HANN_TO_POWER / (spectra.power.shape[1] - 1) ** 2)
