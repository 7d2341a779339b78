"""Converts one clip. This runs on the workers, so it takes and returns plain values."""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import soundfile

from tts_datacheck.audio import waveform
from tts_datacheck.audio.decode import DECODE_ERRORS, OpenAudio, Samples, described, open_audio
from tts_datacheck.audio.waveform import Track, UnusableError
from tts_datacheck.core import limits, storage
from tts_datacheck.measure.audio.signal import measure_sound
from tts_datacheck.repair.jobs import ClipJob, Converted

_SCRATCH_IN_MEMORY = 32 * limits.MIB
_MOST_NAN = 0.01
_TYPE_NAMES = {"PCM_16": "16-bit", "PCM_32": "32-bit", "FLOAT": "float"}

Watch = Callable[[float], None]  # is told what share of the work is done, and may stop it by raising


def _unwatched(share: float) -> None: ...


@dataclass(frozen=True, kw_only=True)
class _Source:
    """What a first pass over the whole recording decides."""

    rate: int
    channels: int
    samples: int
    is_cut_off: bool
    has_holes: bool
    divisor: int
    kept_channel: int | None  # where a mix would cancel or halve the sound


def convert(job: ClipJob) -> Converted:
    try:
        with _scratch(job) as file:
            return _convert(job, file)
    except MemoryError:
        return Converted(error="there is not enough memory")
    except (UnusableError, OSError, *DECODE_ERRORS) as error:  # one bad clip must not cost the others their repair
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # no fault of the clip, whose row would be set aside for it
        return Converted(error=storage.reason(error))


def _scratch(job: ClipJob) -> IO[bytes]:
    """A long recording waits on the disk of its copy, since the system's temporary folder may be memory."""
    folder = next((str(parent) for parent in Path(job.destination).parents if job.write and parent.is_dir()), None)
    return SpooledTemporaryFile(_SCRATCH_IN_MEMORY, dir=folder)


def _convert(job: ClipJob, scratch: IO[bytes]) -> Converted:
    source = _surveyed(job.source)
    if source.is_cut_off:
        raise UnusableError("it ends before its header says that it should")
    track = _stored(job.source, source, job.rate, scratch)
    pieces, changes = _reshaped(track, job)
    if not (job.needed or changes):
        return Converted()
    steps = (*_steps(source, track.rate), f"{_TYPE_NAMES[job.sample_type]} WAV", *changes)
    return Converted(_write_all(pieces, job), steps, bool(changes))


@contextlib.contextmanager
def decode_clip(path: str, rate: int | None, folder: Path | None, watch: Watch) -> Iterator[Track]:
    """All that a recording holds, in mono. A long one waits in `folder`."""
    with SpooledTemporaryFile(_SCRATCH_IN_MEMORY, dir=str(folder) if folder else None) as scratch:
        yield _stored(path, _surveyed(path, lambda share: watch(share / 2)), rate, scratch, watch)


def _stored(path: str, source: _Source, rate: int | None, scratch: IO[bytes], watch: Watch = _unwatched) -> Track:
    rate = rate or source.rate
    mono = _mono(path, source, lambda share: watch((1 + share) / 2))
    track = waveform.stored(waveform.resample(mono, source.rate, rate), rate, scratch)
    if abs(track.length - source.samples * rate / source.rate) > 2:
        raise UnusableError("its copy came out at another length")
    return track


def _blocks(clip: OpenAudio, watch: Watch) -> Iterator[Samples]:
    size = waveform.BLOCK // clip.channels
    for number, block in enumerate(clip.pieces(size)):
        watch(min(number * size / (clip.samples or math.inf), 1))
        yield block


