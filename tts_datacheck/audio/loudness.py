"""Integrated loudness (ITU-R BS.1770), streamed. It agrees with pyloudnorm, and needs no scipy import."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.decode import Samples

Floats = NDArray[np.float64]
_ROW = 48
_CHANNEL_GAINS = (1.0, 1.0, 1.0, 1.41, 1.41)
_ABSOLUTE_GATE = 10 ** ((-70 + 0.691) / 10)
_LOWEST_RATE = 3200  # the shelf at 1500 Hz must lie under Nyquist


@dataclass(frozen=True)
class _BlockFilter:
    """The K-weighting filter as matrices over rows of samples, which turns a recursion into matrix products."""

    to_state: Samples  # (row, 4): the state that a row leaves
    to_output: Samples  # (row + 4, row): the response to a row, and to the state before it
    carries: tuple[Floats, ...]  # the state after 1, 2, 4 ... silent rows

    def apply(self, signal: Samples) -> Samples:
        whole, rest = divmod(len(signal), _ROW)
        rows = np.empty((whole + 1, _ROW + 4), np.float32)
        rows[:whole, :_ROW] = signal[: whole * _ROW].reshape(-1, _ROW)
        rows[whole] = 0
        rows[whole, :rest] = signal[whole * _ROW :]
        states = (rows[:, :_ROW] @ self.to_state).astype(np.float64)
        for power, carry in enumerate(self.carries):
            states[1 << power :] += states[: -(1 << power)] @ carry
        rows[0, _ROW:], rows[1:, _ROW:] = 0, states[:-1]
        return (rows @ self.to_output).reshape(-1)[: len(signal)]


def _biquads(rate: int) -> list[tuple[Floats, Floats]]:
    """A 4 dB shelf at 1500 Hz and a high-pass at 38 Hz, by the Audio EQ Cookbook's formulas."""
    gain, angle = 10 ** (4 / 40), 2 * math.pi * 1500 / rate
    cos, slope = math.cos(angle), math.sin(angle) * math.sqrt(2 * gain)
    up, down = gain + 1, gain - 1
    shelf_b = gain * np.array([up + down * cos + slope, -2 * (down + up * cos), up + down * cos - slope])
    shelf_a = np.array([up - down * cos + slope, 2 * (down - up * cos), up - down * cos - slope])
    cos, sin = math.cos(2 * math.pi * 38 / rate), math.sin(2 * math.pi * 38 / rate)
    pass_b, pass_a = (1 + cos) / 2 * np.array([1.0, -2.0, 1.0]), np.array([1 + sin, -2 * cos, 1 - sin])
    return [(shelf_b / shelf_a[0], shelf_a / shelf_a[0]), (pass_b / pass_a[0], pass_a / pass_a[0])]


@lru_cache(maxsize=32)
def _block_filter(rate: int) -> _BlockFilter:
    # Run the plain recursion once, on an impulse at each position and on each unit state.
    probes = np.eye(_ROW + 4)
    signal, state = probes[:, :_ROW].copy(), probes[:, _ROW:].copy()
    for stage, (b, a) in enumerate(_biquads(rate)):
        first, second = state[:, 2 * stage], state[:, 2 * stage + 1]
        for index in range(_ROW):
            sample = signal[:, index].copy()
            signal[:, index] = b[0] * sample + first
            first[:] = b[1] * sample - a[1] * signal[:, index] + second
            second[:] = b[2] * sample - a[2] * signal[:, index]
    carries = [state[_ROW:]]
    while np.abs(carries[-1]).max() > 1e-7:
        carries.append(carries[-1] @ carries[-1])
    return _BlockFilter(state[:_ROW].astype(np.float32), signal.astype(np.float32), tuple(carries[:-1]))


class LoudnessMeter:
    """Sums energy in tenths of a second. Four of them make one of the standard's blocks."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self.position = 0
        self.lead_in: Samples = np.zeros((0, channels), np.float32)
        self.energy: Floats = np.zeros(0)
        self.measurable = rate >= _LOWEST_RATE and channels <= len(_CHANNEL_GAINS)

    def add(self, piece: Samples) -> None:
        if not self.measurable:
            return
        start, end = self.position, self.position + len(piece)
        first = max(int(start * 10 / self.rate) - 1, 0)
        # pyloudnorm's own arithmetic, so that blocks start on the same samples.
        edges = (0.4 * (np.arange(first, end * 10 // self.rate + 2) * 0.25) * self.rate).astype(np.int64)
        skipped = int(np.searchsorted(edges, start, "right")) - 1
        offsets = np.maximum(edges[skipped : np.searchsorted(edges, end)] - start, 0)
        first += skipped
        self.energy = np.concatenate([self.energy, np.zeros(first + len(offsets) - len(self.energy))])
        # The filter forgets within 0.3 s, so that much of the last piece stands in for its state.
        joined = np.concatenate([self.lead_in, piece]) if start else piece
        for channel in range(self.channels):
            weighted = _block_filter(self.rate).apply(joined[:, channel])[len(self.lead_in) :]
            self.energy[first:] += _CHANNEL_GAINS[channel] * np.add.reduceat(np.square(weighted, out=weighted), offsets)
        self.lead_in, self.position = joined[-int(0.3 * self.rate) :], end

    def loudness(self) -> float | None:
        """LUFS. None for under 0.4 s, and for silence."""
        if not self.measurable or self.position < 0.4 * self.rate:
            return None
        count = round((self.position / self.rate - 0.4) / 0.1) + 1
        blocks = np.convolve(self.energy, np.ones(4))[3 : 3 + count] / (0.4 * self.rate)
        audible = blocks[blocks >= _ABSOLUTE_GATE]
        if not len(audible):
            return None
        return -0.691 + 10 * math.log10(audible[audible > audible.sum() / len(audible) / 10].mean())
