"""Works out the hum in a signal, so that it can be subtracted. A notch would take as much of the voice.

Each harmonic is shifted down to 0 Hz and averaged over seconds, with most weight on the moments in which the voice
leaves it alone. All harmonics come from one mains, so together they show how that drifts.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from tts_datacheck.audio.decode import Floats, Samples
from tts_datacheck.audio.passing_hum import locate_hum

Phasors = NDArray[np.complex128]  # (harmonics, frames)
_RATE, _HIGHEST_HERTZ = 4800, 2100
_FRAME, _HOP = 480, 120  # whole periods at both 50 and 60 Hz, so no harmonic leaks into another
_PER_SECOND = _RATE // _HOP
_DRIFTS = np.arange(-0.7, 0.701, 0.02)  # Hz
_GUIDES = 8  # the harmonics that show the drift. Higher ones would leave their frames' band
_SEARCH_SECONDS, _LEVEL_SECONDS = 0.5, 0.9  # standard deviations of the windows
_SHORTEST_SECONDS = 0.4
_SWITCH_COST = 6  # in log-odds, of which a frame gives up to 3
_LEAST_SWITCH = 8  # in power. A note on a steady hum makes one part only somewhat louder
_LEAST_EVIDENCE = 12  # a harmonic's power over that of its estimate's error


def estimate_hum(samples: Samples, rate: int, hertz: int) -> Samples:
    """Averaging would smear a hum that starts or stops, so each side of such a switch is worked out by itself."""
    if len(samples) < _SHORTEST_SECONDS * rate:
        return np.zeros_like(samples)
    low = soxr.resample(samples - samples.mean(), rate, _RATE)
    switches = _find_switches(low, hertz)
    parts = zip(np.split(low, switches), np.split(samples, [at * rate // _RATE for at in switches]), strict=True)
    hums = [_estimate(own, hertz, len(part), rate) for own, part in parts]
    powers = [hum.var() for hum in hums if len(hum)]
    if switches and max(powers) < _LEAST_SWITCH * min(powers):
        return _estimate(low, hertz, len(samples), rate)
    return np.concatenate(hums)


def _estimate(low: Samples, hertz: int, length: int, rate: int) -> Samples:
    """`length` samples at this `rate`."""
    if len(low) < _SHORTEST_SECONDS * _RATE:
        return np.zeros(length, np.float32)
    times = np.arange(len(low)) / _RATE
    centres = times[_FRAME // 2 : len(low) - _FRAME // 2 + 1 : _HOP]
    drift = _find_drift(_shift_down(low, hertz * times, _GUIDES))
    lead = np.cumsum(drift) / _PER_SECOND  # in periods, over a steady mains

    def periods(at: Floats) -> Floats:
        return hertz * at + np.interp(at, centres, lead)

    for _ in range(2):
        lead += _find_lag(_shift_down(low, periods(times), _GUIDES))
    amplitudes = _find_amplitudes(_shift_down(low, periods(times), _HIGHEST_HERTZ // hertz))
    times, hum = np.arange(length) / rate, np.zeros(length)
    for amplitude, carrier in zip(amplitudes, _harmonics(periods(times)), strict=False):
        if amplitude.any():
            hum += (np.interp(times, centres, amplitude) * carrier).real
    return hum.astype(np.float32)


def _harmonics(periods: Floats) -> Iterator[Phasors]:
    first = carrier = np.exp(2j * np.pi * periods)
    while True:
        yield carrier
        carrier = carrier * first


def _shift_down(signal: Samples, periods: Floats, count: int) -> Phasors:
    """Frames overlap, so each hop is weighed once by every part of the window, and a frame adds up its hops."""
    parts = (np.hanning(_FRAME + 1)[:-1] * 4 / _FRAME).reshape(-1, _HOP).astype(np.complex128)
    hops, carriers = len(signal) // _HOP, islice(_harmonics(-periods), count)
    weighed = np.array([parts @ (signal * carrier)[: hops * _HOP].reshape(hops, _HOP).T for carrier in carriers])
    frames = hops - len(parts) + 1
    phasors: Phasors = np.sum([weighed[:, part, part : part + frames] for part in range(len(parts))], axis=0)
    return phasors


def _weigh(rest: Phasors) -> Floats:
    """By the inverse of the local power."""
    power = uniform_filter1d(np.abs(rest) ** 2, 7)
    weights: Floats = 1 / (power + 0.3 * np.quantile(power, 0.1, axis=1, keepdims=True) + 1e-14)
    return weights


def _average(values: Phasors, weights: Floats, seconds: float) -> Phasors:
    sums = (gaussian_filter1d(one, seconds * _PER_SECOND, mode="constant") for one in (values * weights, weights))
    average: Phasors = next(sums) / (next(sums) + 1e-30)
    return average


def _find_drift(phasors: Phasors) -> Floats:
    """For each frame, the offset from the mains' usual frequency at which the harmonics add up best."""
    weights, frames = _weigh(phasors), np.arange(phasors.shape[1])
    centres = frames[:: _PER_SECOND // 4]
    windows = np.exp(-0.5 * ((frames - centres[:, None]) / (_SEARCH_SECONDS * _PER_SECOND)) ** 2)
    scores = np.zeros((len(centres), len(_DRIFTS)))
    for own, weight, turns in zip(phasors, weights, _harmonics(np.outer(frames, -_DRIFTS) / _PER_SECOND), strict=False):
        scores += np.abs(windows * (own * weight) @ turns) ** 2 / (windows @ weight)[:, None]
    # A mains changes slowly, so a sung note that passes by is not followed.
    path = _best_path(scores / (scores.max() or 1), step_cost=0.01)
    drift: Floats = np.interp(frames, centres, gaussian_filter1d(_DRIFTS[path], 2))
    return drift


def _find_switches(low: Samples, hertz: int) -> list[int]:
    """The samples at which the hum starts or stops. Where the voice covers a harmonic, that tells nothing."""
    if not (plain := locate_hum(low, _RATE, hertz)):
        return []
    sizes, trust = _measure_harmonics(low[plain], hertz)
    heard = np.abs(_shift_down(low, hertz * np.arange(len(low)) / _RATE, _GUIDES)) / (sizes[:, None] + 1e-14)
    odds = trust @ (np.log((heard**2 + 0.04) / ((heard - 1) ** 2 + 0.04)) * (heard < 1.3))
    frames = np.flatnonzero(np.diff(_best_path(np.outer(odds, [0, 1]), step_cost=_SWITCH_COST)))
    return [int(frame) * _HOP + (_FRAME + _HOP) // 2 for frame in frames]


def _measure_harmonics(plain: Samples, hertz: int) -> tuple[Floats, Floats]:
    """Each one's size in a stretch that has the hum throughout, and its share of the evidence there."""
    phasors = _shift_down(plain, hertz * np.arange(len(plain)) / _RATE, _GUIDES)
    turned = np.array(list(islice(_harmonics(-np.cumsum(_find_drift(phasors)) / _PER_SECOND), _GUIDES)))
    weights = _weigh(phasors)
    sums = np.abs((phasors * turned * weights).sum(axis=1))
    sizes = sums / weights.sum(axis=1)
    evidence = (sizes * sums) ** 2
    return sizes, evidence / (evidence.sum() + 1e-30)


def _best_path(scores: Floats, step_cost: float) -> list[int]:
    """Through the states of each moment."""
    places = np.arange(scores.shape[1])
    cost, total, came_from = step_cost * (places - places[:, None]) ** 2, scores[0], []
    for score in scores[1:]:
        came_from.append((total - cost).argmax(axis=1))
        total = (total - cost).max(axis=1) + score
    path = [int(total.argmax())]
    for step in reversed(came_from):
        path.append(int(step[path[-1]]))
    return path[::-1]


def _fit(phasors: Phasors, seconds: float) -> tuple[Phasors, Floats]:
    """The slowly changing part of each harmonic, and the weights that what is left gives the frames."""
    fitted = np.zeros_like(phasors)
    for _ in range(3):
        weights = _weigh(phasors - fitted)
        fitted = _average(phasors, weights, seconds)
    return fitted, weights


def _find_lag(phasors: Phasors) -> Floats:
    """By how many periods the mains is still ahead in each frame."""
    steady, weights = _fit(phasors, 3 * _LEVEL_SECONDS)
    numbers = np.arange(1, len(phasors) + 1)[:, None]
    ahead = (numbers * weights * (phasors * steady.conj()).imag).sum(axis=0)
    certainty = (numbers**2 * weights * np.abs(steady) ** 2).sum(axis=0) + 1e-30
    return _average(ahead / certainty, certainty, _SEARCH_SECONDS / 2).real / (2 * np.pi)


def _find_amplitudes(phasors: Phasors) -> Phasors:
    """Zero for a harmonic that does not stand out from chance."""
    fitted, weights = _fit(phasors, _LEVEL_SECONDS)
    whole = (phasors * weights).sum(axis=1) / weights.sum(axis=1)
    evidence = np.abs(whole) ** 2 * weights.sum(axis=1)
    amplitudes: Phasors = fitted * (evidence > _LEAST_EVIDENCE)[:, None]
    return amplitudes
