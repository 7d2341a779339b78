"""Finds the segments of sound between pauses. Positions count frames of 16 ms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy  # it loads scipy.ndimage on first use, which a scan would otherwise wait for
from numpy.typing import NDArray

from tts_datacheck.audio.decode import Samples

RATE, FRAME = 16_000, 256
PER_SECOND = RATE / FRAME
_SILERO_FRAME = 2 * FRAME
_WARM_UP = 64 * _SILERO_FRAME  # Silero starts each block without a memory, and would miss the word under way
_DIGITAL_SILENCE_DB = -85
_SHORTEST_PAUSE = 9  # the closure of a p, t or k is shorter
_SHORTEST_PAUSE_IN_NOISE = 20  # which can hide a whole voiceless syllable
_SHORTEST_SOUND = 3
_MARGIN = 14  # keeps the faint start and end of a word, which pass for silence
_SPEECH, _SURELY_SPEECH = 0.35, 0.7
_FLOOR_FRAMES = 1250
_SURELY_QUIET_DB, _QUIET_IN_UNEVEN_NOISE_DB = 28, 25  # under the loud level
_CLEAR_PITCH = 0.9

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Segment:
    """`start` and `end` are where it may be cut, which is in the pauses around it."""

    start: int
    end: int
    pause: float  # seconds until the next sound
    ends_turn: bool = False  # another voice makes that sound


@dataclass(frozen=True)
class Contour:
    """For each frame, its level in dB and, if a model listened, the chance that it is speech."""

    levels: Samples
    speech: Samples | None = None


def measure_contour(blocks: Iterable[Samples], detects_speech: bool) -> Contour:
    levels, speech = [np.zeros(0, np.float32)], [np.zeros(0, np.float32)]
    before = np.zeros(_WARM_UP, np.float32)
    for block in _regroup_in_frames(blocks):
        levels.append(_measure_levels(block))
        if detects_speech:
            from faster_whisper.vad import get_vad_model

            warmed = np.concatenate([before, block])
            before = warmed[-_WARM_UP:].copy()
            speech.append(get_vad_model()(warmed).ravel()[_WARM_UP // _SILERO_FRAME :].repeat(2))
    return Contour(np.concatenate(levels), np.concatenate(speech) if detects_speech else None)


def _regroup_in_frames(blocks: Iterable[Samples]) -> Iterator[Samples]:
    rest = np.zeros(0, np.float32)
    for block in blocks:
        joined = np.concatenate([rest, block])
        whole, rest = np.split(joined, [len(joined) // _SILERO_FRAME * _SILERO_FRAME])
        yield whole
    yield np.pad(rest, (0, -len(rest) % _SILERO_FRAME))


def _measure_levels(samples: Samples) -> Samples:
    """From each frame's variance, so that an offset does not count as sound."""
    levels: Samples = 10 * np.log10(samples.reshape(-1, FRAME).var(axis=1) + np.float32(1e-12))
    return levels


def find_segments(heard: Contour) -> list[Segment]:
    levels = heard.levels
    if not len(levels) or levels.max() < _DIGITAL_SILENCE_DB + 20:
        return []
    loud = _find_loud_level(levels)
    sound = levels > np.clip(_find_floor(levels) + 5, loud - 35, loud - 10)
    surely_quiet = levels < loud - _SURELY_QUIET_DB
    if heard.speech is not None:
        speech = _is_speech(heard.speech, levels > loud - 8)
        sound, surely_quiet = sound & speech, surely_quiet | ~speech
    runs = _find_runs(sound, surely_quiet)
    if heard.speech is not None:
        near = scipy.ndimage.maximum_filter1d(heard.speech, int(PER_SECOND))
        runs = [(start, end) for start, end in runs if near[start:end].max() > _SURELY_SPEECH]
    return _add_margins(runs, levels)


def find_segments_in_uneven_noise(blocks: Iterable[Samples]) -> list[Segment]:
    """For where a room's noise swings so far over its floor that `find_segments` takes the pauses for sound.

    A pause is then what lies far under the voice and has no pitch, so that a soft note is never one.
    """
    measured = [
        (_measure_levels(block), _measure_clarity(block.reshape(-1, 2 * FRAME)).repeat(2))
        for block in _regroup_in_frames(blocks)
    ]
    levels, clarity = map(np.concatenate, zip(*measured, strict=True))
    loud = _find_loud_level(levels)
    sound = (levels > loud - _QUIET_IN_UNEVEN_NOISE_DB) | (clarity > _CLEAR_PITCH)
    return _add_margins(_find_runs(sound, levels < loud - _SURELY_QUIET_DB), levels)


