"""Finds a clip of an earlier take in a recording that was exported again.

Where the level rises and falls alike, the spectra are compared. That outlasts another format, gain or noise reduction,
and whatever was added or removed around the clip.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio import transcode
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track
from tts_datacheck.cutting import pauses
from tts_datacheck.recordings.earlier_cuts import Span

Floats = NDArray[np.float64]
_PART_SECONDS = 1.5  # a clip is sought in parts, as a pause inside it may have been shortened, or the tempo changed
_LEVELS_ALIKE, _SPECTRA_ALIKE = 0.6, 0.55  # correlations
_MOST_PLACES = 12
_EDGE_SECONDS = 0.3  # so much of a part's ends may be the pause that it shares with the next clip
_FFT, _BINS = 1024, 192  # up to 3 kHz


@dataclass(frozen=True)
class Take:
    track: Track

    @cached_property
    def _envelope(self) -> Floats:
        return _envelope_of(self.track)

    def locate(self, clip: Path) -> list[Span]:
        """Where its parts now are. Raises `UnusableError` for a clip that cannot be read."""
        with transcode.decode_track(AudioSource(clip.as_posix()), None, clip.parent) as track:
            times = np.linspace(0, track.seconds, max(1, int(track.seconds / _PART_SECONDS)) + 1).tolist()
            parts = [track.between(start, end) for start, end in pairwise(times)]
            found = [(start, part.seconds) for part in parts for start in self._starts_of(part)]
        return [(round(start + _EDGE_SECONDS, 3), round(seconds - 2 * _EDGE_SECONDS, 3)) for start, seconds in found]

    def _starts_of(self, part: Track) -> Iterator[float]:
        spectra = _spectra_of(part)
        for start in _likely_starts(_envelope_of(part)[: int(part.seconds * pauses.PER_SECOND)], self._envelope):
            there = _spectra_of(self.track.between(start, start + part.seconds))[:, : spectra.shape[1]]
            if np.vdot(spectra[:, : there.shape[1]], there) >= _SPECTRA_ALIKE:
                yield start


def _envelope_of(track: Track) -> Floats:
    """The root of the amplitude. Decibels would follow the noise in pauses, and the amplitude any equaliser."""
    contour = pauses.measure_contour(transcode.resample(track.blocks(), track.rate, pauses.RATE), False)
    return 10 ** (contour.levels.astype(np.float64) / 40)


def _likely_starts(part: Floats, recording: Floats) -> list[float]:
    from scipy.signal import correlate, find_peaks

    if not 0 < len(part) <= len(recording):
        return []
    shape, window = part - part.mean(), np.ones(len(part))
    sums, squares = (correlate(values, window, "valid") for values in (recording, recording**2))
    spread = np.sqrt(np.maximum(squares - sums**2 / len(part), 1e-9) * max(shape @ shape, 1e-9))
    alike = np.pad(correlate(recording, shape, "valid") / spread, 1)  # so that either end can be a peak
    peaks, _ = find_peaks(alike, height=_LEVELS_ALIKE, distance=max(1, len(part) // 4))
    return [(int(peak) - 1) / pauses.PER_SECOND for peak in sorted(peaks, key=lambda at: -alike[at])[:_MOST_PLACES]]


def _spectra_of(track: Track) -> Floats:
    """Of unit norm, and without what the level and the voice's lasting colour explain."""
    from scipy.signal import stft

    samples = np.concatenate([*transcode.resample(track.blocks(), track.rate, pauses.RATE), np.zeros(_FFT)])
    spectra: Floats = np.abs(stft(samples, nperseg=_FFT, noverlap=_FFT - pauses.FRAME)[2][:_BINS]) ** 0.5
    spectra -= np.outer(spectra.sum(axis=1), spectra.sum(axis=0)) / max(spectra.sum(), 1e-9)
    return spectra / max(float(np.linalg.norm(spectra)), 1e-9)
