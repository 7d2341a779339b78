"""Decoded mono audio, where 1.0 is full scale. It is read a block at a time, so that length costs no memory."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, ClassVar

import numpy as np

from tts_datacheck.audio.decode import Samples
from tts_datacheck.core.messages import Message

_SAMPLE_BYTES = 4
_FULL_SCALE = 32767 / 32768


class UnusableError(Exception):
    """The clip cannot be saved. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Track:
    """A stretch of the mono samples in a file. Cutting it or changing its level rewrites nothing."""

    BLOCK: ClassVar[int] = 2**21  # 44 s at 48 kHz, so that an ordinary clip is one block

    file: IO[bytes]
    rate: int
    length: int
    start: int = 0
    base: int = 0  # the samples of other tracks that lie before it in the file
    headroom: float = 1.0  # what the samples are divided by, to lie within full scale
    gain: float = 1.0
    channels: int = 1  # of its source
    is_cut_off: bool = False  # its source ends before its header says that it should
    conversions: tuple[str, ...] = ()  # what decoding did, for the log of changes
    changes: tuple[str, ...] = ()  # what transforms did, after which features must be made again
    cured: tuple[str, ...] = ()  # the rules whose faults were taken out of it

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    def read(self, start: int, end: int) -> Samples:
        """Outside the track there is silence."""
        first, last = max(start, 0), min(end, self.length)
        self.file.seek((self.base + self.start + first) * _SAMPLE_BYTES)
        samples = np.frombuffer(self.file.read((last - first) * _SAMPLE_BYTES), np.float32)
        samples = samples / np.float32(self.headroom) * np.float32(self.gain)
        return samples if (first, last) == (start, end) else np.pad(samples, (first - start, end - last))

    def blocks(self, multiple_of: int = 1) -> Iterator[Samples]:
        size = self.BLOCK // multiple_of * multiple_of
        return (self.read(start, min(start + size, self.length)) for start in range(0, self.length, size))

    def cut(self, start: int, end: int) -> "Track":
        return replace(self, start=self.start + start, length=end - start)

    def between(self, start: float, end: float | None) -> "Track":
        """In seconds."""
        last = self.length if end is None else min(round(end * self.rate), self.length)
        return self.cut(round(start * self.rate), last)

    def excerpt(self, start: float, end: float | None) -> "Track":
        """As `between`, for times that a user gave."""
        part = self.between(start, end)
        if part.length <= 0:
            raise UnusableError(Message("a piece from {start:g} s would be empty", start=start))
        return part

    def rewritten(self, blocks: Iterable[Samples], rate: int | None = None) -> "Track":
        """With these samples in the place of its own, which stay as they are."""
        new = store(blocks, rate or self.rate, self.file)
        return replace(self, rate=new.rate, length=new.length, start=0, base=new.base, headroom=new.headroom, gain=1.0)

    def with_change(self, note: str) -> "Track":
        return replace(self, changes=(*self.changes, note))


def store(blocks: Iterable[Samples], rate: int, file: IO[bytes]) -> Track:
    """At the file's end. Resampling can overshoot, and turning the clip down a little beats clipping it."""
    peak, length, base = 0.0, 0, file.seek(0, os.SEEK_END) // _SAMPLE_BYTES
    for block in blocks:
        peak = max(peak, float(block.max(initial=0)) / _FULL_SCALE, -float(block.min(initial=0)))
        file.seek((base + length) * _SAMPLE_BYTES)  # the blocks may be read from this file too
        file.write(block.tobytes())
        length += len(block)
    return Track(file=file, rate=rate, length=length, base=base, headroom=peak * 1.001 if peak > 1 else 1)
