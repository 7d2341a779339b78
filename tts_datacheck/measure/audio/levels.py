"""Peak, offset, clipping and silence, gathered piece by piece."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.compiling import IN_ANY_ORDER, compiled
from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.track import Track

FRAMES_PER_SECOND = 50
_SILENCE_BELOW_LOUDEST = 10 ** (-40 / 10)
_ENVELOPE_POINTS = 48
_CLICK_FRAMES, _ALONE_FRAMES = 3, 25  # a click has no more frames of sound, and so many around it
_AT_THE_TOP, _FEWEST_AT_THE_TOP = 0.9995, 6
_HEX_DIGITS = bytes.maketrans(bytes(range(16)), b"0123456789abcdef")


@compiled("UniTuple(f8, 2)(f4[::1])", IN_ANY_ORDER, releases_gil=False)
def _sums(values: Samples) -> tuple[float, float]:
    """Of the values, and of their squares. Loops here use an index, as no other kind gets vector instructions."""
    total = squares = np.float32(0)
    for at in range(len(values)):
        total += values[at]
        squares += values[at] * values[at]
    return float(total), float(squares)


@compiled("i8(f4[::1], f4, f4)")
def _count_beyond(values: Samples, low: float, high: float) -> int:
    count = np.int32(0)
    for at in range(len(values)):
        count = np.int32(count + np.int32((values[at] <= low) | (values[at] >= high)))
    return int(count)


@compiled("i8(f4[:], f8, f8, f8)")
def _flat_tops(signal: Samples, side: float, level: float, step: float) -> int:
    """Samples in a run at the extreme of one `side`, at any level: a clipped take is often turned down afterwards."""
    if side * level < 64 * step:
        return 0
    edge, at_level, flat, run = np.float32(side * level * _AT_THE_TOP), 0, 0, 0
    for at in range(len(signal) + 1):
        if at < len(signal) and side * signal[at] >= edge:
            run += 1
        elif run:
            # The round top of a low note also stays level for a few samples, but leaves it gently.
            before, after = signal[max(at - run - 1, 0)], signal[min(at, len(signal) - 1)]
            is_sharp = max(abs(before - level), abs(after - level)) > max(abs(level) * 0.005, 8 * step)
            if run >= 3 and is_sharp:
                flat += run
            at_level, run = at_level + run, 0
    return flat if at_level >= _FEWEST_AT_THE_TOP else 0


@compiled("i8(f4[:, ::1], f8, f8, f8)")
def _count_clipped(piece: Samples, top: float, bottom: float, step: float) -> int:
    flat = 0
    if _count_beyond(piece.ravel(), bottom * _AT_THE_TOP, top * _AT_THE_TOP) >= _FEWEST_AT_THE_TOP:
        for channel in range(piece.shape[1]):
            flat += _flat_tops(piece[:, channel], 1, top, step) + _flat_tops(piece[:, channel], -1, bottom, step)
    return flat


@compiled("UniTuple(f8, 2)(f4[::1], i8, f4[::1])", releases_gil=False)
def _measure_frames(values: Samples, width: int, powers: Samples) -> tuple[float, float]:
    """Fills their `powers`. Gives the sum of all values, and the variance of the frames' means."""
    total, swing, frames = 0.0, 0.0, max(len(powers), 1)
    for frame in range(len(powers)):
        own, squares = _sums(values[frame * width : (frame + 1) * width])
        powers[frame] = max(squares / width - (own / width) ** 2, 0)
        total, swing = total + own, swing + (own / width) ** 2
    return total + _sums(values[len(powers) * width :])[0], swing / frames - (total / width / frames) ** 2


@compiled("i8(b1[:])", releases_gil=False)
def _find_start(has_sound: NDArray[np.bool_]) -> int:
    """The first frame of sound. A click by itself, as of the mouse that starts a recording, is none."""
    for frame in range(len(has_sound)):
        if has_sound[frame] and has_sound[frame : frame + _ALONE_FRAMES].sum() > _CLICK_FRAMES:
            return frame
    return int(has_sound.argmax())


