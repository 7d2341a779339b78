"""Any clip that datacheck can decode, in a form that any browser can.

It is in mono, and no louder than full scale: nobody should hear a level fault at its level.
"""

import base64
import io
from typing import Any

import numpy as np
import soundfile
import soxr

from tts_datacheck.audio.compressed import encode_mp3
from tts_datacheck.audio.decode import DECODE_ERRORS, Samples, to_finite_mono
from tts_datacheck.audio.source import AudioSource, measure_start
from tts_datacheck.audio.track import Track, UnusableError
from tts_datacheck.audio.transcode import decode_track, encode, resample
from tts_datacheck.audio.transforms import Transform
from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError

_MOST_SAMPLES = 30_000_000  # a longer clip is sent at a lower rate
_LOWEST_RATE, _HIGHEST_RATE = 8000, 48000
_MOST_HOURS = 3
_LONGEST_CHANGED_SECONDS = 600
_LONGEST_MP3_SECONDS = 240  # no report has room for more
_MP3_RATES = (32000, 44100, 48000)  # at lower ones FFmpeg misstates the encoder's delay, which would shift the cuts


def as_wav(path: str, seconds: float, peak: float | None) -> bytes:
    """For the app, which serves it whole."""
    if seconds > _MOST_HOURS * 3600:
        raise DatacheckError(
            "This clip is over {hours} hours long. Prepare it as a recording, which cuts it up.", hours=_MOST_HOURS
        )
    buffer, divisor = io.BytesIO(), np.float32(max(peak or 1, 1))
    try:
        with AudioSource(path).open() as clip:
            rate = max(min(clip.rate, _HIGHEST_RATE, int(_MOST_SAMPLES / max(seconds, 1))), _LOWEST_RATE)
            mono = (to_finite_mono(piece) / divisor for piece in clip.blocks(Track.BLOCK // clip.channels))
            with soundfile.SoundFile(buffer, "w", rate, 1, "PCM_16", format="WAV") as wav:
                for block in resample(mono, clip.rate, rate):
                    wav.write(block.clip(-1, 1))
    except (OSError, *DECODE_ERRORS) as error:
        raise DatacheckError("This clip cannot be played: {reason}.", reason=storage.reason(error)) from error
    return buffer.getvalue()


def as_changed_wav(path: str, seconds: float, change: Transform) -> bytes:
    if seconds > _LONGEST_CHANGED_SECONDS:
        raise DatacheckError("This clip is too long to clean for a preview.")
    buffer = io.BytesIO()
    try:
        with decode_track(AudioSource(path), None, None) as track:
            encode(change(track), "PCM_16", buffer)
    except (OSError, UnusableError) as error:
        raise DatacheckError("This clip cannot be played: {reason}.", reason=storage.reason(error)) from error
    return buffer.getvalue()


def probe_mp3(path: str) -> dict[str, Any] | None:
    """For a report to carry, in base64."""
    return measure_start(path, _LONGEST_MP3_SECONDS, _encode_mp3)


def _encode_mp3(samples: Samples, rate: int) -> dict[str, Any]:
    signal = to_finite_mono(samples)
    playable = next((choice for choice in _MP3_RATES if choice >= rate), _MP3_RATES[-1])
    signal = signal / max(float(np.abs(signal).max()), 1.0)
    signal = signal if playable == rate else soxr.resample(signal, rate, playable)
    try:
        return {"mp3": base64.b64encode(encode_mp3(signal, playable)).decode()} if len(signal) else {}
    except ValueError:  # this build of FFmpeg has no LAME, so the clip plays from disk
        return {}
