"""What an audio file holds, streamed. The trainer's own library may return less of it, or refuse it."""

import io
import mmap
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from tts_datacheck.audio import shards
from tts_datacheck.audio.riff import HEAD_BYTES, Wav, read_wav
from tts_datacheck.core import limits

Samples = NDArray[np.float32]
Floats = NDArray[np.float64]
_SYSTEM_ERROR = 2  # libsndfile's code for a read that failed
_UNKNOWN_LENGTH = 2**40
_MP3_FRAME_COUNT = re.compile(rb"(?s)(Xing|Info)\0\0\0.(?!\0{4})|VBRI")


class UndecodableError(Exception):
    """The file's bytes are no audio, or are damaged. The message says how."""


# Only what a decoder says of a file. Anything wider would let a fault of ours pass for a broken clip.
DECODE_ERRORS = (UndecodableError, soundfile.LibsndfileError)


@dataclass(frozen=True, kw_only=True)
class OpenAudio:
    """An open file. `blocks(n)` gives its samples once, `n` at a time, as (samples, channels)."""

    container: str
    sample_type: str
    rate: int
    channels: int
    samples: int | None  # by the header
    length_guessed: bool = False  # the header gives no length, so only decoding can tell it
    blocks: Callable[[int], Iterator[Samples]]

    def read(self, most_seconds: int) -> Samples:
        samples = next(self.blocks(most_seconds * self.rate), np.zeros((0, self.channels), np.float32))
        if self.samples and not len(samples):
            raise UndecodableError("it holds no samples")
        return samples


def mix_down(samples: Samples) -> Samples:
    """Channel by channel, as numpy's mean over so short an axis is twenty times slower."""
    mix: Samples = reduce(np.add, samples.T) / np.float32(samples.shape[1])
    return mix


def to_finite_mono(samples: Samples) -> Samples:
    """For listening, where a fault in the samples must not spread."""
    return mix_down(samples if np.isfinite(samples).all() else np.nan_to_num(samples, posinf=0, neginf=0))


@contextmanager
def open_file(path: str) -> Iterator[OpenAudio]:
    """By libsndfile where that reads the whole file, and otherwise by PyAV."""
    with ExitStack() as stack:
        file = stack.enter_context(shards.open_clip(path))
        head = file.read(HEAD_BYTES)
        wav = read_wav(file, file.seek(0, os.SEEK_END), head)
        if wav.hidden_bytes and wav.is_plausible:
            # A recorder that is killed leaves the size that it last wrote, and all of the audio after it.
            yield _open_raw(file, wav, wav.held_samples or wav.samples)
            return
        if _is_plain(wav):
            yield _open_raw(file, wav, wav.samples)
            return
        try:
            sound = describe_soundfile(stack.enter_context(open_with_libsndfile(path)), path)
        except DECODE_ERRORS:
            sound = None
        if sound is None or sound.samples is None or _stops_early(sound, file):
            from tts_datacheck.audio.compressed import open_compressed

            whole = stack.enter_context(open_compressed(file, sound.rate if sound else None))
            sound = replace(sound, blocks=whole.blocks, channels=whole.channels) if sound else whole
        yield sound


@contextmanager
def open_with_libsndfile(path: str) -> Iterator[Any]:
    """Opened by descriptor, so that the name's extension and encoding play no part and a FIFO cannot block."""
    with shards.open_clip(path) as file:
        source: object = file
        if _has_descriptor(file):
            # libsndfile closes the descriptor that it is given even if it refuses the file. Windows needs the path,
            # as the library may use another C runtime.
            source = path if os.name == "nt" else os.dup(file.fileno())
        with soundfile.SoundFile(source) as opened:
            yield opened


def _has_descriptor(file: BinaryIO) -> bool:
    return isinstance(getattr(file, "raw", None), io.FileIO)