@compiled("UniTuple(i8, 4)(f4[::1], f4, u1[::1])", releases_gil=False)
def _find_silences(power: Samples, loudest: float, envelope: NDArray[np.uint8]) -> tuple[int, int, int, int]:
    """Frames before the sound, after it, in its longest pause, and with sound. Fills the `envelope` with 0 to 15."""
    has_sound = power >= loudest * _SILENCE_BELOW_LOUDEST
    before, after = _find_start(has_sound), _find_start(has_sound[::-1])
    last, pause, active = before, 0, 0
    for frame in range(before, len(power) - after):
        if has_sound[frame]:
            pause, last, active = max(pause, frame - last - 1), frame, active + 1
    for point in range(len(envelope)):
        start, most = point * len(power) // len(envelope), 0.0
        for frame in range(start, max((point + 1) * len(power) // len(envelope), start + 1)):
            most = max(most, power[frame])
        envelope[point] = math.sqrt(most / loudest) * 15 + 0.5
    return before, after, pause, active


class LevelMeter:
    def __init__(self, rate: int, step: float) -> None:
        """`step` is the distance between two sample values."""
        self.frame = max(rate // FRAMES_PER_SECOND, 1)
        self.frame_seconds = self.frame / rate
        self.step = step
        self.count, self.total, self.peak, self.clipped = 0, 0.0, 0.0, 0
        self.powers: list[Samples] = []
        self.sway = 0.0  # the power of what changes too slowly to show within a frame
        self.head = self.tail = np.zeros((0, 1), np.float32)

    def add(self, piece: Samples) -> None:
        """A sample that is not finite makes the `total` so, and all else meaningless."""
        edge = self.frame // 4 + 1
        self.head = self.head if self.count else piece[: self.frame // 10 + 1]
        self.tail = piece[-edge:] if len(piece) >= edge or not self.count else self.tail
        self.powers.append(np.empty(len(piece) // self.frame, np.float32))
        total, sway = _measure_frames(piece.ravel(), self.frame * piece.shape[1], self.powers[-1])
        top, bottom = float(piece.max()), float(piece.min())
        self.count, self.total = self.count + piece.size, self.total + total
        self.peak, self.sway = max(self.peak, top, -bottom), max(self.sway, sway)
        self.clipped += _count_clipped(piece, top, bottom, self.step)

    def results(self) -> dict[str, Any]:
        if not self.count:
            return {"peak": 0.0}
        facts = {"peak": self.peak, "dc": self.total / self.count, "clipped": self.clipped / self.count}
        return facts | self._silences() if len(self.audible) else facts

    @cached_property
    def power(self) -> Samples:
        """Of each frame, once all pieces are in."""
        return np.concatenate(self.powers) if self.powers else np.zeros(0, np.float32)

    @cached_property
    def audible(self) -> Samples:
        """The powers in order, digital silence aside."""
        return np.sort(self.power[self.power > 1e-12])

    def floor_and_mean(self) -> tuple[float, float] | None:
        """Powers. Whatever is steady is no louder than the floor, which is the clip's quietest moments."""
        count = len(self.audible)
        return (float(self.audible[count // 25 + 1]), _sums(self.audible)[0] / count) if count >= 10 else None

    def edges(self) -> dict[str, float]:
        """The first 2 ms and the last 5, in dB against the clip's loud moments. A whole word can start that fast."""
        loud, offset = float(self.audible[len(self.audible) * 19 // 20]), self.total / self.count
        edges = {"start_level": (self.head - offset).ravel(), "end_level": (self.tail - offset).ravel()}
        return {name: 10 * math.log10(_sums(edge)[1] / edge.size / loud + 1e-12) for name, edge in edges.items()}

    def silent_frames(self) -> tuple[int, int]:
        """Before the sound, and after it."""
        return _find_silences(self.power, float(self.audible[-1]), np.empty(0, np.uint8))[:2]

    def _silences(self) -> dict[str, Any]:
        envelope = np.empty(_ENVELOPE_POINTS, np.uint8)
        frames = _find_silences(self.power, float(self.audible[-1]), envelope)
        names = ("leading_silence", "trailing_silence", "longest_pause", "active_seconds")
        seconds = {name: count * self.frame_seconds for name, count in zip(names, frames, strict=True)}
        return seconds | {"envelope": envelope.tobytes().translate(_HEX_DIGITS).decode()}


def measure_levels(track: Track) -> LevelMeter:
    meter = LevelMeter(track.rate, 1 / 32768)
    for block in track.blocks(meter.frame):
        meter.add(block[:, None])
    return meter


def share_clipped(track: Track) -> float:
    meter = measure_levels(track)
    return meter.clipped / max(meter.count, 1)
