"""Peak, offset, clipping and silence, gathered piece by piece."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.track import Track

FRAMES_PER_SECOND = 50
_SILENCE_BELOW_LOUDEST = 10 ** (-40 / 10)
_ENVELOPE_POINTS = 48
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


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

    def add(self, piece: Samples, top: float, bottom: float) -> None:
        self.peak = max(self.peak, top, -bottom)
        edge = self.frame // 4 + 1
        self.head = self.head if self.count else piece[: self.frame // 10 + 1]
        self.tail = piece[-edge:] if len(piece) >= edge or not self.count else self.tail
        for channel in piece.T:
            self.clipped += self._flat_tops(channel, top) + self._flat_tops(channel, bottom)
        width = self.frame * piece.shape[1]
        frames = piece.reshape(-1)[: piece.size // width * width].reshape(-1, width)
        means = frames @ np.full(width, 1 / width, np.float32)
        self.powers.append(np.maximum((frames[:, None] @ frames[..., None]).ravel() / width - means**2, 0))
        self.sway = max(self.sway, float(means.var()) if len(means) else 0)
        self.total += float(means.sum()) * width + float(piece.reshape(-1)[frames.size :].sum())
        self.count += piece.size

    def _flat_tops(self, signal: Samples, level: float) -> int:
        """Samples in a run at the extreme value, at any level: a clipped take is often turned down afterwards."""
        if abs(level) < 64 * self.step:
            return 0
        edge = level * 0.9995
        is_at_level = signal >= edge if level > 0 else signal <= edge
        if np.count_nonzero(is_at_level) < 6:
            return 0
        at_level = np.flatnonzero(is_at_level)
        breaks = np.flatnonzero(np.diff(at_level) > 1)
        starts, ends = at_level[np.r_[0, breaks + 1]], at_level[np.r_[breaks, -1]]
        lengths = ends - starts + 1
        # The round top of a low note also stays level for a few samples, but leaves it gently.
        around = signal[np.maximum(starts - 1, 0)], signal[np.minimum(ends + 1, len(signal) - 1)]
        drop = np.maximum(np.abs(around[0] - level), np.abs(around[1] - level))
        return int(lengths[(lengths >= 3) & (drop > max(abs(level) * 0.005, 8 * self.step))].sum())

    def results(self) -> dict[str, Any]:
        if not self.count:
            return {"peak": 0.0}
        facts = {"peak": self.peak, "dc": self.total / self.count, "clipped": self.clipped / self.count}
        return facts | self._silences(self.power) if len(self.audible) else facts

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
        return (float(self.audible[count // 25 + 1]), float(self.audible.sum()) / count) if count >= 10 else None

    def edges(self) -> dict[str, float]:
        """The first 2 ms and the last 5, in dB against the clip's loud moments. A whole word can start that fast."""
        loud, offset = float(self.audible[len(self.audible) * 19 // 20]), self.total / self.count
        edges = {"start_level": self.head - offset, "end_level": self.tail - offset}
        return {name: 10 * math.log10(np.vdot(edge, edge) / edge.size / loud + 1e-12) for name, edge in edges.items()}

    def _silences(self, power: Samples) -> dict[str, Any]:
        loud = np.flatnonzero(power >= power.max() * _SILENCE_BELOW_LOUDEST)
        slices = np.maximum.reduceat(power, np.arange(_ENVELOPE_POINTS) * len(power) // _ENVELOPE_POINTS)
        digits = (np.sqrt(slices / power.max()) * 15 + 0.5).astype(np.intp)
        return {
            "leading_silence": float(loud[0] * self.frame_seconds),
            "trailing_silence": float((len(power) - 1 - loud[-1]) * self.frame_seconds),
            "longest_pause": float(((loud[1:] - loud[:-1]).max(initial=1) - 1) * self.frame_seconds),
            "active_seconds": len(loud) * self.frame_seconds,
            "envelope": _HEX_DIGITS[digits].tobytes().decode(),
        }


def share_clipped(track: Track) -> float:
    meter = LevelMeter(track.rate, 1 / 32768)
    for block in track.blocks():
        meter.add(block[:, None], float(block.max()), float(block.min()))
    return meter.clipped / max(meter.count, 1)
