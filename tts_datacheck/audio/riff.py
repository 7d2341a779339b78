"""WAV headers, walked as scipy's reader walks them, since most trainers load audio through it."""

import re
import struct
from dataclasses import dataclass
from typing import BinaryIO

from tts_datacheck.core import limits
from tts_datacheck.core.messages import Message

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
_GUID_TAILS = {
    "<": b"\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71",
    ">": b"\x00\x00\x00\x10\x80\x00\x00\xaa\x00\x38\x9b\x71",
}
_SAMPLE_TYPES = {
    (PCM, 1): "PCM_U8",
    (PCM, 2): "PCM_16",
    (PCM, 3): "PCM_24",
    (PCM, 4): "PCM_32",
    (PCM, 8): "PCM_64",
    (FLOAT, 4): "FLOAT",
    (FLOAT, 8): "DOUBLE",
}
# A program that writes to a pipe cannot know the size, and puts about 2 or 4 GiB in its place.
_UNKNOWN_SIZES = (range(0x7FFF0000, 0x80010000), range(0xFFFF0000, 2**32), range(2**62, 2**64))
HEAD_BYTES = 512
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_TAGS = (b"ID3", b"TAG", b"APET", b"LIST", b"id3 ", b"LYRI")


class WavError(Exception):
    """scipy's reader fails here, with the exception that `raises` names."""

    def __init__(self, why: str, raises: str = "ValueError") -> None:
        super().__init__(why)
        self.raises = raises


@dataclass(slots=True)
class Wav:
    """What the walk found. `fault` is set where scipy raises `error`, or reads something other than the audio."""

    order: str = "<"
    tag: int = 0
    channels: int = 0
    rate: int = 0
    block_align: int = 0
    bits: int = 0
    data_start: int = 0
    declared_bytes: int = 0
    present_bytes: int = 0
    hidden_bytes: int = 0  # audio that lies past the end that the header gives
    fault: str | None = None
    error: str | None = None

    @property
    def width(self) -> int:
        return (self.bits + 7) // 8

    @property
    def sample_type(self) -> str | None:
        return _SAMPLE_TYPES.get((self.tag, self.width))

    @property
    def frame_bytes(self) -> int:
        return self.width * self.channels

    @property
    def samples(self) -> int:
        return self.present_bytes // self.frame_bytes

    @property
    def held_samples(self) -> int | None:
        return (self.present_bytes + self.hidden_bytes) // self.frame_bytes if self.hidden_bytes else None

    @property
    def declared_samples(self) -> int | None:
        """Set only for a file that is cut off."""
        if self.declared_bytes <= self.present_bytes or any(self.declared_bytes in sizes for sizes in _UNKNOWN_SIZES):
            return None
        declared = self.declared_bytes // self.frame_bytes
        return declared if declared > self.samples else None

    @property
    def is_plausible(self) -> bool:
        return bool(self.sample_type) and 0 < self.channels <= limits.CHANNELS and 0 < self.rate <= limits.SAMPLE_RATE


def read_wav(file: BinaryIO, size: int, head: bytes) -> Wav:
    """`head` is the file's first HEAD_BYTES."""
    walker = _Walker(file, size, head)
    try:
        walker.walk()
    except WavError as error:
        walker.wav.fault, walker.wav.error = str(error), error.raises
    except struct.error:
        walker.wav.fault, walker.wav.error = "the header is cut off", "error"
    return walker.wav


