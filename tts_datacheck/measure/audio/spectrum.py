"""Noise and bandwidth, from the spectra of a few frames spread over a clip."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.compiling import IN_ANY_ORDER, compiled
from tts_datacheck.audio.decode import Floats, Samples

# Frames last as long, and bands are as wide, at every rate. Otherwise resampling would change a clip's figures.
_FRAME_SECONDS, _FRAME_STEP = 0.047, 128  # lengths that are multiples of the step transform quickly
_BAND_BINS, _LONGER = 8, 4
_FRAMES_PER_PIECE = 24
_FEWEST_FRAMES, _MOST_FRAMES = 4, 480
_RECHECK_UNDER_DB, _SURELY_CLEAN_DB = 22, 40
# The quietest fifth of a band's cells are pauses and the gaps between harmonics, where only noise is left.
_FLOOR_SHARE = 0.2
_FLOOR_TO_MEAN = -1 / math.log(1 - _FLOOR_SHARE)  # noise power in one cell is exponentially distributed
_CLIFF_RATIO = 10 ** (18 / 10)
_CLIFF_SHARE = 1 / 16  # of the spectrum: how wide it may be
_LOWEST_CLIFF = 11  # bands, which end near 1.9 kHz
_EMPTY_POWER = 10 ** (-78 / 10)
_BLACKMAN_POWER = 0.3046
_ONE_TONE_RATIO = 1.5


@lru_cache(maxsize=8)
def _window(length: int) -> Samples:
    """Blackman: Hann leaks enough to fill the gaps between a steady note's harmonics.

    The factor undoes that of norm="ortho", without which numpy's transform works in double precision.
    """
    return np.asarray(np.blackman(length) * length**0.5, np.float32)


@compiled("i8(f4[:, ::1])", IN_ANY_ORDER)
def _find_loudest(piece: Samples) -> int:
    loudest, most = 0, 0.0
    for channel in range(piece.shape[1]):
        energy = 0.0
        for at in range(len(piece)):
            energy += piece[at, channel] ** 2
        if energy > most:
            loudest, most = channel, energy
    return loudest


def loudest_channel(piece: Samples) -> Samples:
    return np.ascontiguousarray(piece[:, _find_loudest(piece) if piece.shape[1] > 1 else 0])


@compiled("f4[:, ::1](f4[::1], i8, f4[::1])", releases_gil=False)
def _spread_frames(mono: Samples, count: int, window: Samples) -> Samples:
    frames, step = np.empty((count, len(window)), np.float32), (len(mono) - len(window)) // (count - 1)
    for frame in range(count):
        part = mono[frame * step :]
        for at in range(len(window)):
            frames[frame, at] = part[at] * window[at]
    return frames


@compiled("f4[:, ::1](c8[:, ::1])", IN_ANY_ORDER, releases_gil=False)
def _audible_powers(spectra: NDArray[np.complex64]) -> Samples:
    """Without 0 Hz. Digital silence is padding or a gate, and says nothing about the noise under the voice."""
    power, kept = np.zeros((len(spectra), spectra.shape[1] - 1), np.float32), 0
    for frame in range(len(spectra)):
        own, cells, total = spectra[frame, 3:], power[kept, 2:], np.float32(0)  # an offset leaks into the first two
        for at in range(len(own)):
            cells[at] = own[at].real ** 2 + own[at].imag ** 2
            total += cells[at]
        kept += int(total > 1e-9)
    return power[:kept]


def _spectra(mono: Samples, length: int) -> Samples:
    """The power spectra of frames that are spread evenly over the signal."""
    count = min(_FRAMES_PER_PIECE, 2 * len(mono) // length - 1)
    if count < _FEWEST_FRAMES:
        return np.zeros((0, length // 2), np.float32)
    spectra = np.fft.rfft(_spread_frames(mono, count, _window(length)), norm="ortho")
    return _audible_powers(spectra.astype(np.complex64, copy=False))


@compiled("Tuple((f4[:, ::1], f8[::1]))(f4[:, ::1], i8)", IN_ANY_ORDER, releases_gil=False)
def _by_band(power: Samples, width: int) -> tuple[Samples, Floats]:
    """The cells of each band in a row, and their means."""
    bands = power.shape[1] // width
    cells, means = np.empty((bands, len(power) * width), np.float32), np.empty(bands)
    for band in range(bands):
        own, total = cells[band], np.float32(0)
        for frame in range(len(power)):
            for at in range(width):  # an unsigned index needs no test for counting from the end
                own[np.uint64(frame * width + at)] = power[frame, np.uint64(band * width + at)]
        for at in range(len(own)):
            total += own[at]
        means[band] = total / len(own) + 1e-20
    return cells, means


def _sorted_bands(power: Samples, width: int) -> tuple[Samples, Floats]:
    cells, means = _by_band(power, width)
    cells.sort(axis=1)
    return cells, means


@compiled("f8(f4[:, ::1], f8[::1])", releases_gil=False)
def _snr(cells: Samples, means: Floats) -> float:
    total = noise = 0.0
    for band in range(len(means)):
        floor = cells[band, int(cells.shape[1] * _FLOOR_SHARE)] + 1e-20
        total, noise = total + means[band], noise + min(floor * _FLOOR_TO_MEAN, means[band])
    return 10 * math.log10(max(total - noise, noise / 100) / noise)


@compiled("i8(f4[:, ::1], f8[::1], f8)", releases_gil=False)
def _bands_under_cliff(cells: Samples, means: Floats, emptiness: float) -> int:
    """0 if there is none. A resampler's cliff takes the noise with it, and leaves only `emptiness` above.

    The last harmonic of a clean tone leaves the median level, and that of a voice leaves the room's noise.
    """
    medians, above = cells[:, cells.shape[1] // 2], max(means[-1], means[-2])
    width = max(round(len(means) * _CLIFF_SHARE), 2)
    for count in range(len(means) - width - 2, _LOWEST_CLIFF - 1, -1):
        above = max(above, means[count + width - 1])
        below = min(medians[count - 3], medians[count - 2], medians[count - 1]) + 1e-20
        if above < emptiness and below >= above * _CLIFF_RATIO:
            return count
    return 0


@compiled("b1(f4[:, ::1])", IN_ANY_ORDER, releases_gil=False)
def _is_one_tone(power: Samples) -> bool:
    totals, moments, loudest = np.zeros(len(power)), np.zeros(len(power)), 0.0
    for frame in range(len(power)):
        total = moment = np.float32(0)
        for at in range(power.shape[1]):
            total, moment = total + power[frame, at], moment + power[frame, at] * np.float32(at + 1)
        totals[frame], moments[frame], loudest = total, moment, max(loudest, float(total))
    count, lowest, highest = 0, math.inf, 0.0
    for frame in range(len(power)):
        if totals[frame] > loudest / 100:
            centre = moments[frame] / totals[frame]
            count, lowest, highest = count + 1, min(lowest, centre), max(highest, centre)
    return count < _FEWEST_FRAMES or highest < _ONE_TONE_RATIO * lowest


class SpectrumMeter:
    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = max(round(rate * _FRAME_SECONDS / _FRAME_STEP), 1) * _FRAME_STEP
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
        cells, means = _by_band(self._power(), _BAND_BINS)
        emptiness = _BLACKMAN_POWER * self.length * _EMPTY_POWER
        if snr_by_pauses > _SURELY_CLEAN_DB and means[-1] >= emptiness:  # which spares a studio's clips the sorting
            return snr_by_pauses, None
        cells.sort(axis=1)
        # Each estimate takes part of a clean voice for noise at times, so the better one counts.
        snr = max(_snr(cells, means), snr_by_pauses)
        # A bass voice's harmonics lie too close to show gaps in a short frame, so longer ones are tried too.
        if snr < _RECHECK_UNDER_DB and len(longer := _spectra(self.first, _LONGER * self.length)) >= _FEWEST_FRAMES:
            snr = max(snr, _snr(*_sorted_bands(longer, _LONGER * _BAND_BINS)))
        bands = _bands_under_cliff(cells, means, emptiness)
        return snr, bands * self.rate / 2 / len(means) or None

    def is_one_tone(self) -> bool:
        """Whether the spectrum's centre stays where it is, in the louder frames."""
        return _is_one_tone(self._power())

    def _power(self) -> Samples:
        return np.concatenate(self.spectra) if self.spectra[1:] else self.spectra[0]
