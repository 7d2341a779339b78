"""Noise and bandwidth, from the spectra of a few frames spread over a clip."""

import math
from functools import lru_cache

import numpy as np

from tts_datacheck.measure.audio.decode import Samples

_FRAMES_PER_PIECE = 24
_FEWEST_FRAMES, _MOST_FRAMES = 4, 480
_RECHECK_UNDER_DB = 22
_BANDS = 64
# The quietest fifth of a band's cells are pauses and the gaps between harmonics, where only noise is left.
_FLOOR_SHARE = 0.2
_FLOOR_TO_MEAN = -1 / math.log(1 - _FLOOR_SHARE)  # noise power in one cell is exponentially distributed
_CLIFF_DB = 18
_CLIFF_BANDS = 4
_EMPTY_DBFS = -78
_ONE_TONE_RATIO = 1.5


@lru_cache(maxsize=8)
def _window(length: int) -> Samples:
    """Blackman: Hann leaks enough to fill the gaps between a steady note's harmonics."""
    return np.blackman(length).astype(np.float32)


def _spectra(mono: Samples, length: int) -> Samples:
    """The power spectra of frames that are spread evenly over the signal."""
    count = min(_FRAMES_PER_PIECE, 2 * len(mono) // length - 1)
    if count < _FEWEST_FRAMES:
        return np.zeros((0, length // 2), np.float32)
    step = (len(mono) - length) // (count - 1)
    frames = np.ndarray((count, length), np.float32, mono, 0, (step * 4, 4))
    spectrum = np.fft.rfft(frames * _window(length))[:, 1:]
    power: Samples = (spectrum.real**2 + spectrum.imag**2).astype(np.float32, copy=False)
    power[:, :2] = 0  # a DC offset leaks into these bins, and is no signal
    # Digital silence is padding or a gate, and says nothing about the noise under the voice.
    return power.compress(power.sum(axis=1) > 1e-9, axis=0)


def _sorted_bands(power: Samples) -> Samples:
    cells = power.reshape(len(power), _BANDS, -1).transpose(1, 0, 2).reshape(_BANDS, -1)
    cells.sort(axis=1)
    return cells


def _snr(cells: Samples) -> float:
    floor = cells[:, int(cells.shape[1] * _FLOOR_SHARE)].astype(np.float64) + 1e-20
    mean = cells.mean(axis=1).astype(np.float64) + 1e-20
    noise = np.minimum(floor * _FLOOR_TO_MEAN, mean).sum()
    return 10 * math.log10(max(mean.sum() - noise, noise / 100) / noise)


class SpectrumMeter:
    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = 512 if rate < 12_000 else 1024 if rate <= 24_000 else 2048
        self.spectra: list[Samples] = []
        self.first: Samples = np.zeros(0, np.float32)
        self.pieces, self.stride = 0, 1

    def add(self, mono: Samples) -> None:
        if self.pieces == 0:
            self.first = mono
        if self.pieces % self.stride == 0:
            self.spectra.append(_spectra(mono, self.length))
        self.pieces += 1
        if len(self.spectra) * _FRAMES_PER_PIECE > _MOST_FRAMES:
            self.spectra, self.stride = self.spectra[::2], self.stride * 2

    def results(self) -> tuple[float | None, float | None]:
        """The signal-to-noise ratio in dB, and the frequency at which the spectrum falls off a cliff."""
        if sum(map(len, self.spectra)) < _FEWEST_FRAMES:
            return None, None
        cells = _sorted_bands(np.concatenate(self.spectra))
        snr = _snr(cells)
        # A bass voice's harmonics lie too close to show gaps in a short frame, so longer ones are tried too.
        if snr < _RECHECK_UNDER_DB and len(longer := _spectra(self.first, 4 * self.length)) >= _FEWEST_FRAMES:
            snr = max(snr, _snr(_sorted_bands(longer)))
        median, mean = (10 * np.log10(level + 1e-20) for level in (cells[:, cells.shape[1] // 2], cells.mean(axis=1)))
        return snr, self._cutoff(median, mean)

    def is_one_tone(self) -> bool:
        """Whether the spectrum's centre stays where it is, in the louder frames."""
        power = np.concatenate(self.spectra)
        totals = power.sum(axis=1)
        loud = totals > totals.max(initial=0) / 100
        centres = power[loud] @ np.arange(1, power.shape[1] + 1, dtype=np.float32) / totals[loud]
        return bool(len(centres) < _FEWEST_FRAMES or centres.max() < _ONE_TONE_RATIO * centres.min())

    def _cutoff(self, median: Samples, mean: Samples) -> float | None:
        """A resampler's cliff takes the noise with it. The last harmonic of a clean tone leaves the median level."""
        highest_above = np.maximum.accumulate(mean[::-1])[::-1]
        below = np.minimum(np.minimum(median[:-2], median[1:-1]), median[2:])[: -_CLIFF_BANDS - 2]
        drops = below - highest_above[2 + _CLIFF_BANDS : -2]
        # Above a resampler's cliff there is only rounding noise. Above a voice's last harmonic there is the room's.
        emptiness = 10 * math.log10(float(np.square(_window(self.length)).sum())) + _EMPTY_DBFS
        steep = np.flatnonzero(((drops >= _CLIFF_DB) & (highest_above[2 + _CLIFF_BANDS : -2] < emptiness))[8:])
        return float((steep[-1] + 8 + 3) * self.rate / 2 / _BANDS) if len(steep) else None
