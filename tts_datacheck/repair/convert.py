"""Converts one clip. This runs on the workers, so it takes and returns plain values."""

import io
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from tts_datacheck.core import limits, storage
from tts_datacheck.measure.audio.decode import DECODE_ERRORS, Samples, open_audio, read_all
from tts_datacheck.measure.audio.riff import HEAD_BYTES, read_wav
from tts_datacheck.measure.audio.signal import measure_sound
from tts_datacheck.repair import sound
from tts_datacheck.repair.sound import UnusableError

_FFMPEG_SECONDS = 600
# Playlists and the like could make ffmpeg open other files, or the network.
_FFMPEG_INPUT = ("-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,asf,aac,amr")
_TYPE_NAMES = {"PCM_16": "16-bit", "PCM_32": "32-bit", "FLOAT": "float"}


@dataclass(frozen=True)
class Job:
    source: str
    destination: str  # pieces get a number before the extension
    rate: int | None
    sample_type: str
    needed: bool  # if not, nothing is written unless an option changes the sound
    trim: bool = False
    loudness: float | None = None
    longest_seconds: float | None = None
    write: bool = True


@dataclass(frozen=True)
class Converted:
    """`pieces` maps each new file to its columns."""

    pieces: dict[str, dict[str, Any]] = field(default_factory=dict)
    steps: tuple[str, ...] = ()
    sound_changed: bool = False
    error: str | None = None


def convert(job: Job) -> Converted:
    try:
        channels, rate = _decode(job.source)
        signal, steps = _in_format(channels, rate, job)
    except (UnusableError, OSError, MemoryError, *DECODE_ERRORS) as error:
        return Converted(error=storage.reason(error))
    rate = job.rate or rate
    pieces, changes = _reshaped(signal, rate, job)
    if not (job.needed or changes):
        return Converted()
    stem = job.destination.removesuffix(".wav")
    names = (
        [job.destination]
        if len(pieces) == 1
        else [f"{stem}_part{number:03d}.wav" for number in range(1, len(pieces) + 1)]
    )
    facts = {name: _encode(piece, rate, job, name) for name, piece in zip(names, pieces, strict=True)}
    return Converted(facts, (*steps, f"{_TYPE_NAMES[job.sample_type]} WAV", *changes), bool(changes))


def _in_format(channels: Samples, rate: int, job: Job) -> tuple[Samples, list[str]]:
    steps = []
    if not len(channels):
        raise UnusableError("it holds no samples")
    if (whole := sound.bridged(channels, rate)) is not channels:
        steps.append("NaN samples bridged")
    signal, mixed = sound.mono(whole / np.float32(32768) if np.abs(whole).max() > limits.LOUDEST_FLOAT else whole)
    if channels.shape[1] > 1:
        steps.append("mixed to mono" if mixed else "loudest channel kept, as a mix would weaken it")
    if job.rate not in (None, rate):
        steps.append(f"{rate} to {job.rate} Hz")
    return sound.within_full_scale(sound.resampled(signal, rate, job.rate or rate)), steps


def _reshaped(signal: Samples, rate: int, job: Job) -> tuple[list[Samples], list[str]]:
    """The changes that the user opted into."""
    changes = []
    if job.trim and (short := sound.trimmed(signal, rate)) is not signal:
        changes.append(f"{(len(signal) - len(short)) / rate:.2f} s of silence trimmed")
        signal = short
    if job.loudness is not None and (even := sound.normalized(signal, rate, job.loudness)) is not signal:
        changes.append(f"level changed by {20 * np.log10(np.abs(even).max() / np.abs(signal).max()):+.1f} dB")
        signal = even
    pieces = sound.split_at_pauses(signal, rate, job.longest_seconds) if job.longest_seconds else [signal]
    return pieces, changes + [f"cut into {len(pieces)} pieces"] * (len(pieces) > 1)


def _encode(signal: Samples, rate: int, job: Job, name: str) -> dict[str, Any]:
    buffer = io.BytesIO()
    # libsndfile scales by 32767 on the way out and 32768 on the way in, which would change every sample.
    samples = np.rint(signal * 32768).clip(-32768, 32767).astype(np.int16) if job.sample_type == "PCM_16" else signal
    soundfile.write(buffer, samples, rate, job.sample_type, format="WAV")
    data = _without_date(buffer.getvalue())
    if job.write:
        storage.write_bytes(Path(name), data)
    header = {
        "state": "ok",
        "bytes": len(data),
        "container": "WAV",
        "sample_type": job.sample_type,
        "rate": rate,
        "channels": 1,
    }
    with soundfile.SoundFile(io.BytesIO(data)) as written:
        return header | {"samples": len(signal), "decodes": True} | measure_sound(written)


def _without_date(data: bytes) -> bytes:
    """A float file's PEAK chunk holds the time of writing, so that no two repairs would be equal."""
    at = data.find(b"PEAK", 0, 100)
    return data if at < 0 or data.find(b"data", 0, 100) < at else data[: at + 12] + bytes(4) + data[at + 16 :]


def _decode(path: str) -> tuple[Samples, int]:
    if raw := _despite_header(path):
        return raw
    try:
        with open_audio(path) as clip:
            return read_all(clip), clip.samplerate
    except DECODE_ERRORS:
        return _through_ffmpeg(path)


def _despite_header(path: str) -> tuple[Samples, int] | None:
    """A recorder that is killed leaves a header that says 0 bytes, and all of the audio after it."""
    with storage.open_regular(path) as file:
        wav = read_wav(file.fileno(), os.fstat(file.fileno()).st_size, os.read(file.fileno(), HEAD_BYTES))
        if not (wav.fault and wav.is_plausible and wav.data_start and wav.declared_bytes == 0):
            return None
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        raw = io.BytesIO(file.read()[wav.data_start :])
    endian = "BIG" if wav.order == ">" else "LITTLE"
    with soundfile.SoundFile(raw, "r", wav.rate, wav.channels, wav.sample_type, endian, "RAW") as clip:
        return read_all(clip), wav.rate


def _through_ffmpeg(path: str) -> tuple[Samples, int]:
    ffmpeg = shutil.which("ffmpeg")
    if ffmpeg is None:
        raise UnusableError(
            "only ffmpeg reads this format, and it is not on PATH. Install it and run `datacheck fix` again"
        )
    command = [
        ffmpeg,
        "-nostdin",
        "-v",
        "error",
        *_FFMPEG_INPUT,
        "-i",
        f"file:{path}",
        "-vn",
        "-c:a",
        "pcm_f32be",
        "-f",
        "au",
        "-",
    ]
    try:
        run = subprocess.run(command, capture_output=True, timeout=_FFMPEG_SECONDS, check=True)
    except subprocess.SubprocessError:
        raise UnusableError("neither libsndfile nor ffmpeg can decode it") from None
    with soundfile.SoundFile(io.BytesIO(run.stdout)) as clip:
        return read_all(clip), clip.samplerate
