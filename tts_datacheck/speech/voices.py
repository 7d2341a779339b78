"""Who speaks when, by pyannote's segmentation model. It tells voices apart only within one window."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from tts_datacheck.audio.decode import DECODE_ERRORS, Samples, to_finite_mono
from tts_datacheck.audio.source import AudioSource, measure_start
from tts_datacheck.core import storage
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.measure.executors import map_on_threads
from tts_datacheck.measure.models import ModelUnavailableError, PublishedModel

RATE, WINDOW_SECONDS = 16_000, 10
_FILE = "onnx/model.onnx"  # the 8-bit one is faster, but hears overlaps in one voice that was chopped up
MODEL = PublishedModel(
    repository="onnx-community/pyannote-segmentation-3.0",
    revision="733a93b6473d019a773298e08cefa686894b1854",
    files=("config.json", _FILE),
    megabytes=6,
)
_FRAME_SECONDS = 270 / RATE
# Of its classes: each of three voices, and each pair. The first is silence.
_ALONE, _TOGETHER = slice(1, 4), slice(4, 7)
_SURE_ALONE, _SURE_TOGETHER = 0.8, 0.5
_SHORTEST_SECONDS, _MOST_SECONDS = 1, 120
_HOP_SECONDS = 7.5  # so that a change at the edge of one window lies inside the next
_TURN_SECONDS, _LEAST_TURN_SECONDS = 1.5, 0.4  # looked at on each side of a pause, and needed there of one voice
Pause = tuple[float, float]  # when a sound ends, and when the next starts
_LOADING = threading.Lock()


def obtain(workspace: Workspace) -> Path:
    if not (find_spec("onnxruntime") and find_spec("huggingface_hub")):
        raise ModelUnavailableError("Telling voices apart needs the extra [listen].")
    return MODEL.obtain(workspace, lambda source, target: shutil.copytree((source / _FILE).parent, target))


def probe_voices(path: str) -> dict[str, Any] | None:
    def measure(samples: Samples, rate: int) -> dict[str, Any]:
        return find_second_voice(soxr.resample(to_finite_mono(samples), rate, RATE))

    return measure_start(path, _MOST_SECONDS, measure)


def find_second_voice(samples: Samples) -> dict[str, float]:
    """For how long it speaks with the first, and by itself, in the window where that is longest."""
    if len(samples) < _SHORTEST_SECONDS * RATE:
        return {}
    windows = (samples[start : start + WINDOW_SECONDS * RATE] for start in _window_starts(len(samples)))
    together, alone = np.max(list(map(_count_second_voice, windows)), axis=0) * _FRAME_SECONDS
    return {"overlap_seconds": float(together), "second_voice_seconds": float(alone)}


def _count_second_voice(window: Samples) -> tuple[int, int]:
    """Its frames with the first, and by itself. One who acts a part seldom passes for two in another order as well."""
    odds = _classify(window)
    if alone := _count_second_alone(odds):
        alone = min(alone, _count_second_alone(_classify(np.roll(window, len(window) // 3))))
    return int((odds[:, _TOGETHER].sum(axis=1) > _SURE_TOGETHER).sum()), alone


def _count_second_alone(odds: Samples) -> int:
    return int(np.sort((odds[:, _ALONE] > _SURE_ALONE).sum(axis=0))[-2])


def _window_starts(length: int) -> list[int]:
    """The last is a whole one too, as padding misleads the model."""
    last = max(length - WINDOW_SECONDS * RATE, 0)
    return [*range(0, last, int(_HOP_SECONDS * RATE)), last]


def find_turns(read: Callable[[float, float], Samples], pauses: Sequence[Pause], threads: int) -> set[Pause]:
    """The pauses after which another voice goes on. `read` gives the samples between two times."""
    windows, turns = _windows_around(pauses), set()
    heard = map_on_threads(_classify, (read(start, start + WINDOW_SECONDS) for start in windows), threads)
    for (start, own), odds in zip(windows.items(), heard, strict=True):
        speakers = odds[:, _ALONE] > _SURE_ALONE
        for ends, resumes in own:
            before = _find_speaker(speakers, ends - start - _TURN_SECONDS)
            after = _find_speaker(speakers, resumes - start)
            if None not in (before, after) and before != after:
                turns.add((ends, resumes))
    return turns


def are_two_voices(sounds: tuple[Samples, Samples]) -> bool:
    """Each sound is at most half a window long."""
    return _count_second_alone(_classify(np.concatenate(sounds))) * _FRAME_SECONDS >= _LEAST_TURN_SECONDS


def have_one_voice(one: Path, other: Path) -> bool:
    """Of two clips. False where that cannot be told."""
    try:
        return not _differ(*((str(path), storage.status(path)) for path in (one, other)))
    except (OSError, *DECODE_ERRORS, ModelUnavailableError):
        return False


@lru_cache(maxsize=4096)
def _differ(*clips: tuple[str, str | None]) -> bool:
    """By their paths and status. The app asks again after each decision."""
    one, other = (_read_middle(path) for path, _ in clips)
    return are_two_voices((one, other)) or are_two_voices((other, one))


def _read_middle(path: str) -> Samples:
    samples, rate = AudioSource(path).read(_MOST_SECONDS)
    length = WINDOW_SECONDS * rate // 2
    middle: Samples = soxr.resample(to_finite_mono(samples[max(len(samples) - length, 0) // 2 :][:length]), rate, RATE)
    return middle


def _windows_around(pauses: Sequence[Pause]) -> dict[float, list[Pause]]:
    """By their starts, with the pauses of which each holds both sides."""
    windows, start = defaultdict(list), -np.inf
    for ends, resumes in pauses:
        if resumes - ends <= WINDOW_SECONDS - 2 * _TURN_SECONDS:
            if resumes + _TURN_SECONDS > start + WINDOW_SECONDS:
                start = max(ends - 2 * _TURN_SECONDS, resumes + _TURN_SECONDS - WINDOW_SECONDS, 0)
            windows[start].append((ends, resumes))
    return windows


def _find_speaker(speakers: np.ndarray, start: float) -> int | None:
    first, last = (max(round(seconds / _FRAME_SECONDS), 0) for seconds in (start, start + _TURN_SECONDS))
    seconds = speakers[first:last].sum(axis=0) * _FRAME_SECONDS
    return int(seconds.argmax()) if seconds.max() >= _LEAST_TURN_SECONDS else None


def _classify(samples: Samples) -> Samples:
    """For each frame, the odds of each class."""
    with _LOADING:
        session = _load()
    samples = np.pad(samples, (0, max(_SHORTEST_SECONDS * RATE - len(samples), 0)))
    odds: Samples = np.exp(
        session.run(None, {"input_values": samples[None, None] / (np.abs(samples).max() or 1)})[0][0]
    )
    return odds


@cache
def _load() -> Any:
    """On one thread, as the callers already share the cores."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = (obtain(Workspace()) / Path(_FILE).name).read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
