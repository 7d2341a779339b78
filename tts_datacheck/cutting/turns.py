"""Keeps a second voice out of the clips: by a cut where the speaker changes, or else by holding the clip back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise, starmap, zip_longest

import msgspec
import numpy as np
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
_MIDDLE_FRAMES = int(voices.WINDOW_SECONDS / 2 * PER_SECOND)


def with_turns(recording: Recording, watch: Watch, threads: int) -> Recording:
    def read(start: float, end: float) -> Samples:
        watch(start / recording.track.seconds)
        return _read(recording, start, end)

    pauses = [(one.end / PER_SECOND, other.start / PER_SECOND) for one, other in pairwise(recording.segments)]
    turns = voices.find_turns(read, pauses, threads)
    marked = [replace(item, ends_turn=pause in turns) for item, pause in zip_longest(recording.segments, pauses)]
    return replace(recording, segments=marked)


def confirm_turns(recording: Recording, threads: int) -> tuple[float, ...]:
    """The seconds of those marked turns at which the passages on both sides differ in their middles too.

    Around a pause, one speaker's change of tone can pass for a turn.
    """
    ends = [at + 1 for at, item in enumerate(recording.segments) if item.ends_turn]
    passages = (recording.segments[start:end] for start, end in pairwise([0, *ends, None]))
    middles = (_read_middle(recording, passage) for passage in passages) if ends else ()
    differ = map_on_threads(voices.are_two_voices, pairwise(middles), threads)
    return tuple(recording.segments[end - 1].end / PER_SECOND for end in compress(ends, differ))


def _read_middle(recording: Recording, passage: Sequence[Segment]) -> Samples:
    """Half a window of its sound, without the long pauses."""
    frames = np.concatenate([np.arange(item.start, item.end) for item in passage])
    first, last = frames[max(len(frames) - _MIDDLE_FRAMES, 0) // 2 :][:_MIDDLE_FRAMES][[0, -1]].tolist()
    own = (Segment(max(item.start, first), min(item.end, last + 1), 0) for item in passage)
    return np.concatenate([recording.read(item) for item in own if item.start < item.end])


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
