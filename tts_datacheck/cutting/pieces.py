"""A recording as the cutting sees it, and the pieces that come of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.track import Track
from tts_datacheck.audio.transcode import Watch, resample
from tts_datacheck.core.messages import Message
from tts_datacheck.cutting import pauses
from tts_datacheck.cutting.lengths import cut_at_pauses
from tts_datacheck.cutting.pauses import PER_SECOND, Segment, is_voice
from tts_datacheck.trainers.base import Lengths

_REST = 0.3
_BLOCK_SECONDS = 30
NO_VOICE = "It sounds like music or noise, or a voice over them"


@dataclass(frozen=True)
class Recording:
    track: Track
    segments: list[Segment]

    def blocks(self, segment: Segment) -> Iterator[Samples]:
        """At `pauses.RATE`."""
        part = self.track.between(segment.start / PER_SECOND, segment.end / PER_SECOND)
        return resample(part.blocks(), part.rate, pauses.RATE)

    def read(self, segment: Segment) -> Samples:
        return np.concatenate(list(self.blocks(segment)))


def find_pauses(track: Track, detects_speech: bool, watch: Watch) -> Recording:
    size = _BLOCK_SECONDS * track.rate

    def read(start: int) -> Samples:
        watch(start / track.length)
        return track.read(start, min(start + size, track.length))

    blocks = resample(map(read, range(0, track.length, size)), track.rate, pauses.RATE)
    return Recording(track, pauses.find_segments(pauses.measure_contour(blocks, detects_speech)))


class Piece(msgspec.Struct, frozen=True, omit_defaults=True):
    """Times are in seconds."""

    start: float
    end: float
    text: str | None = None
    confidence: float | None = None  # from 0 to 1, if the text is only what the recogniser heard
    fault: str | None = None  # why it is held back for review


def make_piece(
    segment: Segment,
    lengths: Lengths,
    text: str | None = None,
    confidence: float | None = None,
    fault: str | None = None,
) -> Piece:
    start, end = round(segment.start / PER_SECOND, 3), round(segment.end / PER_SECOND, 3)
    if end - start > lengths.limit:
        fault = fault or Message("It runs for {seconds:.0f} s without a pause to cut at", seconds=end - start)
    if end - start < lengths.shortest:
        fault = fault or Message("It is under {seconds:g} s long, with long pauses around it", seconds=lengths.shortest)
    return Piece(start, end, text, confidence, fault)


def cut_at_rests(recording: Recording, lengths: Lengths, speech: Sequence[Segment]) -> Iterator[Piece]:
    """For a trainer that needs no text. The model that found `speech` loses sung notes, so it is only a last resort."""
    for span in cut_at_pauses(recording.segments, lengths, _REST):
        has_voice = _has_voice(recording, span, lengths)
        whole = make_piece(span, lengths, fault=None if has_voice else NO_VOICE)
        finer = _within(span, speech) if whole.fault else []
        if not finer and has_voice and whole.end - whole.start > lengths.limit:
            finer = _search_again(recording, span)
        yield from [make_piece(part, lengths) for part in cut_at_pauses(finer, lengths, _REST)] or [whole]


def _search_again(recording: Recording, span: Segment) -> list[Segment]:
    """For a voice that seems never to pause. Empty if it really does not."""
    found = pauses.find_segments_in_uneven_noise(recording.blocks(span))
    moved = [replace(item, start=span.start + item.start, end=span.start + item.end) for item in found]
    return _within(span, moved) if len(moved) > 1 else []


def _within(span: Segment, segments: Sequence[Segment]) -> list[Segment]:
    inside = (item for item in segments if span.start <= (item.start + item.end) // 2 < span.end)
    return [replace(item, start=max(item.start, span.start), end=min(item.end, span.end)) for item in inside]


def _has_voice(recording: Recording, span: Segment, lengths: Lengths) -> bool:
    head = Segment(span.start, min(span.end, span.start + int(lengths.limit * PER_SECOND)), span.pause)
    return is_voice(recording.read(head))