class _Walker:
    def __init__(self, file: BinaryIO, size: int, head: bytes) -> None:
        self.file, self.size, self.head = file, size, head
        self.wav = Wav()
        self.rf64_bytes: int | None = None

    def read(self, position: int, length: int) -> bytes:
        if position + length <= HEAD_BYTES:
            return self.head[position : position + length]
        if position >= self.size:
            return b""
        self.file.seek(position)
        return self.file.read(length)

    def unpack(self, form: str, position: int) -> tuple[int, ...]:
        form = self.wav.order + form
        return struct.unpack(form, self.read(position, struct.calcsize(form)))

    def walk(self) -> None:
        position, end = self.preamble()
        for _ in range(limits.WAV_CHUNKS):
            if position >= end or (next_position := self.chunk(position)) is None:
                break
            position = next_position
        if not self.wav.data_start:
            raise WavError("the header ends before it reaches the audio", "UnboundLocalError")

    def preamble(self) -> tuple[int, int]:
        """Where the chunks start, and where the header says that they end."""
        signature = self.head[:4]
        if signature not in (b"RIFF", b"RIFX", b"RF64"):
            raise WavError("it is not a WAV file" if self.size else "the file is empty")
        self.wav.order = ">" if signature == b"RIFX" else "<"
        if signature != b"RF64":
            position, end = 12, self.unpack("I", 4)[0] + 8
        elif self.head[12:16] == b"ds64":
            length, riff_bytes, self.rf64_bytes = self.unpack("IQQ", 16)
            position, end = 20 + length, riff_bytes + 8
        else:
            raise WavError("its RF64 header has no sizes")
        if self.head[8:12] != b"WAVE":
            raise WavError("it is not a WAV file")
        return position, end

    def chunk(self, position: int) -> int | None:
        """Read one chunk, and return where the next starts."""
        name = self.read(position, 4)
        if len(name) < 4:
            if not self.wav.data_start:
                raise WavError("the file ends before the audio starts")
            return None
        if name not in (b"fmt ", b"data") and position + 4 == self.size:
            return position + 4
        (length,) = self.unpack("I", position + 4)
        if name == b"fmt ":
            return position + 8 + self.format(position + 8, length) + length % 2
        if name == b"data":
            return position + 8 + self.data(position + 8, length if self.rf64_bytes is None else self.rf64_bytes)
        return position + 8 + length + length % 2

    def format(self, start: int, length: int) -> int:
        wav = self.wav
        if length < 16:
            raise WavError("its format chunk is too short")
        wav.tag, wav.channels, wav.rate, byte_rate, wav.block_align, wav.bits = self.unpack("HHIIHH", start)
        if wav.tag == EXTENSIBLE and length >= 18:
            if self.unpack("H", start + 16)[0] < 22:
                raise WavError("its format chunk is too short")
            if self.read(start + 24, 16).endswith(_GUID_TAILS[wav.order]):
                wav.tag = self.unpack("I", start + 24)[0]
            length = max(length, 40)
        if wav.tag not in (PCM, FLOAT):
            raise WavError("its samples are compressed")
        if wav.tag == PCM and byte_rate != wav.rate * wav.block_align:
            raise WavError("its header gives the wrong byte rate")
        return min(length, self.size - start)

    def data(self, start: int, length: int) -> int:
        wav = self.wav
        if not wav.tag:
            raise WavError("the audio comes before its format")
        wav.data_start, wav.declared_bytes, wav.present_bytes = start, length, min(length, self.size - start)
        wav.hidden_bytes = self.audio_after(start, length)
        width = self.container_width()
        item = 1 if wav.tag == PCM and wav.bits in range(1, 9) else width
        packed = item in (3, 5, 6, 7)
        items = wav.present_bytes // item if packed else min(length // width, (self.size - start) // item)
        if (packed and wav.present_bytes % item) or items % wav.channels:
            raise WavError("it is cut off in the middle of a sample")
        if width != wav.width:
            wav.fault = "its header gives the wrong block size"
        elif length == 0 and wav.hidden_bytes:
            wav.fault = "its header says that it is empty, yet audio follows"
        return items * item + length % 2

    def audio_after(self, start: int, length: int) -> int:
        """The bytes after the data chunk, unless they are further chunks, a tag or padding."""
        end = start + length
        rest = self.size - end
        if length == 0:
            return rest if rest > 64 and not self.read(end, 4).strip().isalnum() else 0
        if rest <= max(limits.LENGTH_SLACK_SECONDS * self.wav.rate * self.wav.frame_bytes, 64):
            return 0
        for position in (end, end + length % 2):
            name = self.read(position, 4)
            if name.startswith(_TAGS) or (_CHUNK_NAME.match(name) and self.unpack("I", position + 4)[0] <= rest):
                return 0
        # A tag may follow the padding, so one place that is not blank is not enough.
        places = range(end, self.size, rest // 64)
        return rest if sum(len(set(self.read(place, 64))) > 1 for place in places) > 2 else 0

    def container_width(self) -> int:
        wav = self.wav
        if not wav.channels or wav.block_align < wav.channels:
            raise WavError("its header gives no channels or block size", "ZeroDivisionError")
        width = wav.block_align // wav.channels
        if wav.tag == PCM and (wav.bits in range(1, 9) or width in (3, 5, 6, 7)):
            return width
        if wav.bits > 64 or (wav.tag == FLOAT and wav.bits not in (32, 64)):
            raise WavError(Message("it has {bits}-bit samples", bits=wav.bits))
        if width not in ((1, 2, 4, 8) if wav.tag == PCM else (2, 4, 8, 16)):
            raise WavError("its header gives the wrong block size", "TypeError")
        return width
