"""Finds a clip of an earlier take in a recording that was exported again, by how its level rises and falls.

That outlasts another format, gain or noise reduction, and whatever was added or removed around the clip.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio import transcode
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track
from tts_datacheck.cutting import pauses
from tts_datacheck.recordings.earlier_cuts import Span

Envelope = NDArray[np.float64]
_PART_SECONDS = 2.5  # a clip is sought in parts, as a pause inside it may have been shortened
_ALIKE = 0.85  # the correlation of two envelopes
_EDGE_SECONDS = 0.3  # so much of a part's ends may be the pause that it shares with the next clip


def envelope_of(track: Track) -> Envelope:
    """The root of the amplitude. Decibels would follow the noise in pauses, and the amplitude any equaliser."""
    contour = pauses.measure_contour(transcode.resample(track.blocks(), track.rate, pauses.RATE), False)
    return 10 ** (contour.levels.astype(np.float64) / 40)


def locate(clip: Path, recording: Envelope) -> list[Span]:
    """Where its parts now are. Raises `UnusableError` for a clip that cannot be read."""
    with transcode.decode_track(AudioSource(clip.as_posix()), None, clip.parent) as track:
        parts = np.array_split(envelope_of(track), max(1, int(track.seconds / _PART_SECONDS)))
    starts = ((_find(part, recording), len(part) / pauses.PER_SECOND) for part in parts)
    return [(start + _EDGE_SECONDS, seconds - 2 * _EDGE_SECONDS) for start, seconds in starts if start is not None]


def _find(part: Envelope, recording: Envelope) -> float | None:
    from scipy.signal import correlate

    shape, window = part - part.mean(), np.ones(len(part))
    padded = np.pad(recording, len(part))  # the new take may start or end inside the part
    sums, squares = (correlate(values, window, "valid") for values in (padded, padded**2))
    spread = np.sqrt(np.maximum(squares - sums**2 / len(part), 1e-9) * max(shape @ shape, 1e-9))
    alike = correlate(padded, shape, "valid") / spread
    return (int(alike.argmax()) - len(part)) / pauses.PER_SECOND if alike.max() >= _ALIKE else None
