"""The header probe: what a file is, without decoding it."""

import os
import stat
import struct
import time
from typing import Any

from tts_datacheck.core import limits, storage
from tts_datacheck.measure.audio.riff import HEAD_BYTES, Wav, read_wav

Facts = dict[str, Any]
_PLAIN = struct.Struct("<4sI28x4sI")
_MOST_FORMS = 100
_plain_forms: dict[bytes, tuple[int, Facts]] = {}  # with the bytes of one sample


def probe_header(path: str) -> Facts:
    try:
        descriptor = os.open(path, storage.READ_FLAGS)
    except (OSError, ValueError):
        return describe_unopened(path)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return describe(status)
        facts = _audio_facts(descriptor, path, status.st_size)
        facts["state"], facts["bytes"], facts["stamp"] = "ok", status.st_size, _stamp(status)
        return facts
    except OSError:
        return {"state": "denied"}
    finally:
        os.close(descriptor)


def describe(status: os.stat_result) -> Facts:
    mode = status.st_mode
    state = "ok" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "special"
    return {"state": state, "bytes": status.st_size, "stamp": _stamp(status)}


def describe_unopened(path: str) -> Facts:
    try:
        facts = describe(os.stat(path))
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
        return f"{stamp}-{time.time_ns()}"
    return stamp


def _audio_facts(descriptor: int, path: str, size: int) -> Facts:
    head = os.read(descriptor, HEAD_BYTES)
    # Most files of a set have one plain header, apart from its two sizes.
    form, has_plain_sizes = (
        head[8:40],
        len(head) >= _PLAIN.size and _PLAIN.unpack_from(head) == (b"RIFF", size - 8, b"data", size - 44),
    )
    if has_plain_sizes and (known := _plain_forms.get(form)) and (size - 44) % known[0] == 0:
        return {**known[1], "samples": (size - 44) // known[0]}
    wav = read_wav(descriptor, size, head)
    if wav.fault is None and wav.is_plausible:
        if has_plain_sizes and wav.data_start == 44 and len(_plain_forms) < _MOST_FORMS:
            _plain_forms[form] = (wav.width * wav.channels, _from_wav(wav))
        return _from_wav(wav)
    facts = {"header_fault": wav.fault, "wav_error": wav.error, **_from_libsndfile(path)}
    if wav.data_start and facts.get("samples") == 0:
        facts |= {"samples": None, "decodes": False}  # the header hides audio that a repair can recover
    if wav.is_plausible and wav.data_start and wav.declared_samples:
        facts["declared_samples"] = wav.declared_samples
    return facts


def _from_wav(wav: Wav) -> Facts:
    return {
        "container": "WAV",
        "sample_type": wav.sample_type,
        "rate": wav.rate,
        "channels": wav.channels,
        "samples": wav.samples,
        "declared_samples": wav.declared_samples,
        "decodes": True,
    }


def _from_libsndfile(path: str) -> Facts:
    from tts_datacheck.measure.audio.decode import DECODE_ERRORS, open_audio

    try:
        with open_audio(path) as sound:
            if sound.channels > limits.CHANNELS or sound.samplerate > limits.SAMPLE_RATE:
                return {"decodes": False}
            return {
                "container": "WAV" if sound.format in ("WAVEX", "RF64") else sound.format,
                "sample_type": sound.subtype,
                "rate": sound.samplerate,
                "channels": sound.channels,
                "samples": sound.frames if sound.frames < 2**40 else None,
                "decodes": True,
            }
    except DECODE_ERRORS:
        return {"decodes": False, "container": _foreign_container(path)}


def _foreign_container(path: str) -> str | None:
    """Formats that only ffmpeg reads."""
    with storage.open_regular(path) as file:
        head = file.read(12)
    signatures = {b"\x1aE\xdf\xa3": "WEBM", b"0&\xb2u": "WMA", b"\xff\xf1": "AAC", b"\xff\xf9": "AAC", b"#!AMR": "AMR"}
    named = (name for signature, name in signatures.items() if head.startswith(signature))
    return "M4A" if head[4:8] == b"ftyp" else next(named, None)
