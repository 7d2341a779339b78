"""Where audio is stored. Everything outside this package opens it through an `AudioSource`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tts_datacheck.core import storage

if TYPE_CHECKING:
    from tts_datacheck.audio.decode import OpenAudio, Samples


@dataclass(frozen=True)
class AudioSource:
    """A file, or a stretch of one in seconds. It is a plain value, and loads no decoder until it is opened."""

    path: str  # as a row's `audio` has it
    start: float = 0.0
    end: float | None = None  # None for the file's end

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
        from tts_datacheck.audio.decode import open_file

        assert self.is_whole, "a stretch is cut from the file's `Track`"
        return open_file(self.path)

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
