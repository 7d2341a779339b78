"""Integrated loudness (ITU-R BS.1770), streamed. It agrees with pyloudnorm, and needs no scipy import."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.compiling import IN_ORDER, compiled
from tts_datacheck.audio.decode import Floats, Samples

Places = NDArray[np.int64]
_CHANNEL_GAINS = (1.0, 1.0, 1.0, 1.41, 1.41)
_ABSOLUTE_GATE = 10 ** ((-70 + 0.691) / 10)
_LOWEST_RATE = 3200  # the shelf at 1500 Hz must lie under Nyquist
_MEMORY_SECONDS = 0.05  # after which the filter has forgotten its state, so that much of the signal stands in for it
# Each sample of a filter waits for the last. So a piece is cut into lanes, which the processor filters side by side.
# A block has so many steps of each. Its rows lie end to end, as only a width that is known compiles well.
_LANES, _STEPS, _STEPS_IN_REGISTERS = 32, 64, 4
_ENERGY = 4 * _LANES  # where that row of the state starts


@lru_cache(maxsize=32)
def _k_weighting(rate: int) -> Samples:
    """A 4 dB shelf at 1500 Hz and a high-pass at 38 Hz, by the Audio EQ Cookbook's formulas.

    The high-pass has one pole twice. As two filters of first order, it stays exact in single precision.
    """
    gain, angle = 10 ** (4 / 40), 2 * math.pi * 1500 / rate
    cos, slope = math.cos(angle), math.sin(angle) * math.sqrt(2 * gain)
    up, down = gain + 1, gain - 1
    shelf_b = gain * np.array([up + down * cos + slope, -2 * (down + up * cos), up + down * cos - slope])
    shelf_a = np.array([up - down * cos + slope, 2 * (down - up * cos), up - down * cos - slope])
    cos, sin = math.cos(2 * math.pi * 38 / rate), math.sin(2 * math.pi * 38 / rate)
    pass_gain, pole = (1 + cos) / 2 / (1 + sin), cos / (1 + sin)
    return np.array([*(shelf_b * pass_gain / shelf_a[0]), *(shelf_a[1:] / shelf_a[0]), pole], np.float32)


@compiled("void(f4[::1], f4[::1], i8, i8, f4[::1])")
def _lay_out(before: Samples, signal: Samples, span: int, start: int, block: Samples) -> None:
    """Fills it with the samples of each lane from `start` on. Past the signal's end there is silence."""
    for lane in range(_LANES):  # the other way round it would compile to gathers, which take twice as long
        first = lane * span + start
        if 0 <= first <= len(signal) - _STEPS:
            for step in range(_STEPS):
                block[step * _LANES + lane] = signal[np.uint64(first + step)]
        else:
            for step, at in enumerate(range(first, first + _STEPS)):
                block[step * _LANES + lane] = before[at] if at < 0 else signal[at] if at < len(signal) else 0


@compiled("void(f4[::1], f4[::1], f4[::1])", IN_ORDER)
def _filter(block: Samples, weighting: Samples, state: Samples) -> None:
    """Puts in each sample's place the weighted energy that its lane had before it in this block.

    `state` has four rows for the filters, and one that ends with each lane's energy in the whole block.
    """
    b0, b1, b2, a1, a2, pole = weighting
    state[_ENERGY:] = 0
    for first in range(0, _STEPS, _STEPS_IN_REGISTERS):
        for lane in range(_LANES):
            near, far, energy = state[lane], state[_LANES + lane], state[_ENERGY + lane]
            once, twice = state[2 * _LANES + lane], state[3 * _LANES + lane]
            for step in range(_STEPS_IN_REGISTERS):
                at = np.uint64((first + step) * _LANES + lane)
                sample, block[at] = block[at], energy
                # The small term keeps silence out of the denormals, which are slow.
                shelved = b0 * sample + near + np.float32(1e-12 * (step & 1))
                near, far = b1 * sample + far - a1 * shelved, b2 * sample - a2 * shelved
                passed = shelved + once
                weighted = passed + twice
                once, twice = pole * passed - shelved, pole * weighted - passed
                energy += weighted * weighted
            state[lane], state[_LANES + lane], state[_ENERGY + lane] = near, far, energy
            state[2 * _LANES + lane], state[3 * _LANES + lane] = once, twice


