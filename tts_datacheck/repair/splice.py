"""Makes clips of stretches of others. This runs on the workers, so it takes and returns plain values."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import soundfile

from tts_datacheck.audio.decode import DECODE_ERRORS
from tts_datacheck.audio.waveform import Track, UnusableError
from tts_datacheck.core import storage
from tts_datacheck.repair.jobs import ClipJob, Converted, SourceSegment, Splice
from tts_datacheck.repair.transcode import convert, decode_clip


def splice(work: Splice) -> list[Converted]:
    """One result for each clip, or just one with the error."""
    first = work.clips[0][0]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tracks, rate = dict[str, Track](), first.rate
        try:
            for source in dict.fromkeys(stretch.source for _, stretches in work.clips for stretch in stretches):
                tracks[source] = stack.enter_context(decode_clip(source, rate, folder, lambda share: None))
                rate = tracks[source].rate
            parts = [[_part(tracks[item.source], item) for item in stretches] for _, stretches in work.clips]
        except (UnusableError, OSError, *DECODE_ERRORS) as error:
            return [Converted(error=storage.reason(error))]
        return [_joined(job, own, folder / "joined.wav") for (job, _), own in zip(work.clips, parts, strict=True)]


def _part(track: Track, stretch: SourceSegment) -> Track:
    start = round(stretch.start * track.rate)
    end = track.length if stretch.end is None else min(round(stretch.end * track.rate), track.length)
    if start >= end:
        raise UnusableError(f"a piece from {stretch.start:g} s would be empty")
    return track.cut(start, end)


def _joined(job: ClipJob, parts: list[Track], scratch: Path) -> Converted:
    with scratch.open("wb") as file, soundfile.SoundFile(file, "w", parts[0].rate, 1, "FLOAT", format="WAV") as wav:
        for part in parts:
            for block in part.blocks():
                wav.write(block)
    return convert(replace(job, source=str(scratch)))
