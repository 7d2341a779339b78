"""The header probe: what a file is, without decoding it."""

import contextlib
import io
import os
import stat
import struct
import time
from functools import lru_cache
from typing import TYPE_CHECKING, Any, BinaryIO

import xxhash

from tts_datacheck.audio import shards
from tts_datacheck.audio.riff import HEAD_BYTES, Wav, read_wav
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import limits, storage

if TYPE_CHECKING:
    from tts_datacheck.audio.decode import OpenAudio

Facts = dict[str, Any]
_PLAIN = struct.Struct("<4sI28x4sI")
_FORM = slice(8, 40)
_STATES = {stat.S_IFREG: "ok", stat.S_IFDIR: "folder"}
_MOST_FORMS = 100
_ROUNDING_SECONDS = 0.01
_INLINE_CHARACTERS = 12  # Polars needs no buffer for a string this short
_POINTER = b"version https://git-lfs.github.com/spec/"
_POINTER_BYTES = range(120, 400)
_plain_forms: dict[bytes, tuple[int, Facts]] = {}  # with the bytes of one sample


def probe_header(path: str) -> Facts:
    try:
        descriptor = os.open(path, storage.READ_FLAGS)
    except (OSError, ValueError):
        return _probe_part(path) or describe_unopened(path)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or _is_pointer(path, status):
            return describe(path, status)
        head = os.read(descriptor, HEAD_BYTES)
        facts = _known_facts(head, status.st_size)
        facts = facts or _audio_facts(io.FileIO(descriptor, closefd=False), path, status.st_size, head)
        facts["state"], facts["bytes"], facts["stamp"] = "ok", status.st_size, _stamp(status)
        return facts
    except OSError:
        return {"state": "denied"}
    finally:
        os.close(descriptor)


def _probe_part(path: str) -> Facts | None:
    """For a stretch of a recording, or a clip in a shard."""
    clip = AudioSource.named(path)
    if clip.path != path:
        recording = _probe_recording(clip.path, storage.status(shards.file_of(clip.path)))
        return _of_stretch(recording, clip.start, clip.end) if recording.get("samples") else recording
    if (shard := shards.file_of(path)) == path:
        return None
    try:
        with shards.open_clip(path) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            head = file.read(HEAD_BYTES)
            found = {"state": "ok", "bytes": size, "stamp": _stamp(os.stat(shard)), "stored_in": "shard"}
            return (_known_facts(head, size) or _audio_facts(file, path, size, head)) | found
    except OSError as error:
        return {"state": "damaged" if isinstance(error, shards.DamagedShardError) else "denied"}


@lru_cache(maxsize=256)
def _probe_recording(path: str, status: str | None) -> Facts:
    return probe_header(path)


