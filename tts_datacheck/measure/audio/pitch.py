"""The pitch probe, behind --pitch because librosa's first call takes seconds."""

from typing import Any

import numpy as np

from tts_datacheck.measure.audio.compiling import alone_at_first
from tts_datacheck.measure.audio.decode import DECODE_ERRORS, open_audio, read_piece

_RATE, _FRAME, _HOP = 16_000, 1024, 320
_LOWEST, _HIGHEST = 55.0, 1500.0  # A1 to above a soprano's F6
_MOST_SECONDS = 120


def probe_pitch(path: str) -> dict[str, Any] | None:
    import librosa
    import soxr

    try:
        with open_audio(path) as sound:
            mono = read_piece(sound, _MOST_SECONDS * sound.samplerate).mean(axis=1)
            signal = soxr.resample(mono, sound.samplerate, _RATE)
    except OSError:
        return None
    except DECODE_ERRORS:
        return {}
    if len(signal) < 4 * _FRAME or not np.isfinite(signal).all():
        return {}
    with alone_at_first("pitch"):
        pitch = librosa.yin(signal, fmin=_LOWEST, fmax=_HIGHEST, sr=_RATE, frame_length=_FRAME, hop_length=_HOP)
        level = librosa.feature.rms(y=signal, frame_length=_FRAME, hop_length=_HOP)[0]
    # YIN answers for every frame. Voiced ones are loud, and agree with both neighbours to a semitone or so.
    steady = np.abs(np.diff(np.log2(pitch))) < 0.1
    voiced = pitch[1:-1][steady[1:] & steady[:-1] & (level[1:-1] > level.max() / 10)]
    if len(voiced) < 5:
        return {}
    return dict(
        zip(("pitch_low", "pitch_median", "pitch_high"), np.percentile(voiced, [5, 50, 95]).tolist(), strict=True)
    )