@contextmanager
def open_stretch(path: str, start: float, end: float | None) -> Iterator[OpenAudio]:
    """In seconds. It seeks there, as a recording can have thousands of them."""
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(open_with_libsndfile(path))
            sound = describe_soundfile(opened, path)
            opened.seek(round(start * sound.rate))
        except DECODE_ERRORS:
            from tts_datacheck.audio.compressed import open_compressed

            sound = stack.enter_context(open_compressed(stack.enter_context(shards.open_clip(path)), start=start))
        length = _UNKNOWN_LENGTH if end is None else round(end * sound.rate) - round(start * sound.rate)
        yield replace(sound, samples=None, blocks=partial(_first_blocks, sound, length))


def _first_blocks(sound: OpenAudio, left: int, size: int) -> Iterator[Samples]:
    blocks = sound.blocks(min(size, max(left, 1)))
    while left > 0 and (block := next(blocks, None)) is not None:
        yield block[:left]
        left -= len(block)


def describe_soundfile(opened: Any, path: str = "") -> OpenAudio:
    """A `SoundFile` as an `OpenAudio`. Only an MP3 needs its `path`."""
    known = opened.frames < _UNKNOWN_LENGTH
    return OpenAudio(
        container="WAV" if opened.format in ("WAVEX", "RF64") else opened.format,
        sample_type=opened.subtype,
        rate=opened.samplerate,
        channels=opened.channels,
        samples=opened.frames if known else None,
        length_guessed=not known or (opened.subtype.startswith("MPEG") and not _counts_its_frames(path)),
        blocks=partial(_read_blocks, opened),
    )


def _read_blocks(opened: Any, size: int) -> Iterator[Samples]:
    left = opened.frames
    try:
        while left > 0 and len(block := _read(opened, size)):
            left -= len(block)
            yield block
    except soundfile.LibsndfileError as error:
        if error.code == _SYSTEM_ERROR:
            raise OSError(0, "reading it failed") from error
        raise


def _read(opened: Any, size: int) -> Samples:
    if opened.subtype == "PCM_16":  # three times faster than letting libsndfile convert
        return _scale(opened.read(size, "int16", always_2d=True))
    block: Samples = opened.read(size, "float32", always_2d=True)
    return block


def _scale(integers: NDArray[np.int16]) -> Samples:
    block = integers.astype(np.float32)
    block *= np.float32(1 / 32768)
    return block


def _stops_early(sound: OpenAudio, file: BinaryIO) -> bool:
    """libsndfile stops at the length that it guesses for an MP3, and at the end of an Ogg file's first stream."""
    if sound.container != "OGG":
        return sound.sample_type.startswith("MPEG")
    if not _has_descriptor(file):
        file.seek(1)
        return b"OggS\0\2" in file.read(limits.PACKED_CLIP_BYTES)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"OggS\0\2", 1) > 0


def _counts_its_frames(path: str) -> bool:
    """An MP3's first frame may give its length. An encoder that writes to a pipe cannot go back to add that."""
    with shards.open_clip(path) as file:
        tag = file.read(10)
        tag_bytes = 10 + sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1]))
        file.seek(tag_bytes if tag.startswith(b"ID3") else 0)
        return bool(_MP3_FRAME_COUNT.search(file.read(64)))


def _is_plain(wav: Wav) -> bool:
    """A whole 16-bit WAV, as most clips are. Reading it needs no library."""
    whole = not wav.fault and wav.declared_bytes == wav.present_bytes and wav.block_align == wav.frame_bytes
    return whole and wav.is_plausible and wav.sample_type == "PCM_16"


def _open_raw(file: BinaryIO, wav: Wav, samples: int) -> OpenAudio:
    def blocks(size: int) -> Iterator[Samples]:
        file.seek(wav.data_start)
        for start in range(0, samples, size):
            data = file.read(min(size, samples - start) * wav.frame_bytes)
            if wav.sample_type == "PCM_16":
                yield _scale(np.frombuffer(data, f"{wav.order}i2").reshape(-1, wav.channels))
                continue
            raw, endian = io.BytesIO(data), "BIG" if wav.order == ">" else "LITTLE"
            with soundfile.SoundFile(raw, "r", wav.rate, wav.channels, wav.sample_type, endian, "RAW") as opened:
                yield _read(opened, size)

    return OpenAudio(
        container="WAV",
        sample_type=wav.sample_type or "",
        rate=wav.rate,
        channels=wav.channels,
        samples=samples,
        blocks=blocks,
    )
