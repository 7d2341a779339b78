"""The acoustics probe: the room, the voice and a fingerprint, with no model. It takes a few times the signal probe."""

from typing import Any

import numpy as np
import soxr

from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.source import measure_start
from tts_datacheck.measure.audio import fingerprint, room, timbre
from tts_datacheck.measure.audio.frames import Spectra

_MOST_SECONDS = 30
_LEAST_SECONDS = 0.7
_WIDE_RATE, _NARROW_RATE = 16_000, 8000


def probe_acoustics(path: str) -> dict[str, Any] | None:
    return measure_start(path, _MOST_SECONDS, _measure)


def _measure(samples: Samples, rate: int) -> dict[str, Any]:
    if len(samples) < _LEAST_SECONDS * rate or not np.isfinite(samples).all():
        return {}
    # A mix of the channels would cancel, if one is inverted.
    mono = samples[:, np.ptp(samples, axis=0).argmax()]
    if not np.ptp(mono):
        return {}
    wide = soxr.resample((mono - mono.mean()) / np.ptp(mono), rate, _WIDE_RATE, "MQ")
    brief = Spectra.of(wide, _WIDE_RATE, length=512, hop=160)
    fine = Spectra.of(soxr.resample(wide, _WIDE_RATE, _NARROW_RATE, "LQ"), _NARROW_RATE, length=1024, hop=128)
    return {
        **room.echo(brief),
        "floor_level": room.floor_level(brief),
        "notes_level": None if room.has_clean_pause(brief) else room.notes_level(fine),
        "timbre": timbre.of_voice(brief),
        "fingerprint": fingerprint.of_sound(fine),
    }
