"""Makes clips of sources: converted, cut out, joined or split. This runs on the workers."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import soundfile

from tts_datacheck.audio import transcode
from tts_datacheck.audio.decode import DECODE_ERRORS, describe_soundfile
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track, UnusableError
from tts_datacheck.core import storage
from tts_datacheck.core.messages import Message
from tts_datacheck.repair.jobs import ClipJob, ClipResult, NewClip, WrittenClip

_TYPE_NAMES = {"PCM_16": "16-bit", "PCM_32": "32-bit", "FLOAT": "float"}


def run_job(job: ClipJob) -> ClipResult:
    written: list[WrittenClip] = []
    try:
        for clip in _make_clips(job):
            written.append(clip)
        return ClipResult(written)
    except (UnusableError, OSError, MemoryError, *DECODE_ERRORS) as error:  # one bad clip must not stop the repair
        for clip in written if job.staging else ():
            with suppress(OSError):
                clip.staged.unlink()
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # no fault of the clip, whose row would be set aside for it
        return ClipResult(
            error=Message("there is not enough memory") if isinstance(error, MemoryError) else storage.reason(error)
        )


def _make_clips(job: ClipJob) -> Iterator[WrittenClip]:
    with ExitStack() as stack:
        files, rate = dict[AudioSource, Track](), job.rate
        is_cleaned = any(clip.cleaning for clip in job.clips)
        for file in dict.fromkeys(source.whole for clip in job.clips for source in clip.sources):
            files[file] = stack.enter_context(transcode.decode_track(file, None if is_cleaned else rate, job.staging))
            rate = rate or files[file].rate
        for clip in job.clips:
            parts = [clip.cleaning(part) if clip.cleaning else part for part in _cut_out(clip.sources, files)]
            yield from _finish(_join([transcode.at_rate(part, rate or part.rate) for part in parts]), clip, job)


def _join(parts: Sequence[Track]) -> Track:
    if len(parts) == 1:
        return parts[0]
    joined = parts[0].rewritten(block for part in parts for block in part.blocks())
    return replace(joined, cured=tuple(rule for part in parts for rule in part.cured))


def _cut_out(sources: Sequence[AudioSource], files: dict[AudioSource, Track]) -> list[Track]:
    parts = [files[source.whole].excerpt(source.start, source.end) for source in sources]
    if len(sources) == 1 and sources[0].is_whole and parts[0].is_cut_off:  # a copy's new header would hide that
        raise UnusableError("it ends before its header says that it should")
    return parts


def _finish(track: Track, clip: NewClip, job: ClipJob) -> Iterator[WrittenClip]:
    for transform in clip.transforms:
        track = transform(track)
    parts = clip.split(track) if clip.split else [track]
    if len(parts) > 1:
        for number, part in enumerate(parts, 1):
            place = f"{clip.place.removesuffix('.wav')}_part{number:03d}.wav"
            yield _write(part.with_change(Message("cut into {count} pieces", count=len(parts))), place, job)
    elif clip.needed or track.changes:
        yield _write(track, clip.place, job)


def _write(track: Track, place: str, job: ClipJob) -> WrittenClip:
    """The copy is read back and measured before it is kept."""
    from tts_datacheck.measure.audio.signal import measure_sound  # with numba, which only a worker needs

    staged = (job.staging or Path()) / f"{secrets.token_hex(8)}.wav"
    with transcode.open_scratch(job.staging) as file:
        transcode.encode(track, job.sample_type, file)
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with soundfile.SoundFile(file, "r") as written:
            facts = measure_sound(describe_soundfile(written))
        if facts["decoded_samples"] != track.length:
            raise UnusableError("its copy came out at another length")
        if job.staging:
            file.seek(0)
            with storage.replacing(staged) as copy:
                shutil.copyfileobj(file, copy)
    facts |= {"state": "ok", "bytes": size, "container": "WAV", "sample_type": job.sample_type, "decodes": True}
    facts |= {"rate": track.rate, "channels": 1, "samples": track.length}
    steps = (*track.conversions, Message("{sample_type} WAV", sample_type=_TYPE_NAMES[job.sample_type]), *track.changes)
    return WrittenClip(
        place=place, staged=staged, facts=facts, steps=steps, is_changed=bool(track.changes), cured=track.cured
    )
