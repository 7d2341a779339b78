"""Peak, offset, clipping and silence, gathered piece by piece."""

from typing import Any

import numpy as np

from tts_datacheck.measure.audio.decode import Samples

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

    def add(self, piece: Samples, top: float, bottom: float) -> None:
        self.peak = max(self.peak, top, -bottom)
        for channel in piece.T:
            self.clipped += self._flat_tops(channel, top) + self._flat_tops(channel, bottom)
        width = self.frame * piece.shape[1]
        frames = piece.reshape(-1)[: piece.size // width * width].reshape(-1, width)
        means = frames @ np.full(width, 1 / width, np.float32)
        self.powers.append(np.maximum(np.einsum("ij,ij->i", frames, frames) / width - means**2, 0))
        self.total += float(means.sum()) * width + float(piece.reshape(-1)[frames.size :].sum())
        self.count += piece.size

    def _flat_tops(self, signal: Samples, level: float) -> int:
        """Samples in a run at the extreme value, at any level: a clipped take is often turned down afterwards."""
        if abs(level) < 64 * self.step:
            return 0
        edge = level * 0.9995
        at_level = np.flatnonzero(signal >= edge if level > 0 else signal <= edge)
        if len(at_level) < 6:
            return 0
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
        power = np.concatenate(self.powers)
        return facts | self._silences(power) if len(power) and power.max() > 0 else facts

    def snr_by_pauses(self) -> float | None:
        """Steady noise is no louder than the clip's quietest moments, digital silence aside."""
        power = np.concatenate(self.powers) if self.powers else np.zeros(0)
        audible = np.sort(power[power > 1e-12])
        if len(audible) < 10:
            return None
        # The quietest frames of pure noise lie about 2 dB under its mean.
        return float(10 * np.log10(audible.mean() / audible[len(audible) // 25 + 1])) - 2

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