@compiled("f8[::1](f4[::1], f4[::1], i8[::1], f4[::1])")
def _energies_before(before: Samples, signal: Samples, places: Places, weighting: Samples) -> Floats:
    """The weighted energy up to each place."""
    block, state = np.empty(_STEPS * _LANES, np.float32), np.zeros(5 * _LANES, np.float32)
    totals, energies = np.zeros(_LANES), np.zeros(len(places))
    span = (len(signal) // (_LANES * _STEPS) + 1) * _STEPS  # the samples of one lane
    lanes, steps = places // span, places % span
    for start in range(-(len(before) // _STEPS) * _STEPS, span, _STEPS):
        _lay_out(before, signal, span, start, block)
        _filter(block, weighting, state)
        for index in range(len(places)):
            if start <= steps[index] < start + _STEPS:
                energies[index] = totals[lanes[index]] + block[(steps[index] - start) * _LANES + lanes[index]]
        for lane in range(_LANES if start >= 0 else 0):
            totals[lane] += state[_ENERGY + lane]
    energies += (totals.cumsum() - totals)[lanes]
    return energies


@compiled("f8(f8[::1], i8, f8)", releases_gil=False)
def _gated_mean(energies: Floats, blocks: int, samples_in_block: float) -> float:
    """The power of the blocks that are audible, and within 10 dB of the mean of those. 0 if there are none."""
    gate, mean = _ABSOLUTE_GATE, 0.0
    for _ in range(2):
        total, count = 0.0, 0
        for block in range(blocks):
            power = (energies[min(block + 4, len(energies) - 1)] - energies[block]) / samples_in_block
            if power >= gate:
                total, count = total + power, count + 1
        mean = total / max(count, 1)
        gate = max(gate, mean / 10)
    return mean


@lru_cache(maxsize=64)
def _tenths(rate: int, count: int) -> Places:
    """Where each starts, by pyloudnorm's own arithmetic, so that blocks start on the same samples."""
    return (0.4 * (np.arange(count) * 0.25) * rate).astype(np.int64)


def _round_up(count: int) -> int:
    """To a power of two, so that clips of all lengths share a few cached tables."""
    return 1 << count.bit_length()


class LoudnessMeter:
    """Notes the energy so far at each tenth of a second. Four tenths make one of the standard's blocks."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.position = rate, 0
        self.lead_in: Samples = np.zeros((int(_MEMORY_SECONDS * rate), channels), np.float32)
        self.energies: Floats = np.zeros(1)  # the last is that at `position`
        self.measurable = rate >= _LOWEST_RATE and channels <= len(_CHANNEL_GAINS)

    def add(self, piece: Samples) -> None:
        if not self.measurable:
            return
        start, end, lead = self.position, self.position + len(piece), len(self.lead_in)
        tenths = _tenths(self.rate, _round_up(end * 10 // self.rate + 2))
        places = tenths[len(self.energies) - 1 : tenths.searchsorted(end) + 1] - start
        places[-1] = len(piece)
        energies = self.energies[-1]
        for channel, gain in enumerate(_CHANNEL_GAINS[: piece.shape[1]]):
            before, signal = np.ascontiguousarray(self.lead_in[:, channel]), np.ascontiguousarray(piece[:, channel])
            energies = energies + gain * _energies_before(before, signal, places, _k_weighting(self.rate))
        self.energies = np.concatenate([self.energies[:-1], energies])
        self.lead_in, self.position = np.concatenate([self.lead_in, piece[-lead:]])[-lead:], end

    def loudness(self) -> float | None:
        """LUFS. None for under 0.4 s, and for silence."""
        if not self.measurable or self.position < 0.4 * self.rate:
            return None
        power = _gated_mean(self.energies, round((self.position / self.rate - 0.4) / 0.1) + 1, 0.4 * self.rate)
        return -0.691 + 10 * math.log10(power) if power else None
