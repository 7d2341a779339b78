"""A clip's power spectrum, frame by frame."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tts_datacheck.audio.decode import Samples

_LOWEST_VOICE_HERTZ = 94


def decibels(power: ArrayLike) -> Samples:
    levels: Samples = 10 * np.log10(np.add(power, 1e-20))
    return levels


def percentile(values: Samples, percent: float) -> Samples:
    """Down each column. A sort is many times faster than `np.percentile`."""
    found: Samples = np.sort(values, axis=0)[round((len(values) - 1) * percent / 100)]
    return found


@lru_cache(maxsize=32)
def _window(length: int) -> Samples:
    """Without a norm, numpy's transform works in double precision. The factor undoes that of "ortho"."""
    return np.asarray(np.hanning(length) * length**0.5, np.float32)


@dataclass(frozen=True)
class Spectra:
    power: Samples  # (frames, bins)
    hertz_per_bin: float

    @classmethod
    def of(cls, signal: Samples, rate: float, *, length: int, hop: int) -> "Spectra":
        signal, shape = np.ascontiguousarray(signal), ((len(signal) - length) // hop + 1, length)
        frames = np.ndarray(shape, signal.dtype, signal, strides=(hop * signal.itemsize, signal.itemsize))
        spectrum = np.fft.rfft(frames * _window(length), norm="ortho")
        return cls((spectrum.real**2 + spectrum.imag**2).astype(np.float32, copy=False), rate / length)

    def bin(self, hertz: float) -> int:
        return round(hertz / self.hertz_per_bin)

    def bands(self, edges: ArrayLike) -> Samples:
        """The power between each two of these frequencies."""
        bins = np.rint(np.divide(edges, self.hertz_per_bin)).astype(np.intp)
        return np.add.reduceat(self.power, bins, axis=1)[:, :-1]

    @cached_property
    def levels(self) -> Samples:
        """Each frame's power, rumble aside."""
        levels: Samples = self.power[:, self.bin(_LOWEST_VOICE_HERTZ) :].sum(axis=1) + 1e-20
        return levels

    def loud(self, within_db: float) -> NDArray[np.bool_]:
        return self.levels > percentile(self.levels, 95) * 10 ** (-within_db / 10)
