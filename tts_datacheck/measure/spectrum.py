"""Noise and bandwidth, from the spectra of a few frames spread over a clip."""

import math
from functools import lru_cache

import numpy as np

from tts_datacheck.measure.decode import Samples

_FRAMES_PER_PIECE = 24
_MOST_FRAMES = 480
_BANDS = 64
# The quietest fifth of a band's cells are pauses and the gaps between harmonics, where only noise is left.
_FLOOR_SHARE = 0.2
_FLOOR_TO_MEAN = -1 / math.log(1 - _FLOOR_SHARE)  # noise power in one cell is exponentially distributed
_CLIFF_DB = 18
_CLIFF_BANDS = 4


@lru_cache(maxsize=8)
def _window(length: int) -> Samples:
    """Blackman: Hann leaks enough to fill the gaps between a steady note's harmonics."""
    return np.blackman(length).astype(np.float32)


class SpectrumMeter:
    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = 512 if rate < 12_000 else 1024 if rate <= 24_000 else 2048
        self.spectra: list[Samples] = []
        self.pieces, self.stride = 0, 1

    def add(self, mono: Samples) -> None:
        self.pieces += 1
        count = min(_FRAMES_PER_PIECE, 2 * len(mono) // self.length - 1)
        if count < 4 or (self.pieces - 1) % self.stride:
            return
        step = (len(mono) - self.length) // (count - 1)
        frames = np.ndarray((count, self.length), np.float32, mono, 0, (step * 4, 4))
        spectrum = np.fft.rfft(frames * _window(self.length))[:, 1:]
        power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32, copy=False)
        # Digital silence is padding or a gate, and says nothing about the noise under the voice.
        self.spectra.append(power[power.sum(axis=1) > 1e-9])
        if len(self.spectra) * _FRAMES_PER_PIECE > _MOST_FRAMES:
            self.spectra, self.stride = self.spectra[::2], self.stride * 2

    def results(self) -> tuple[float | None, float | None]:
        """The signal-to-noise ratio in dB, and the frequency at which the spectrum falls off a cliff."""
        power = np.concatenate(self.spectra) if self.spectra else np.zeros((0, 0), np.float32)
        if len(power) < 4:
            return None, None
        power[:, :2] = 0  # a DC offset leaks into these bins, and is no signal
        cells = power.reshape(len(power), _BANDS, -1).transpose(1, 0, 2).reshape(_BANDS, -1)
        cells.sort(axis=1)
        floor = cells[:, int(cells.shape[1] * _FLOOR_SHARE)].astype(np.float64) + 1e-20
        mean = cells.mean(axis=1).astype(np.float64) + 1e-20
        noise = np.minimum(floor * _FLOOR_TO_MEAN, mean).sum()
        snr = 10 * math.log10(max(mean.sum() - noise, noise / 100) / noise)
        return snr, self._cutoff(10 * np.log10(cells[:, cells.shape[1] // 2] + 1e-20), 10 * np.log10(mean))

    def _cutoff(self, median: Samples, mean: np.typing.NDArray[np.float64]) -> float | None:
        """A resampler's cliff takes the noise with it. The last harmonic of a clean tone leaves the median level."""
        highest_above = np.maximum.accumulate(mean[::-1])[::-1]
        below = np.minimum(np.minimum(median[:-2], median[1:-1]), median[2:])[: -_CLIFF_BANDS - 2]
        drops = below - highest_above[2 + _CLIFF_BANDS : -2]
        steep = np.flatnonzero(drops[8:] >= _CLIFF_DB)
        return float((steep[-1] + 8 + 3) * self.rate / 2 / _BANDS) if len(steep) else None
