"""Long recordings that are joined from known parts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.builders import RATE, write
from tests.voice import spoken


@dataclass(frozen=True)
class Part:
    text: str | None
    start: float
    end: float


def room(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, int(seconds * RATE))


def song(seconds, pitch=220):
    """One sung phrase: a vowel with vibrato."""
    time = np.arange(int(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.01 * np.sin(2 * np.pi * 5 * time))) / RATE
    voice = sum(np.sin(number * phase) / number**1.5 for number in range(1, 20))
    return 0.2 * voice * np.minimum(np.minimum(time, time[::-1]) / 0.05, 1)


def band(seconds):
    """Chords over a cymbal."""
    time = np.arange(int(seconds * RATE)) / RATE
    chords = sum(np.sin(2 * np.pi * pitch * time) for pitch in (131, 185, 233, 311, 415, 587))
    return 0.04 * chords + np.random.default_rng(1).normal(0, 0.04, len(time)) * (1 - 2 * time % 1)


def record(path, *items, pause=0.5, script=None):
    """Each item is one of the sample's sentences, or samples."""
    signal, parts = room(pause), []
    for item in items:
        text, sound = (item, spoken(item)) if isinstance(item, str) else (None, item)
        parts.append(Part(text, len(signal) / RATE, (len(signal) + len(sound)) / RATE))
        signal = np.concatenate([signal, sound, room(pause)])
    write(path, signal)
    if script is not None:
        Path(path).with_suffix(".txt").write_text(script, encoding="utf-8")
    return parts


def under(clip, parts):
    """The parts whose middles a clip holds."""
    return [part for part in parts if clip.start < (part.start + part.end) / 2 < clip.end]
