"""Hum that starts or stops within a clip, as when a fridge does.

So short a stretch has too coarse a spectrum to tell the mains from a voice. But the mains keeps its phase, and its size
better than the steadiest singer.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.compiling import IN_ANY_ORDER, compiled
from tts_datacheck.audio.decode import Samples

Lines = NDArray[np.complex64]
MAINS_HERTZ = (50, 60)
LOUDEST = 0.4  # of the clip's power. A louder line that a voice could sing is the clip's own sound
ONE_STRETCH_IN = 20  # has to have the fault, so that a moment does not spoil an hour
_HARMONICS = 7
_HOP_SECONDS, _STRETCH = 0.05, 13  # a frame is two hops, so a stretch takes 0.7 s
_DRIFTS = np.arange(-0.3, 0.31, 0.05)  # Hz
_FAINTEST_LINE = 10 ** (-35 / 10)
_IN_PHASE = 0.92  # the length of the mean of a line's directions
_MOST_WAVERING = 10 ** (-33 / 10)  # of the clip's power, in half the frames. Real notes have -26 dB or more
_HIGHEST_BASE = 2  # a rectifier hums at twice the mains. Lines that are all multiples of a higher one are a note


class Hum(NamedTuple):
    power: float = 0
    hertz: int = 0


@lru_cache(maxsize=8)
def _tables(rate: float) -> tuple[int, Samples, Lines]:
    """The hop; what turns one into each line's share of a frame; and how far a line turns in it at each drift."""
    hop, numbers = round(_HOP_SECONDS * rate), np.arange(1, _HARMONICS + 1)
    carriers = np.exp(-2j * np.pi * np.outer(np.arange(2 * hop), np.outer(MAINS_HERTZ, numbers)) / rate)
    halves = np.hstack(np.split(carriers * np.hanning(2 * hop + 1)[:-1, None] * 2**0.5 / hop, 2))
    turns = np.exp(2j * np.pi * np.add.outer(MAINS_HERTZ, _DRIFTS)[:, None] * numbers[:, None] * hop / rate)
    return hop, halves.astype(np.complex64).view(np.float32), turns.astype(np.complex64)


@compiled("f8(c8[::1], f4[::1], c8[::1], f8)", IN_ANY_ORDER, releases_gil=False)
def _steady_power(phasors: Lines, sizes: Samples, turns: Lines, most_wavering: float) -> float:
    """Of a line in its first stretch, or 0. The voice counts for less, as each frame is weighed by 1 / its size."""
    longest, best_turn = np.complex64(0), turns[0]
    for turn in turns:
        total = np.complex64(0)
        for frame in range(_STRETCH):
            total = total * turn + phasors[frame] * (np.float32(1) / sizes[frame])
        if total.real**2 + total.imag**2 > longest.real**2 + longest.imag**2:
            longest, best_turn = total, turn
    if abs(longest) < _IN_PHASE * _STRETCH:
        return 0
    steady, close = longest / (1 / sizes[:_STRETCH]).sum(), 0
    for frame in range(_STRETCH - 1, -1, -1):
        close += abs(phasors[frame] - steady) ** 2 < most_wavering
        steady /= best_turn
    return float(abs(steady) ** 2) if close > _STRETCH // 2 else 0


@compiled("f8[::1](c8[:, :, :], c8[:, ::1], f8)", IN_ANY_ORDER, releases_gil=False)
def _hum_in_stretches(halves: Lines, turns: Lines, mean: float) -> NDArray[np.float64]:
    """Its power, by each stretch's first hop. `halves` are (hops, first or second in a frame, harmonics)."""
    frames = len(halves) - 1
    powers, bases = np.zeros(frames), np.zeros(frames, np.int64)
    phasors, sizes = np.empty(frames, np.complex64), np.empty(frames, np.float32)
    for line in range(_HARMONICS):
        most_wavering = _MOST_WAVERING * mean if line else np.inf  # no voice is as low as the lowest
        audible = 0  # frames in a row
        for frame in range(frames):
            phasors[frame] = phasor = halves[frame, 0, line] + halves[frame + 1, 1, line]
            sizes[frame] = math.sqrt(phasor.real**2 + phasor.imag**2)
            audible = audible + 1 if sizes[frame] ** 2 > _FAINTEST_LINE * mean else 0
            if audible >= _STRETCH:
                first = frame + 1 - _STRETCH
                power = _steady_power(phasors[first:], sizes[first:], turns[line], most_wavering)
                powers[first] += power
                bases[first] = math.gcd(bases[first], line + 1) if power else bases[first]
    for first in range(frames):
        is_hum = bases[first] == 1 or (bases[first] == _HIGHEST_BASE and powers[first] < LOUDEST * mean)
        powers[first] = min(powers[first], mean) if is_hum else 0
    return powers


def _measure_stretches(low: Samples, rate: float, mean: float) -> dict[int, NDArray[np.float64]]:
    """For each frequency of the mains."""
    hop, table, turns = _tables(rate)
    hops = len(low) // hop
    halves = (low[: hops * hop].reshape(hops, hop) @ table).view(np.complex64).reshape(hops, 2, -1, _HARMONICS)
    return {hertz: _hum_in_stretches(halves[:, :, at], turns[at], mean) for at, hertz in enumerate(MAINS_HERTZ)}


def find_passing_hum(low: Samples, rate: float, mean: float) -> Hum:
    """`mean` is the clip's power."""
    found = Hum()
    for hertz, powers in _measure_stretches(low, rate, mean).items():
        further_hops = max(len(powers) // ONE_STRETCH_IN - _STRETCH, 0)  # for which it must outlast one stretch
        powers.sort()
        found = max(found, Hum(float(powers[-1 - further_hops]), hertz))
    return found


def locate_hum(low: Samples, rate: float, hertz: int) -> slice | None:
    """The stretch in which it is loudest, if it is plain in any."""
    powers, hop = _measure_stretches(low, rate, float(low.var()))[hertz], _tables(rate)[0]
    first = int(powers.argmax())
    return slice(first * hop, (first + _STRETCH + 1) * hop) if powers.any() else None
