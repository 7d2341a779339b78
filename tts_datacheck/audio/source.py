"""Where audio is stored. Everything outside this package opens it through an `AudioSource`."""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tts_datacheck.core import storage

if TYPE_CHECKING:
    from tts_datacheck.audio.decode import OpenAudio, Samples

_SECONDS = r"-?[0-9.]+(?:e[-+]?[0-9]+)?|-?inf|NaN"
_STRETCH = re.compile(rf"(?s)(.+)#t=({_SECONDS}),({_SECONDS})?")


@dataclass(frozen=True)
class AudioSource:
    """A file or a clip in a shard, or a stretch of one in seconds. It loads no decoder until it is opened."""

    path: str  # as `columns.own_sound` gives it
    start: float = 0.0
    end: float | None = None  # None for the file's end

    @classmethod
    def named(cls, name: str) -> "AudioSource":
        """A stretch is named as in a web address: `talk.wav#t=1.5,4.0`. A file that has such a name is itself."""
        found = _STRETCH.fullmatch(name) if "#t=" in name and not os.path.lexists(name) else None
        return cls(found[1], float(found[2]), float(found[3]) if found[3] else None) if found else cls(name)

    @property
    def whole(self) -> "AudioSource":
        return AudioSource(self.path)

    @property
    def is_whole(self) -> bool:
        return not self.start and self.end is None

    def fingerprint(self) -> str:
        """Of its bytes, so it follows the file under any name. Records store it."""
        return storage.digest(self.path)

    def open(self) -> AbstractContextManager["OpenAudio"]:
        """Raises `OSError` where the storage fails, and one of `DECODE_ERRORS` where the audio is at fault."""
        from tts_datacheck.audio.decode import open_file, open_stretch

        assert self.is_whole, "a part of a clip is cut from its `Track`"
        clip = self.named(self.path)
        return open_file(clip.path) if clip.is_whole else open_stretch(clip.path, clip.start, clip.end)

    def open_as_trainers_do(self) -> AbstractContextManager[Any]:
        """The whole file as a `SoundFile`, which can seek, and may return less than `open` does."""
        from tts_datacheck.audio.decode import open_with_libsndfile

        return open_with_libsndfile(self.path)

    def read(self, most_seconds: int) -> tuple["Samples", int]:
        """Its first samples in all channels, and their rate."""
        with self.open() as audio:
            return audio.read(most_seconds), audio.rate


def measure_start(
    path: str, seconds: int, measure: "Callable[[Samples, int], dict[str, Any]]"
) -> dict[str, Any] | None:
    """For a probe: `measure` is given the first `seconds` and their rate. None after an I/O failure, which may pass."""
    from tts_datacheck.audio.decode import DECODE_ERRORS

    try:
        samples, rate = AudioSource(path).read(seconds)
    except OSError:
        return None
    except DECODE_ERRORS:
        return {}
    return measure(samples, rate)
