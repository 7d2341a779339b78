"""A voice's timbre, as the mean and covariance of its mel cepstra, and how far a clip's is from its speaker's."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tts_datacheck.audio.decode import Samples
from tts_datacheck.measure.audio.frames import Spectra

Floats = NDArray[np.float64]
_BANDS, _CEPSTRA = 48, 20
_LOWEST_HERTZ, _HIGHEST_HERTZ = 60, 7400
_VOICE_WITHIN_DB = 40
_RECORD = np.dtype([("frames", "<f4"), ("mean", "<f4", _CEPSTRA), ("covariance", "<f2", (_CEPSTRA, _CEPSTRA))])
# A hundred frames are a second. Past the last figure, a longer clip comes no nearer to its speaker's mean.
_FEWEST_FRAMES, _USUAL_FRAMES, _SETTLED_FRAMES = 120, 400, 800
_LEAST_VARIETY = 50  # one held vowel says nothing of the speaker's other sounds
_FEWEST_CLIPS, _CLIPS_AT_ONCE = 5, 4096
_OWN_WEIGHT, _BETWEEN_WEIGHT, _MEMBER_RATIO, _ALLOWANCE_FOR_VARIETY = 0.3, 4, 4, 0.3


@cache
def _transforms(bins: int, hertz_per_bin: float) -> tuple[Samples, Samples]:
    """Triangular mel bands, and the cosines that turn their logarithms into cepstra. The first, the level, is left."""
    mels = np.log1p(np.arange(bins) * hertz_per_bin / 700)
    centres = np.linspace(np.log1p(_LOWEST_HERTZ / 700), np.log1p(_HIGHEST_HERTZ / 700), _BANDS + 2)
    bands = np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / (centres[1] - centres[0]), 0)
    cosines = np.cos(np.outer(np.arange(_BANDS) + 0.5, np.arange(1, _CEPSTRA + 1)) * np.pi / _BANDS)
    return (bands / bands.sum(axis=0)).astype(np.float32), (cosines * (2 / _BANDS) ** 0.5).astype(np.float32)


def of_voice(brief: Spectra) -> bytes | None:
    bands, cosines = _transforms(brief.power.shape[1], brief.hertz_per_bin)
    power = brief.power[brief.loud(_VOICE_WITHIN_DB)] @ bands
    if len(power) < _FEWEST_FRAMES:
        return None
    cepstra = np.log(power + power.mean() * 1e-6 + 1e-20) @ cosines
    if cepstra[:, :8].var(axis=0).sum() < _LEAST_VARIETY:
        return None
    return np.array((len(cepstra), cepstra.mean(axis=0), np.cov(cepstra.T)), _RECORD).tobytes()


def speaker_distance(timbres: Sequence[bytes]) -> Floats | None:
    """How far each of one speaker's clips is from the voice that most of them share. Its own clips score about 1."""
    clips = np.frombuffer(b"".join(timbres), _RECORD)
    if len(clips) < _FEWEST_CLIPS:
        return None
    distances = _distances(clips, np.ones(len(clips), bool))
    for _ in range(2):  # other voices pull the centre their way, so it is found from the nearer clips
        members = distances <= np.quantile(distances, 0.6)
        distances = _distances(clips, members)
    for _ in range(2):
        members = distances <= _MEMBER_RATIO * np.median(distances[members])
        distances = _distances(clips, members)
    return distances / math.pow(max(float(np.median(distances[members])), 0.5), _ALLOWANCE_FOR_VARIETY)


def _distances(clips: NDArray[Any], members: NDArray[np.bool_]) -> Floats:
    """From the mean of the other members, in units of how the voice varies within a clip and between clips.

    So what a clip happens to say counts for little, and what this speaker never changes for much.
    """
    frames = np.minimum(clips["frames"], _SETTLED_FRAMES).astype(np.float64)
    shares = frames * members / frames[members].sum()
    off = clips["mean"] - shares @ clips["mean"]
    pooled = (1 - _OWN_WEIGHT) * np.einsum("c,cij->ij", shares, clips["covariance"]) + 0.01 * np.eye(_CEPSTRA)
    pooled += _BETWEEN_WEIGHT * (off.T * shares) @ off
    distances = np.empty(len(clips))
    for part in np.array_split(np.arange(len(clips)), len(clips) // _CLIPS_AT_ONCE + 1):
        scaled = np.linalg.solve(pooled + _OWN_WEIGHT * clips["covariance"][part], off[part, :, None])
        distances[part] = (off[part] * scaled[..., 0]).sum(axis=1)
    # Take each member back out of the spread (by Sherman and Morrison's formula) and out of the mean.
    distances /= (1 - _BETWEEN_WEIGHT * shares * distances) * (1 - shares) ** 2
    distances *= np.sqrt(frames / _USUAL_FRAMES)
    return distances
