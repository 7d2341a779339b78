"""Rumble, and mains hum: lines at multiples of 50 or 60 Hz that stay, through the clip or through a stretch of it."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from tts_datacheck.audio.compiling import IN_ANY_ORDER, compiled
from tts_datacheck.audio.decode import Floats, Samples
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


class _Doubt(Enum):
    """What else the lines may be. The lowest is always the mains', as no voice is so low."""

    NONE = auto()
    MUSIC = auto()  # so it takes two
    HELD_NOTE = auto()  # so none counts for more than the lowest


@dataclass(frozen=True, order=True)
class _Hum:
    power: float = 0
    hertz: int = 0


@compiled("f4[::1](f4[::1], f8, f8, i8)", IN_ANY_ORDER, releases_gil=False)
def _find_floors(powers: Samples, step: float, span: float, count: int) -> Samples:
    """The least of the `powers` in each of `count` stretches."""
    floors = np.zeros(count, np.float32)
    for stretch in range(count):
        floors[stretch] = powers[math.ceil(stretch * step) : int(stretch * step + span)].min()
    return floors


@compiled("UniTuple(f8[::1], 2)(f4[:, ::1], f8, i8)", releases_gil=False)
def _measure_lines(frames: Samples, hertz_per_bin: float, mains: int) -> tuple[Floats, Floats]:
    """What stays of each harmonic through the `frames`: its power, and its height over the bins beside it."""
    powers, heights, steady = np.empty(_HARMONICS), np.empty(_HARMONICS), np.empty(13, np.float32)
    for line in range(_HARMONICS):
        for at in range(len(steady)):
            steady[at] = frames[:, round((line + 1) * mains / hertz_per_bin) - 6 + at].min()
        heights[line] = steady[5:8].max() / (max(steady[:4].mean(), steady[9:].mean()) + 1e-20)
        powers[line] = steady[5:8].sum() * (heights[line] > _SHOWS)  # the voice may half hide it
    return powers, heights


class HumMeter:
    def __init__(self, rate: int) -> None:
        self.rate, self.factor = rate, max(rate // _LOW_RATE, 1)
        self.earlier: list[Samples] = []  # at the low rate
        self.last: Samples = np.zeros(0, np.float32)  # most clips are one piece, which their levels alone clear

    def add(self, mono: Samples) -> None:
        """Each piece but the last is a multiple of `factor` long."""
        if len(self.last):
            self.earlier.append(self._at_low_rate(self.last))
        self.last = mono

    def results(self, levels: LevelMeter, floor: float, mean: float) -> dict[str, float]:
        """In dB against the clip's `mean` power. Low floors and little sway leave room for neither fault."""
        count = sum(map(len, self.earlier)) + len(self.last) // self.factor
        if self.rate < _LOW_RATE or count < int(limits.SHORTEST_TO_JUDGE * self.rate / self.factor):
            return {}
        length = min(count * 2 // 3 // _FRAME_STEP * _FRAME_STEP, _FRAME)  # two frames at least
        hop, scale = max(length // 2, count // _MOST_FRAMES), self.factor / levels.frame
        stretches = max((count - length) // hop + 2 - _STRETCH, 0)
        floors = _find_floors(levels.power, hop * scale, (length + (_STRETCH - 1) * hop) * scale, stretches)
        raised, may_rumble = np.flatnonzero(floors >= _FAINTEST_STRETCH * mean), levels.sway >= _LEAST_SWAY * mean
        if floor < _FAINTEST * mean and not (may_rumble or len(raised)):
            return {}
        low = np.concatenate([*self.earlier, self._at_low_rate(self.last)])
        spectra = Spectra.of(low - low.mean(), self.rate / self.factor, length=length, hop=hop)
        steady, passing = (
            _hum_throughout(spectra, floor, mean),
            _hum_in_stretches(spectra, floors, raised.tolist(), mean),
        )
        hum = max(steady, passing)
        rumble = _rumble(spectra) if may_rumble or floor >= _FAINTEST * mean else 0
        facts = {"hum_level": 10 * math.log10(hum.power / mean), "mains_hertz": hum.hertz} if hum.power else {}
        facts |= {"hum_in_part": True} if passing.power > 2 * steady.power else {}
        return facts | ({"rumble_level": 10 * math.log10(rumble / mean)} if rumble > _FAINTEST * mean else {})

    def _at_low_rate(self, mono: Samples) -> Samples:
        whole = mono[: len(mono) // self.factor * self.factor].reshape(-1, self.factor)
        return whole @ np.full(self.factor, 1 / self.factor, np.float32)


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
    doubt = _Doubt.HELD_NOTE if is_short and floor > _PAUSE * mean else _Doubt.NONE
    return _find_hum(spectra, percentile(spectra.power, 25)[None], floor, mean, doubt)


def _hum_in_stretches(spectra: Spectra, floors: Samples, raised: list[int], mean: float) -> _Hum:
    """As when a fridge starts."""

    def find(at: int) -> _Hum:
        middle = _as_power(spectra.power[at + _STRETCH // 2].sum(), spectra)
        has_pause = floors[at] < min(_PAUSE * mean, middle / _OVER_FLOOR)
        doubt = _Doubt.MUSIC if has_pause else _Doubt.HELD_NOTE
        return _find_hum(spectra, spectra.power[at : at + _STRETCH], floors[at], mean, doubt)

    found, rank = sorted(map(find, raised), reverse=True), len(floors) // _ONE_STRETCH_IN
    return found[rank] if rank < len(found) else _Hum()


def _find_hum(spectra: Spectra, frames: Samples, floor: float, mean: float, doubt: _Doubt) -> _Hum:
    """It cannot be far over the `floor`, as a note can."""
    hum = max(_add_up(spectra, frames, hertz, doubt) for hertz in _MAINS_HERTZ)
    return hum if hum.power < min(_OVER_FLOOR * floor, _LOUDEST * mean) else _Hum()


def _add_up(spectra: Spectra, frames: Samples, hertz: int, doubt: _Doubt) -> _Hum:
    powers, heights = (own.tolist() for own in _measure_lines(frames, spectra.hertz_per_bin, hertz))
    are_plain = [height > _STANDS_OUT for height in heights]
    if doubt is _Doubt.HELD_NOTE:
        powers = [min(power, powers[0]) * are_plain[0] for power in powers]
    is_hum = are_plain[0] or sum(are_plain) >= (2 if doubt is _Doubt.MUSIC else 1)
    return _Hum(_as_power(sum(powers), spectra), hertz) if is_hum else _Hum()


def _as_power(in_bins: float, spectra: Spectra) -> float:
    return float(in_bins * _HANN_TO_POWER / (spectra.power.shape[1] - 1) ** 2)