def _of_stretch(recording: Facts, start: float, end: float | None) -> Facts:
    """A length that was only guessed rules no stretch out: decoding tells."""
    rate, samples = recording["rate"], recording.get("held_samples") or recording["samples"]
    seconds = samples / rate
    last = limits.RECORDING_HOURS * 3600 if recording.get("length_guessed") else seconds
    end = seconds if end is None else end
    if not (0 <= start < min(end, last) and end <= last + limits.LENGTH_SLACK_SECONDS):
        return {"state": "outside"}
    if start == 0 and abs(min(end, last) - seconds) < _ROUNDING_SECONDS:
        return recording
    own = round(min(end, last) * rate) - round(start * rate)
    kept = ("state", "stamp", "container", "sample_type", "rate", "channels", "decodes", "length_guessed")
    facts = {name: recording[name] for name in kept if name in recording}
    return facts | {"stored_in": "recording", "samples": own, "bytes": recording["bytes"] * own // samples}


def describe(path: str, status: os.stat_result) -> Facts:
    state = "pointer" if _is_pointer(path, status) else _STATES.get(stat.S_IFMT(status.st_mode), "special")
    return {"state": state, "bytes": status.st_size, "stamp": _stamp(status)}


def _is_pointer(path: str, status: os.stat_result) -> bool:
    """Without Git LFS, a clone has three lines of text in the place of each large file."""
    if status.st_size in _POINTER_BYTES:
        with contextlib.suppress(OSError), storage.open_regular(path) as file:
            return file.read(len(_POINTER)) == _POINTER
    return False


def describe_unopened(path: str) -> Facts:
    try:
        facts = describe(path, os.stat(path))
    except PermissionError:
        return {"state": "denied"}
    except (OSError, ValueError):
        return {"state": "missing"}
    return facts | {"state": "denied"} if facts["state"] == "ok" else facts


def _stamp(status: os.stat_result) -> str:
    """The change time catches an edit that restores the size and date."""
    stamp = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    # Where dates are kept in whole seconds, a file this new could still change unnoticed.
    if status.st_mtime_ns % 10**9 == 0 and abs(time.time() - status.st_mtime) < 3:
        stamp += f"-{time.time_ns()}"
    return xxhash.xxh3_64_hexdigest(stamp.encode())[:_INLINE_CHARACTERS]


def _has_plain_sizes(head: bytes, size: int) -> bool:
    return len(head) >= _PLAIN.size and _PLAIN.unpack_from(head) == (b"RIFF", size - 8, b"data", size - 44)


def _known_facts(head: bytes, size: int) -> Facts | None:
    """Most files of a set have one plain header, apart from its two sizes."""
    if (known := _plain_forms.get(head[_FORM])) and _has_plain_sizes(head, size) and (size - 44) % known[0] == 0:
        return {**known[1], "samples": (size - 44) // known[0]}
    return None


def _audio_facts(file: BinaryIO, path: str, size: int, head: bytes) -> Facts:
    wav = read_wav(file, size, head)
    if wav.fault is None and wav.is_plausible:
        if _has_plain_sizes(head, size) and wav.data_start == 44 and len(_plain_forms) < _MOST_FORMS:
            _plain_forms[head[_FORM]] = (wav.frame_bytes, _from_wav(wav))
        return _from_wav(wav) | {"is_rf64": head.startswith(b"RF64") or None}
    facts = {"header_fault": wav.fault, "wav_error": wav.error, **_from_decoder(path)}
    if wav.data_start and facts.get("samples") == 0:
        facts |= {"samples": None, "decodes": False}  # the header hides audio that a repair can recover
    if wav.is_plausible and wav.data_start:
        facts |= {"declared_samples": wav.declared_samples, "held_samples": wav.held_samples}
    return facts


def _from_wav(wav: Wav) -> Facts:
    return {
        "container": "WAV",
        "sample_type": wav.sample_type,
        "rate": wav.rate,
        "channels": wav.channels,
        "samples": wav.samples,
        "declared_samples": wav.declared_samples,
        "held_samples": wav.held_samples,
        "decodes": wav.sample_type != "PCM_64",
    }


def _from_decoder(path: str) -> Facts:
    from tts_datacheck.audio.decode import DECODE_ERRORS, describe_soundfile, open_file, open_with_libsndfile

    with contextlib.suppress(*DECODE_ERRORS), open_with_libsndfile(path) as opened:
        sound = describe_soundfile(opened, path)
        return _from_sound(sound, decodes=sound.samples is not None)
    with contextlib.suppress(*DECODE_ERRORS), open_file(path) as sound:
        return _from_sound(sound, decodes=False)
    return {"decodes": False}


def _from_sound(sound: "OpenAudio", decodes: bool) -> Facts:
    if sound.channels > limits.CHANNELS or sound.rate > limits.SAMPLE_RATE:
        return {"decodes": False}
    names = ("container", "sample_type", "rate", "channels", "samples", "length_guessed")
    return {name: getattr(sound, name) for name in names} | {"decodes": decodes}
