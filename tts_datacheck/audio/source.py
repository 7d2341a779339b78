"""Where audio is stored. Everything outside this package opens it through an `AudioSource`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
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
        """Changes when the audio is saved again, but not when its folder is moved. Records store it."""
        parts = [*(storage.stamp(self.path) or ()), *(() if self.is_whole else (self.start, self.end))]
        return " ".join(map(str, parts))

    @contextmanager
    def open(self) -> Iterator["OpenAudio"]:
        """Raises `OSError` where the storage fails, and one of `DECODE_ERRORS` where the audio is at fault."""
        from tts_datacheck.audio.decode import open_file

        with open_file(self.path) as audio:
            yield audio if self.is_whole else audio.between(self.start, self.end)

    def open_as_trainers_do(self) -> AbstractContextManager[Any]:
        """The whole file as a `SoundFile`, which can seek, and may return less than `open` does."""
        from tts_datacheck.audio.decode import open_with_libsndfile

        return open_with_libsndfile(self.path)

    def read(self, most_seconds: int) -> tuple["Samples", int]:
        """Its first samples in all channels, and their rate."""
        with self.open() as audio:
            return audio.read(most_seconds), audio.rate
