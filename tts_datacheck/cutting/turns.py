"""Keeps a second voice out of the clips: by a cut where the speaker changes, or else by holding the clip back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, starmap, zip_longest

import msgspec
import polars as pl

from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.track import Track
from tts_datacheck.audio.transcode import Watch
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece, Recording
from tts_datacheck.measure.executors import map_on_threads
from tts_datacheck.rules import acoustics
from tts_datacheck.rules.registry import Thresholds
from tts_datacheck.speech import voices
from tts_datacheck.speech.probes import VOICES

SECOND_VOICE = "A second voice is heard in it"


def with_turns(recording: Recording, watch: Watch, threads: int) -> Recording:
    def read(start: float, end: float) -> Samples:
        watch(start / recording.track.seconds)
        return _read(recording, start, end)

    pauses = [(one.end / PER_SECOND, other.start / PER_SECOND) for one, other in pairwise(recording.segments)]
    turns = voices.find_turns(read, pauses, threads)
    marked = [replace(item, ends_turn=pause in turns) for item, pause in zip_longest(recording.segments, pauses)]
    return replace(recording, segments=marked)


def measure_voices(track: Track, pieces: Sequence[Piece], watch: Watch, threads: int) -> list[dict[str, float]]:
    def read(number: int, piece: Piece) -> Samples:
        watch((number + 1) / len(pieces))
        return _read(Recording(track, []), piece.start, piece.end)

    return list(map_on_threads(voices.find_second_voice, starmap(read, enumerate(pieces)), threads))


def hold_back_second_voices(
    pieces: Sequence[Piece], heard: Sequence[dict[str, float]], limits: Thresholds
) -> list[Piece]:
    are_mixed = pl.DataFrame(heard, dict(VOICES.fills)).select(acoustics.two_voices(limits).where).to_series()
    return [
        msgspec.structs.replace(piece, fault=piece.fault or SECOND_VOICE) if is_mixed else piece
        for piece, is_mixed in zip(pieces, are_mixed, strict=True)
    ]


def _read(recording: Recording, start: float, end: float) -> Samples:
    return recording.read(Segment(round(start * PER_SECOND), round(end * PER_SECOND), 0))