def _find_loud_level(levels: Samples) -> Samples:
    """It follows a voice that moves away from the microphone, but does not sink to the noise in a long silence."""
    steady = scipy.ndimage.median_filter(levels, 5)
    overall = np.percentile(levels[levels >= np.percentile(steady, 99.9) - 30], 95)
    nearby: Samples = np.clip(scipy.ndimage.maximum_filter1d(steady, _FLOOR_FRAMES // 4) - 2, overall - 15, overall)
    return nearby


def _find_floor(levels: Samples) -> Samples:
    """The quietest moment nearby. Gaps that an editor filled with zeros say nothing of the room's noise."""
    power = 10 ** (np.where(levels < _DIGITAL_SILENCE_DB, 0, levels).astype(np.float64) / 10)
    smooth = np.maximum(scipy.ndimage.uniform_filter1d(power, 5), 1e-12)
    floor: Samples = 10 * np.log10(scipy.ndimage.minimum_filter1d(smooth, _FLOOR_FRAMES))
    return floor


def _is_speech(chance: Samples, loud: Mask) -> Mask:
    """Silero is a little late for a word's start, and can lose a long vowel."""
    speech = chance > _SPEECH
    found: Mask = scipy.ndimage.maximum_filter1d(speech, 5, origin=-2) | (
        loud & scipy.ndimage.maximum_filter1d(speech, 33)
    )
    return found


def _find_runs(sound: Mask, surely_quiet: Mask) -> list[tuple[int, int]]:
    """A gap too short for a pause is part of the sound."""
    starts, ends = np.flatnonzero(np.diff(sound, prepend=False, append=False)).reshape(-1, 2).T
    gaps, quiet_so_far = starts[1:] - ends[:-1], surely_quiet.cumsum()
    is_deep = quiet_so_far[starts[1:]] - quiet_so_far[ends[:-1]] >= _SHORTEST_PAUSE // 2
    pauses = np.flatnonzero(gaps >= np.where(is_deep, _SHORTEST_PAUSE, _SHORTEST_PAUSE_IN_NOISE))
    firsts, lasts = np.r_[starts[:1], starts[pauses + 1]], np.r_[ends[pauses], ends[-1:]]
    runs = zip(firsts.tolist(), lasts.tolist(), strict=True)
    return [(start, end) for start, end in runs if end - start >= _SHORTEST_SOUND]


def _add_margins(runs: list[tuple[int, int]], levels: Samples) -> list[Segment]:
    """Two neighbours share a short pause at its quietest point."""
    if not runs:
        return []
    levels = scipy.ndimage.uniform_filter1d(levels, 3)
    found, start = [], max(runs[0][0] - _MARGIN, 0)
    for (_, ends), (resumes, _) in pairwise(runs):
        quarter = (resumes - ends) // 4
        quietest = ends + quarter + int(levels[ends + quarter : resumes - quarter].argmin())
        found.append(Segment(start, min(ends + _MARGIN, quietest), (resumes - ends) / PER_SECOND))
        start = max(resumes - _MARGIN, quietest)
    return [*found, Segment(start, min(runs[-1][1] + _MARGIN, len(levels)), float("inf"))]


def is_voice(samples: Samples) -> bool:
    """Without a model: speech falls quiet between syllables, and a solo singer holds one clear pitch."""
    samples = samples[: len(samples) // FRAME * FRAME]
    levels = _measure_levels(samples)
    loud, inner = np.percentile(levels, 95), levels[_MARGIN:-_MARGIN]
    if len(inner) < PER_SECOND or (inner < loud - 20).mean() > 0.08:
        return True
    windows = np.lib.stride_tricks.sliding_window_view(samples, 2 * FRAME)[::FRAME][levels[:-1] > loud - 15]
    return bool((_measure_clarity(windows) > _CLEAR_PITCH).mean() > 0.45)


def _measure_clarity(windows: Samples) -> Samples:
    """The peak of each window's autocorrelation, for pitches from 70 Hz up: 1 if it repeats exactly."""

    def correlation(signal: Samples) -> Samples:
        lags = np.fft.irfft(np.abs(np.fft.rfft(signal, 4 * FRAME)) ** 2)[..., : RATE // 70]
        return np.asarray(lags / (lags[..., :1] + 1e-12), np.float32)

    taper = np.hanning(2 * FRAME).astype(np.float32)
    peaks = correlation((windows - windows.mean(axis=1, keepdims=True)) * taper) / correlation(taper)
    past_first_dip: Samples = np.where(np.minimum.accumulate(peaks, axis=1) < 0, peaks, 0).max(axis=1)
    return past_first_dip
