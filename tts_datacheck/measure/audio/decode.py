"""Opening and streaming audio with libsndfile."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from tts_datacheck.core import storage

Samples = NDArray[np.float32]
DECODE_ERRORS = (RuntimeError, ValueError, TypeError, OverflowError)


@contextmanager
def open_audio(path: str) -> Iterator[Any]:
    """Opened by descriptor, so that the name's extension and encoding play no part and a FIFO cannot block."""
    with storage.open_regular(path) as file:
        # libsndfile closes the descriptor that it is given even if it refuses the file. Windows needs the path,
        # as the library may use another C runtime.
        source = path if os.name == "nt" else os.dup(file.fileno())
        with soundfile.SoundFile(source) as sound:
            yield sound


def read_piece(sound: Any, frames: int) -> Samples:
    """Up to `frames` frames as (frames, channels)."""
    if sound.subtype == "PCM_16":  # three times faster than letting libsndfile convert
        piece: Samples = np.multiply(sound.read(frames, "int16", always_2d=True), 1 / 32768, dtype=np.float32)
    else:
        piece = sound.read(frames, "float32", always_2d=True)
    return piece


def read_all(sound: Any) -> Samples:
    """In pieces, since a header's frame count cannot be trusted with an allocation."""
    pieces = [read_piece(sound, 2**20)]
    while len(pieces[-1]):
        pieces.append(read_piece(sound, 2**20))
    return np.concatenate(pieces)
