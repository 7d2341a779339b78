"""Any clip that datacheck can decode, as a WAV that any browser can."""

import io

import numpy as np
import soundfile

from tts_datacheck.audio.decode import DECODE_ERRORS
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track
from tts_datacheck.audio.transcode import mix_down, resample
from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError

_MOST_SAMPLES = 30_000_000  # a longer clip is sent at a lower rate
_LOWEST_RATE, _HIGHEST_RATE = 8000, 48000
_MOST_HOURS = 3


def as_wav(path: str, seconds: float, peak: float | None) -> bytes:
    """Whole, in mono, and no louder than full scale: nobody should hear a level fault at its level."""
    if seconds > _MOST_HOURS * 3600:
        raise DatacheckError(
            "This clip is over {hours} hours long. Prepare it as a recording, which cuts it up.", hours=_MOST_HOURS
        )
    buffer, divisor = io.BytesIO(), np.float32(max(peak or 1, 1))
    try:
        with AudioSource(path).open() as clip:
            rate = max(min(clip.rate, _HIGHEST_RATE, int(_MOST_SAMPLES / max(seconds, 1))), _LOWEST_RATE)
            pieces = (np.nan_to_num(piece, posinf=0, neginf=0) for piece in clip.blocks(Track.BLOCK // clip.channels))
            with soundfile.SoundFile(buffer, "w", rate, 1, "PCM_16", format="WAV") as wav:
                for block in resample((mix_down(piece) / divisor for piece in pieces), clip.rate, rate):
                    wav.write(block.clip(-1, 1))
    except (OSError, *DECODE_ERRORS) as error:
        raise DatacheckError("This clip cannot be played: {reason}.", reason=storage.reason(error)) from error
    return buffer.getvalue()
