"""What every probe of a clip's samples has to do first."""

from collections.abc import Callable
from typing import Any

from tts_datacheck.audio.decode import DECODE_ERRORS, Samples
from tts_datacheck.audio.source import AudioSource


def measure_start(path: str, seconds: int, measure: Callable[[Samples, int], dict[str, Any]]) -> dict[str, Any] | None:
    """`measure` is given the first `seconds` and their rate. None after an I/O failure, which may pass."""
    try:
        samples, rate = AudioSource(path).read(seconds)
    except OSError:
        return None
    except DECODE_ERRORS:
        return {}
    return measure(samples, rate)
