"""Compressed audio, by the FFmpeg libraries that come inside PyAV."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any, BinaryIO

import av
import numpy as np

from tts_datacheck.audio.decode import OpenAudio, Samples, UndecodableError

# FFmpeg's name for each format that may be opened, and ours. None is a playlist or refers to other files.
_CONTAINERS = {"mov": "M4A", "matroska": "WEBM", "asf": "WMA", "wv": "WAVPACK"} | {
    name: name.upper()
    for name in ("aac", "ac3", "aiff", "amr", "ape", "avi", "caf", "eac3", "flac", "flv", "mp3", "ogg", "tta", "wav")
}
# Cameras, broadcasts and recorded streams.
_CONTAINERS |= {"mpegts": "TS", "mpeg": "MPG"} | {
    name: name.upper() for name in ("dts", "dv", "mxf", "nut", "rm", "wtv")
}
_OPTIONS = {"format_whitelist": ",".join(_CONTAINERS), "protocol_whitelist": "none"}
_GIVE_THEIR_LENGTH = ("M4A", "WEBM", "WAVPACK", "APE", "FLAC", "TTA")
# Bare streams of frames, in which a tag between two frames looks like a damaged one.
_BARE = ("MP3", "AAC")
_LAME = {"compression_level": "7", "flags": "+qscale", "global_quality": "590"}  # its -q 7 -V 5, in steps of 118
_JOINED_SAMPLES = 2**16
_LEAD_IN_SECONDS = 0.5  # a decoder needs the frames before the first that is wanted
# Tags are often in a code page. PyAV 19 takes any, and has dropped the option that earlier ones need for that.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}


class _Seekable:
    """FFmpeg seeks before the start of a short file, and expects a refusal where Python raises."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.read, self.tell = file, file.read, file.tell

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self.file.seek(offset, whence)
        except OSError:
            return -1


@contextmanager
def open_compressed(file: BinaryIO, rate: int | None = None, start: float = 0) -> Iterator[OpenAudio]:
    """The first audio stream, in the channels and, unless one is given, at the rate with which it begins.

    Its blocks begin `start` seconds into it.
    """
    file.seek(0, os.SEEK_END)  # the descriptor may have been moved behind the buffer's back
    file.seek(0)
    try:
        with av.open(_Seekable(file), "r", container_options=_OPTIONS, **_ANY_TAGS) as opened:
            yield _describe(opened, rate, start)
    except av.FFmpegError as error:  # many of these are OSErrors too, which would pass for a failing disk
        raise UndecodableError("it cannot be decoded") from error


def _describe(opened: Any, rate: int | None, start: float) -> OpenAudio:
    container = _CONTAINERS[opened.format.name.partition(",")[0]]
    if not opened.streams.audio or opened.streams.audio[0].codec_context is None:
        raise UndecodableError("it holds no audio that can be decoded")
    stream = opened.streams.audio[0]
    seconds = _seconds(opened, stream)
    has_length = bool(seconds) and container in _GIVE_THEIR_LENGTH
    start_time = start + float((stream.start_time or 0) * stream.time_base)
    if start > _LEAD_IN_SECONDS:
        opened.seek(int((start_time - _LEAD_IN_SECONDS) / stream.time_base), stream=stream)
    frames = _decode_frames(opened.demux(stream), container, has_length)
    if (first := next(frames, None)) is None:
        raise UndecodableError("it holds no samples")
    rate = rate or first.sample_rate
    lead_in = round((start_time - (first.time or 0)) * rate) if start else 0
    return OpenAudio(
        container=container,
        sample_type=stream.codec_context.codec.canonical_name.upper(),
        rate=rate,
        channels=len(first.layout.channels),
        samples=round(seconds * rate) if seconds else None,
        length_guessed=not has_length,
        blocks=lambda size: _regroup(_skip(_convert_frames(chain([first], frames), first.layout, rate), lead_in), size),
    )


def _seconds(opened: Any, stream: Any) -> float | None:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Beside a video, the file's length need not be the sound's. It counts from time 0, where no sound need be.
    if opened.duration and len(opened.streams) == 1:
        return float((opened.duration - max(opened.start_time or 0, 0)) / av.time_base)
    return None


def _decode_frames(packets: Iterator[Any], container: str, has_length: bool) -> Iterator[Any]:
    """Damage is an error, but for half a packet at the end of a file whose length shows that it is cut off."""
    good = bad = 0
    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            bad += 1
            continue
        if bad and packet.size and container not in _BARE:
            raise UndecodableError("it is damaged part of the way through")
        good += 1
        yield from frames
    if bad > (2 + good // 10 if container in _BARE else int(has_length)):
        raise UndecodableError("it is damaged part of the way through")


def _convert_frames(frames: Iterator[Any], layout: Any, rate: int) -> Iterator[Samples]:
    """Files that were joined may change their rate or channels on the way, and a resampler takes only one form."""
    channels = len(layout.channels)
    for _, alike in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler("flt", layout, rate)
        for frame in chain(_joined(alike), [None]):
            for packed in resampler.resample(frame):
                yield np.asarray(packed.to_ndarray(), np.float32).reshape(-1, channels)


def _joined(frames: Iterator[Any]) -> Iterator[Any]:
    """Into long frames, as converting a short one costs more than decoding it."""
    queue = av.AudioFifo()
    damage = None
    try:
        for frame in frames:
            frame.pts = None  # the queue refuses a gap in the times
            queue.write(frame)
            if queue.samples >= _JOINED_SAMPLES:
                yield queue.read()
    except UndecodableError as error:  # the reader may want no more than what came before it
        damage = error
    if queue.samples:
        yield queue.read()
    if damage:
        raise damage


def _skip(arrays: Iterator[Samples], count: int) -> Iterator[Samples]:
    for array in arrays:
        yield array[max(count, 0) :]
        count -= len(array)


def _regroup(arrays: Iterator[Samples], size: int) -> Iterator[Samples]:
    """Into blocks of `size` samples, but for the last."""
    held: list[Samples] = []
    count = 0
    for array in arrays:
        held.append(array)
        count += len(array)
        while count >= size:
            joined = np.concatenate(held)
            held, count = [joined[size:].copy()], count - size
            yield joined[:size]
    if count:
        yield np.concatenate(held)


def encode_mp3(signal: Samples, rate: int) -> bytes:
    """With LAME's quick search, which libsndfile cannot ask for, and which is three times as fast."""
    buffer, frame = io.BytesIO(), av.AudioFrame.from_ndarray(np.ascontiguousarray(signal)[None], "fltp", "mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(buffer, "w", "mp3", container_options={"id3v2_version": "0"}) as file:
        stream: Any = file.add_stream("libmp3lame", rate, dict(_LAME), layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()
