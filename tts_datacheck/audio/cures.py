"""Transforms that take one fault out of a sound. They work at its own rate, as resampling rounds flat tops off.

A new cure is named in repair/cleaning.py and repair/repairs/clean.py. Its rule goes into `cleanable` of
scanning/good_speech.py, and `margins` of rules/quality.py.
"""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np

from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.track import Track

_CONTEXT_SECONDS = 3  # on each side of a block, so that no seam shows in a long clip
_RUMBLE_HERTZ = 50  # a higher cut takes some of a low voice
_SHORTEST_GAP = 0.02  # seconds
_AT_THE_TOP = 0.9995
_HIGHEST_RISE = 4  # of a restored peak, over the flat top


def measure_offset(track: Track) -> float:
    return sum(float(block.sum(dtype=np.float64)) for block in track.blocks()) / track.length


def remove_offset(track: Track) -> Track:
    offset = measure_offset(track)
    return track.rewritten(block - np.float32(offset) for block in track.blocks())


def remove_rumble(track: Track) -> Track:
    """Forwards and backwards, so that nothing of the voice is delayed."""
    from scipy import signal  # takes a second, and a repair that reuses its copies needs none of it

    high_pass = signal.butter(4, _RUMBLE_HERTZ, "highpass", fs=track.rate, output="sos")
    return _apply(track, lambda part: signal.sosfiltfilt(high_pass, part, padlen=min(track.rate // 10, len(part) - 1)))


def subtract_hum(track: Track, hertz: int) -> Track:
    from tts_datacheck.audio.mains import estimate_hum

    def without_hum(samples: Samples) -> Samples:
        rest = samples.copy()
        for part in _between_gaps(rest, track.rate):
            part -= estimate_hum(part, track.rate, hertz)
        return rest

    return _apply(track, without_hum)


def _between_gaps(samples: Samples, rate: int) -> list[Samples]:
    """Digital silence is padding or a gate. It holds no hum, and must get none."""
    zeros = np.flatnonzero(np.diff(samples == 0, prepend=False, append=False)).reshape(-1, 2)
    return np.split(samples, zeros[zeros[:, 1] - zeros[:, 0] > _SHORTEST_GAP * rate].ravel())[::2]


def restore_peaks(track: Track) -> Track:
    """Only the samples of flat tops change, and none is lowered."""
    bottom, top = min(block.min() for block in track.blocks()), max(block.max() for block in track.blocks())
    return _apply(track, partial(_declip, rate=track.rate, middle=(top + bottom) / 2, reach=(top - bottom) / 2))


def _declip(samples: Samples, rate: int, middle: float, reach: float) -> Samples:
    """FFmpeg's filter looks for flat tops at one level, near full scale."""
    scaled = ((samples - middle) / reach).astype(np.float32)
    side, drawn = np.sign(scaled), _run_adeclip(scaled * _AT_THE_TOP, rate) / _AT_THE_TOP
    peaks = side * np.nan_to_num(side * drawn).clip(np.abs(scaled), _HIGHEST_RISE) * reach + middle
    return np.where(np.abs(scaled) > _AT_THE_TOP, peaks, samples)


def _run_adeclip(samples: Samples, rate: int) -> Samples:
    import av.filter

    graph, form = av.filter.Graph(), {"format": "dblp", "layout": "mono"}
    source = graph.add("abuffer", f"sample_fmt=dblp:channel_layout=mono:sample_rate={rate}")
    graph.link_nodes(source, graph.add("adeclip", "arorder=4"), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float64)[None], **form)
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    graph.push(frame)
    graph.push(None)
    parts = []
    with suppress(av.EOFError):
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate([*parts, np.zeros_like(samples)])[: len(samples)]


def _apply(track: Track, change: Callable[[Samples], Samples]) -> Track:
    def change_block(start: int) -> Samples:
        first, end = max(start - context, 0), min(start + Track.BLOCK, track.length)
        changed = change(track.read(first, min(end + context, track.length)))
        return changed[start - first : end - first].astype(np.float32)

    context = _CONTEXT_SECONDS * track.rate
    return track.rewritten(map(change_block, range(0, track.length, Track.BLOCK)))
