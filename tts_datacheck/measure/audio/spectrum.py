"""Noise and bandwidth, from the spectra of a few frames spread over a clip."""

import math
from functools import lru_cache

import numpy as np

from tts_datacheck.audio.decode import Samples

_FRAME_LENGTHS = {11_999: 512, 24_000: 1024}  # by the highest rate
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
_BLACKMAN_POWER = 0.3046
_ONE_TONE_RATIO = 1.5


@lru_cache(maxsize=8)
def _window(length: int) -> Samples:
    """Blackman: Hann leaks enough to fill the gaps between a steady note's harmonics.

    The factor undoes that of norm="ortho", without which numpy's transform works in double precision.
    """
    return np.asarray(np.blackman(length) * length**0.5, np.float32)


@lru_cache(maxsize=8)
def _moments(bins: int) -> Samples:
    """Sums a spectrum, and sums it weighted by frequency."""
    return np.vander(np.arange(1, bins + 1), 2, increasing=True).astype(np.float32)


def _spectra(mono: Samples, length: int) -> Samples:
    """The power spectra of frames that are spread evenly over the signal."""
    count = min(_FRAMES_PER_PIECE, 2 * len(mono) // length - 1)
    if count < _FEWEST_FRAMES:
        return np.zeros((0, length // 2), np.float32)
    step = (len(mono) - length) // (count - 1)
    frames = np.ndarray((count, length), np.float32, mono, 0, (step * 4, 4))
    spectrum = np.fft.rfft(frames * _window(length), norm="ortho")[:, 1:]
    power: Samples = (spectrum.real**2 + spectrum.imag**2).astype(np.float32, copy=False)
    power[:, :2] = 0  # a DC offset leaks into these bins, and is no signal
    # Digital silence is padding or a gate, and says nothing about the noise under the voice.
    return power.compress(power.sum(axis=1) > 1e-9, axis=0)


def _sorted_bands(power: Samples) -> Samples:
    cells = power.reshape(len(power), _BANDS, -1).transpose(1, 0, 2).reshape(_BANDS, -1)
    cells.sort(axis=1)
    return cells


def _snr(cells: Samples, means: Samples) -> float:
    floors = cells[:, int(cells.shape[1] * _FLOOR_SHARE)] + 1e-20
    noise = float(np.minimum(floors * _FLOOR_TO_MEAN, means).sum())
    return 10 * math.log10(max(float(means.sum()) - noise, noise / 100) / noise)


class SpectrumMeter:
    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = next((length for highest, length in _FRAME_LENGTHS.items() if rate <= highest), 2048)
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

    def results(self, snr_by_pauses: float) -> tuple[float | None, float | None]:
        """The signal-to-noise ratio in dB, and the frequency at which the spectrum falls off a cliff."""
        if sum(map(len, self.spectra)) < _FEWEST_FRAMES:
            return None, None
        cells = _sorted_bands(np.concatenate(self.spectra))
        means = cells.mean(axis=1) + 1e-20
        # Each estimate takes part of a clean voice for noise at times, so the better one counts.
        snr = max(_snr(cells, means), snr_by_pauses)
        # A bass voice's harmonics lie too close to show gaps in a short frame, so longer ones are tried too.
        if snr < _RECHECK_UNDER_DB and len(longer := _spectra(self.first, 4 * self.length)) >= _FEWEST_FRAMES:
            finer = _sorted_bands(longer)
            snr = max(snr, _snr(finer, finer.mean(axis=1) + 1e-20))
        return snr, self._cutoff(10 * np.log10(cells[:, cells.shape[1] // 2] + 1e-20), 10 * np.log10(means))

    def is_one_tone(self) -> bool:
        """Whether the spectrum's centre stays where it is, in the louder frames."""
        frames = (np.concatenate(self.spectra) @ _moments(self.length // 2)).tolist()
        loudest = max((total for total, _ in frames), default=0)
        centres = [moment / total for total, moment in frames if total > loudest / 100]
        return len(centres) < _FEWEST_FRAMES or max(centres) < _ONE_TONE_RATIO * min(centres)

    def _cutoff(self, median: Samples, mean: Samples) -> float | None:
        """A resampler's cliff takes the noise with it. The last harmonic of a clean tone leaves the median level."""
        highest_above = np.maximum.accumulate(mean[::-1])[::-1]
        below = np.minimum(np.minimum(median[:-2], median[1:-1]), median[2:])[: -_CLIFF_BANDS - 2]
        drops = below - highest_above[2 + _CLIFF_BANDS : -2]
        # Above a resampler's cliff there is only rounding noise. Above a voice's last harmonic there is the room's.
        emptiness = 10 * math.log10(_BLACKMAN_POWER * self.length) + _EMPTY_DBFS
        steep = np.flatnonzero(((drops >= _CLIFF_DB) & (highest_above[2 + _CLIFF_BANDS : -2] < emptiness))[8:])
        return float((steep[-1] + 8 + 3) * self.rate / 2 / _BANDS) if len(steep) else None
