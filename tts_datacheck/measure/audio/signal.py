"""The signal probe: everything that needs the samples, in one streamed pass."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from tts_datacheck.audio.decode import DECODE_ERRORS, OpenAudio, Samples
from tts_datacheck.audio.loudness import LoudnessMeter
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track
from tts_datacheck.core import limits
from tts_datacheck.measure.audio.hum import HumMeter
from tts_datacheck.measure.audio.levels import LevelMeter
from tts_datacheck.measure.audio.spectrum import SpectrumMeter, loudest_channel

_PIECE_VALUES = 2**20
_QUIET_EDGE_DB = -20
_FLOOR_UNDER_NOISE_DB = 2  # the quietest frames of pure noise, against its mean


def probe_signal(path: str) -> dict[str, Any] | None:
    """None after an I/O failure, which may pass and so is never cached."""
    try:
        with AudioSource(path).open() as sound:
            return measure_sound(sound)
    except OSError:
        return None
    except DECODE_ERRORS:
        return {"decode_failed": True}


def measure_sound(sound: OpenAudio) -> dict[str, Any]:
    meters = _Meters(sound.rate, sound.channels, 1 / 128 if sound.sample_type.endswith(("U8", "S8")) else 1 / 32768)
    step = math.lcm(meters.levels.frame, meters.hum.factor)
    frames = max(_PIECE_VALUES // sound.channels // step, 1) * step
    try:
        for piece in sound.blocks(frames):
            meters.add(piece)
    except DECODE_ERRORS:
        return {"decode_failed": True, "decoded_samples": meters.samples}
    return meters.results()


def measure_track(track: Track) -> dict[str, Any]:
    def blocks(size: int) -> Iterator[Samples]:
        return (track.read(at, min(at + size, track.length))[:, None] for at in range(0, track.length, size))

    form = OpenAudio(container="WAV", sample_type="FLOAT", rate=track.rate, channels=1, samples=None, blocks=blocks)
    return measure_sound(form)


class _Meters:
    def __init__(self, rate: int, channels: int, step: float) -> None:
        self.levels = LevelMeter(rate, step)
        self.loudness = LoudnessMeter(rate, channels)
        self.spectrum = SpectrumMeter(rate)
        self.hum = HumMeter(rate)
        self.digest = xxhash.xxh3_128(f"{rate} {channels}".encode())
        self.samples, self.non_finite = 0, 0

    def add(self, piece: Samples) -> None:
        self.samples += len(piece)
        self.levels.add(piece)
        if not math.isfinite(self.levels.total) or self.levels.peak > limits.LARGEST_SAMPLE:
            self.non_finite += int(np.count_nonzero(~(np.abs(piece) <= limits.LARGEST_SAMPLE)))
        if self.non_finite:
            return  # any other figure would be plausible and wrong
        self.digest.update(piece.data)
        self.loudness.add(piece)
        self.spectrum.add(mono := loudest_channel(piece))
        self.hum.add(mono)

    def results(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"decode_failed": False, "decoded_samples": self.samples, "non_finite": self.non_finite}
        if self.non_finite:
            return facts
        snr_by_pauses = -math.inf
        if levels := self.levels.floor_and_mean():
            floor, mean = levels
            snr_by_pauses = 10 * math.log10(mean / floor) - _FLOOR_UNDER_NOISE_DB
            facts |= self.hum.results(self.levels, floor, mean)
            edges = self.levels.edges()
            # A test tone has no word or phrase to cut. Most clips end quietly, and are spared the question.
            if max(edges.values()) < _QUIET_EDGE_DB or not self.spectrum.is_one_tone():
                facts |= edges
        snr, cutoff = self.spectrum.results(snr_by_pauses)
        sound = {"loudness": self.loudness.loudness(), "snr": snr, "cutoff": cutoff, "digest": self.digest.hexdigest()}
        return facts | self.levels.results() | sound