def _surveyed(path: str, watch: Watch = _unwatched) -> _Source:
    with open_audio(path) as clip:
        samples, peak, mix_power = 0, 0.0, 0.0
        holes, powers = np.zeros(clip.channels), np.zeros(clip.channels)
        for raw in _blocks(clip, watch):
            block = waveform.bridge(raw, clip.rate)
            if block is not raw:
                holes += waveform.holes_in(raw).sum(axis=0)
            samples, peak = samples + len(block), max(peak, float(np.abs(block).max()))
            powers += np.einsum("ij,ij->j", block, block, dtype=np.float64)
            mix_power += np.square(waveform.mix_down(block), dtype=np.float64).sum()
    if not samples:
        raise UnusableError("it holds no samples")
    if holes.max() > _MOST_NAN * samples:
        raise UnusableError("too much of it is NaN")
    return _Source(
        rate=clip.rate,
        channels=clip.channels,
        samples=samples,
        is_cut_off=not clip.length_guessed and (clip.samples or 0) - samples > limits.LENGTH_SLACK_SECONDS * clip.rate,
        has_holes=bool(holes.any()),
        divisor=32768 if peak > limits.LOUDEST_FLOAT else 1,
        kept_channel=None if mix_power >= 0.4 * powers.max() else int(powers.argmax()),
    )


def _mono(path: str, source: _Source, watch: Watch) -> Iterator[Samples]:
    with open_audio(path) as clip:
        for raw in _blocks(clip, watch):
            block = waveform.bridge(raw, clip.rate) / np.float32(source.divisor)
            yield waveform.mix_down(block) if source.kept_channel is None else block[:, source.kept_channel]


def _steps(source: _Source, rate: int) -> Iterator[str]:
    if source.has_holes:
        yield "NaN samples bridged"
    if source.channels > 1:
        yield "mixed to mono" if source.kept_channel is None else "loudest channel kept, as a mix would weaken it"
    if rate != source.rate:
        yield f"{source.rate} to {rate} Hz"


def _reshaped(track: Track, job: ClipJob) -> tuple[list[Track], list[str]]:
    """The changes that the user opted into."""
    changes = []
    if job.trim and (short := waveform.trim(track)) is not track:
        changes.append(f"{(track.length - short.length) / track.rate:.2f} s of silence trimmed")
        track = short
    if job.loudness is not None and (even := waveform.normalize(track, job.loudness)) is not track:
        changes.append(f"level changed by {20 * math.log10(even.gain):+.1f} dB")
        track = even
    pieces = waveform.split_at_pauses(track, job.longest_seconds) if job.longest_seconds else track.split(job.cuts)
    if len(pieces) > 1:
        changes.append(f"cut into {len(pieces)} pieces")
    return pieces, changes


def _write_all(pieces: list[Track], job: ClipJob) -> dict[str, dict[str, Any]]:
    """All of the pieces, or none."""
    stem, written = job.destination.removesuffix(".wav"), {}
    try:
        for number, piece in enumerate(pieces, 1):
            name = f"{stem}_part{number:03d}.wav" if len(pieces) > 1 else job.destination
            written[name] = _write(piece, job, name)
    except BaseException:
        for name in written if job.write else ():
            with contextlib.suppress(OSError):
                os.unlink(name)
        raise
    return written


def _write(track: Track, job: ClipJob, name: str) -> dict[str, Any]:
    """The copy is read back and measured before it gets its name."""
    with _scratch(job) as file:
        encode(track, job.sample_type, file)
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with soundfile.SoundFile(file, "r") as written:
            facts = measure_sound(described(written))
        if facts["decoded_samples"] != track.length:
            raise UnusableError("its copy came out at another length")
        if job.write:
            file.seek(0)
            with storage.replacing(Path(name)) as copy:
                shutil.copyfileobj(file, copy)
    header = {"state": "ok", "bytes": size, "container": "WAV", "sample_type": job.sample_type, "decodes": True}
    return header | {"rate": track.rate, "channels": 1, "samples": track.length} | facts


def encode(track: Track, sample_type: str, file: IO[bytes]) -> None:
    with soundfile.SoundFile(file, "w", track.rate, 1, sample_type, format="WAV") as wav:
        for block in track.blocks():
            # libsndfile scales by 32767 on the way out and 32768 on the way in, which would change every sample.
            wav.write(np.rint(block * 32768).clip(-32768, 32767).astype(np.int16) if sample_type == "PCM_16" else block)
    # A float file's PEAK chunk holds the time of writing, so that no two repairs would be equal.
    file.seek(0)
    if (at := file.read(100).partition(b"data")[0].find(b"PEAK")) >= 0:
        file.seek(at + 12)
        file.write(bytes(4))
