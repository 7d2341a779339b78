"""Operations on samples, where 1.0 is full scale. Each works a block at a time, so that length costs no memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO

import numpy as np
import soxr
from numpy.typing import NDArray

from tts_datacheck.audio.compiling import alone_at_first
from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.loudness import LoudnessMeter
from tts_datacheck.core import limits

BLOCK = 2**21  # 44 s at 48 kHz, so that an ordinary clip is one block
_SAMPLE_BYTES = 4
_LONGEST_GAP_SECONDS = 0.005
_SILENCE_DB = 40
_MARGIN_SECONDS = 0.1
_FULL_SCALE = 32767 / 32768
# A decoder's reconstruction overshoots the samples a little, so normalising stops at -1 dB.
_LOUDEST_PEAK = 10 ** (-1 / 20)


class UnusableError(Exception):
    """The clip cannot be saved. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Track:
    """A stretch of the mono samples in a file. Cutting it or changing its level rewrites nothing."""

    file: IO[bytes]
    rate: int
    length: int
    start: int = 0
    headroom: float = 1.0  # what the samples are divided by, to lie within full scale
    gain: float = 1.0

    def read(self, start: int, end: int) -> Samples:
        """Outside the track there is silence."""
        first, last = max(start, 0), min(end, self.length)
        self.file.seek((self.start + first) * _SAMPLE_BYTES)
        samples = np.frombuffer(self.file.read((last - first) * _SAMPLE_BYTES), np.float32)
        return np.pad(samples / np.float32(self.headroom) * np.float32(self.gain), (first - start, end - last))

    def blocks(self, multiple_of: int = 1) -> Iterator[Samples]:
        size = BLOCK // multiple_of * multiple_of
        return (self.read(start, min(start + size, self.length)) for start in range(0, self.length, size))

    def cut(self, start: int, end: int) -> "Track":
        return replace(self, start=self.start + start, length=end - start)

    def between(self, start: float, end: float) -> "Track":
        """In seconds."""
        return self.cut(round(start * self.rate), min(round(end * self.rate), self.length))

    def split(self, cuts: Iterable[float]) -> list["Track"]:
        """At these seconds of the whole file."""
        edges = [0, *(round(cut * self.rate) - self.start for cut in cuts), self.length]
        if any(start >= end for start, end in pairwise(edges)):
            raise UnusableError("trimming would leave nothing of one of its parts")
        return [self.cut(start, end) for start, end in pairwise(edges)]


def stored(blocks: Iterable[Samples], rate: int, file: IO[bytes]) -> Track:
    """Resampling can overshoot. Turning the clip down a little beats clipping it."""
    peak = 0.0
    for block in blocks:
        peak = max(peak, float(block.max(initial=0)) / _FULL_SCALE, -float(block.min(initial=0)))
        file.write(block.tobytes())
    return Track(file=file, rate=rate, length=file.tell() // _SAMPLE_BYTES, headroom=peak * 1.001 if peak > 1 else 1)


def holes_in(channels: Samples) -> NDArray[np.bool_]:
    return ~(np.abs(channels) < limits.LARGEST_SAMPLE)


def bridge(channels: Samples, rate: int) -> Samples:
    """Draw a straight line over NaN and infinite samples, if no gap is long enough to hear."""
    if not (bad := holes_in(channels)).any():
        return channels
    channels = channels.copy()
    for channel, holes in zip(channels.T, bad.T, strict=True):
        good = np.flatnonzero(~holes)
        gaps = np.diff(np.r_[-1, good, len(holes)]) - 1
        if not len(good) or gaps.max() > _LONGEST_GAP_SECONDS * rate:
            raise UnusableError("too much of it is NaN")
        channel[holes] = np.interp(np.flatnonzero(holes), good, channel[good])
    return channels


def mix_down(channels: Samples) -> Samples:
    mix: Samples = channels.mean(axis=1, dtype=np.float32)
    return mix


def resample(blocks: Iterable[Samples], rate: int, to: int) -> Iterator[Samples]:
    if rate == to:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, to, 1, quality="VHQ")
    yield from (stream.resample_chunk(np.ascontiguousarray(block)) for block in blocks)
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def trim(track: Track) -> Track:
    """As `librosa.effects.trim` does it, which needs the whole signal at once."""
    frame, hop = track.rate // 25, track.rate // 100
    size, padded = BLOCK // hop * hop, track.length + frame // 2 * 2
    spans = ((start, min(start + size - hop + frame, padded)) for start in range(0, padded - frame + 1, size))
    with alone_at_first("trim"):
        import librosa

        blocks = (track.read(start - frame // 2, end - frame // 2) for start, end in spans)
        levels = [librosa.feature.rms(y=block, frame_length=frame, hop_length=hop, center=False)[0] for block in blocks]
        decibels = librosa.amplitude_to_db(np.concatenate(levels), ref=np.max, top_db=None)
    loud, margin = np.flatnonzero(decibels > -_SILENCE_DB), int(_MARGIN_SECONDS * track.rate)
    start, end = max(int(loud[0]) * hop - margin, 0), min((int(loud[-1]) + 1) * hop + margin, track.length)
    return track.cut(start, end) if track.length - (end - start) > margin else track


def normalize(track: Track, lufs: float) -> Track:
    """As near to the loudness as the peak allows."""
    loudness = _loudness(track) if track.length >= 0.4 * track.rate else None
    if loudness is None or not math.isfinite(loudness):
        return track
    peak = max(float(np.abs(block).max()) for block in track.blocks())
    gain = min(10 ** ((lufs - loudness) / 20), _LOUDEST_PEAK / peak)
    return replace(track, gain=gain) if abs(20 * math.log10(gain)) > 0.1 else track


def _loudness(track: Track) -> float | None:
    """pyloudnorm needs the whole signal at once, so a long recording gets the scan's meter, which agrees with it."""
    if track.length <= BLOCK:
        import pyloudnorm

        return float(pyloudnorm.Meter(track.rate).integrated_loudness(track.read(0, track.length).astype(np.float64)))
    meter = LoudnessMeter(track.rate, 1)
    for block in track.blocks():
        meter.add(block[:, None])
    return meter.loudness()


def split_at_pauses(track: Track, longest_seconds: float) -> list[Track]:
    """Every sample ends up in one piece. Each cut is at the quietest fifth of a second that keeps both sides long."""
    hop = track.rate // 100
    longest, cuts = int(longest_seconds * track.rate) // hop - 1, [0]
    if track.length // hop <= longest:
        return [track]
    blocks = track.cut(0, track.length // hop * hop).blocks(hop)
    power = np.concatenate([np.square(block).reshape(-1, hop).mean(axis=1, dtype=np.float64) for block in blocks])
    quiet = np.convolve(power, np.hanning(21), "same")
    while len(power) - cuts[-1] > longest:
        low, high = cuts[-1] + longest // 4, min(cuts[-1] + longest, len(power) - longest // 4)
        cuts.append(high - 1 - int(quiet[low:high][::-1].argmin()))
    return [track.cut(start, end) for start, end in pairwise([*(cut * hop for cut in cuts), track.length])]
