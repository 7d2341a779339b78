"""The pitch probe, behind --pitch because librosa's first call takes seconds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.compiling import alone_at_first
from tts_datacheck.audio.decode import Samples, mix_down
from tts_datacheck.audio.source import measure_start

_RATE, _FRAME, _HOP = 16_000, 1024, 320
_LOWEST, _HIGHEST = 55.0, 1500.0  # A1 to above a soprano's F6
_MOST_SECONDS = 120
_LEAST_LIKENESS = 0.5
_SHORTEST_LAG = _RATE // 250


def probe_pitch(path: str) -> dict[str, Any] | None:
    return measure_start(path, _MOST_SECONDS, _measure)


def _measure(samples: Samples, rate: int) -> dict[str, Any]:
    import librosa
    import soxr

    signal = soxr.resample(mix_down(samples), rate, _RATE)
    if len(signal) < 4 * _FRAME or not np.isfinite(signal).all():
        return {}
    with alone_at_first("pitch"):
        pitch = librosa.yin(signal, fmin=_LOWEST, fmax=_HIGHEST, sr=_RATE, frame_length=_FRAME, hop_length=_HOP)
        level = librosa.feature.rms(y=signal, frame_length=_FRAME, hop_length=_HOP)[0]
    # YIN answers for every frame. Voiced ones are loud, repeat, and agree with both neighbours to a semitone or so.
    steady = np.abs(np.diff(np.log2(pitch))) < 0.1
    sounding = (level > level.max() / 10) & _repeats(signal, pitch)
    voiced = pitch[1:-1][steady[1:] & steady[:-1] & sounding[1:-1]]
    if len(voiced) < 5:
        return {}
    return dict(
        zip(("pitch_low", "pitch_median", "pitch_high"), np.percentile(voiced, [5, 50, 95]).tolist(), strict=True)
    )


def _repeats(signal: Samples, pitch: Samples) -> NDArray[np.bool_]:
    """Whether each frame is like itself some periods on. The hiss of an "s" can be so after one, but not after 4 ms."""
    periods = _RATE / pitch
    lags = np.rint(periods * np.ceil(_SHORTEST_LAG / periods)).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, _FRAME), _FRAME // 2)
    starts = np.arange(len(pitch)) * _HOP + 3 * _FRAME // 4 - lags // 2
    now, later = frames[starts], frames[starts + lags]
    alike: NDArray[np.bool_] = (now * later).sum(axis=1) > _LEAST_LIKENESS * (now**2 + later**2).sum(axis=1) / 2
    return alike
