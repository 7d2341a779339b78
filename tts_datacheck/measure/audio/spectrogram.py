"""Tells a stale spectrogram cache of the right shape, by recomputing a few of its frames."""

import json
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core import storage

_FRAMES = 5
# Mean distance in natural-log units. Rounding gives under 0.001, and a gain change of 0.5 dB gives 0.06.
_TOLERANCE = 0.03


@dataclass(frozen=True)
class Spectrogram:
    """The VITS family's transform: reflect padding, a periodic Hann window, magnitudes, and perhaps log mels."""

    rate: int
    fft: int
    hop: int
    window: int
    mels: int | None = None
    lowest: float = 0.0
    highest: float | None = None

    @property
    def padding(self) -> int:
        return max(self.fft - self.hop, 0) // 2

    @property
    def bins(self) -> int:
        return self.mels or self.fft // 2 + 1

    def frames(self, samples: Any) -> Any:
        """The number of frames, for a number or a Polars expression."""
        return (samples + 2 * self.padding - self.fft) // self.hop + 1

    def differs(self, cached: Any, sound: Any, gain: float) -> bool | None:
        import numpy as np

        margin = -(-self.fft // self.hop)  # frames that reach into the padding are left alone
        if cached.shape[1] <= 2 * margin or self.window > self.fft:
            return None
        picked = np.linspace(margin, cached.shape[1] - margin - 1, _FRAMES).astype(int)
        frames = []
        for index in picked:
            sound.seek(int(index) * self.hop - self.padding)
            frames.append(sound.read(self.fft, "float64", fill_value=0) * gain)
        window, left = np.zeros(self.fft), (self.fft - self.window) // 2
        window[left : left + self.window] = np.hanning(self.window + 1)[:-1]
        with np.errstate(all="ignore"):
            expected = np.sqrt(np.abs(np.fft.rfft(np.array(frames) * window)) ** 2 + 1e-6).T
            found = cached[:, picked].astype(np.float64)
            if self.mels:
                expected = np.maximum(mel_filters(self) @ expected, 1e-5)
            else:
                found = np.log(np.maximum(found, 1e-9))
            return bool(np.abs(np.log(expected) - found).mean() > _TOLERANCE)


def probe_cache(audio: str, cache: str, gain: float, transform: str) -> dict[str, Any] | None:
    """`gain` is the trainer's, and `transform` is the fields of a `Spectrogram` as JSON."""
    from tts_datacheck.audio.decode import DECODE_ERRORS
    from tts_datacheck.measure.tensors.arrays import BrokenArrayError, OpaqueArrayError, read_array

    try:
        with storage.open_regular(cache) as file, AudioSource(audio).open_as_trainers_do() as sound:
            cached = read_array(file, True).values()
            return {"differs": Spectrogram(**json.loads(transform)).differs(cached, sound, gain)}
    except (OSError, BrokenArrayError, OpaqueArrayError, *DECODE_ERRORS):
        return None


@lru_cache(maxsize=4)
def mel_filters(transform: Spectrogram) -> Any:
    """Slaney's filter bank, equal to librosa's, whose import would cost every scan seconds."""
    import numpy as np

    step = math.log(6.4) / 27
    ends = (transform.lowest, transform.highest or transform.rate / 2)
    low, high = (hertz * 3 / 200 if hertz < 1000 else 15 + math.log(hertz / 1000) / step for hertz in ends)
    mels = np.linspace(low, high, transform.bins + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))[:, None]
    hertz = np.fft.rfftfreq(transform.fft, 1 / transform.rate)
    rising = (hertz - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - hertz) / (corners[2:] - corners[1:-1])
    return np.maximum(0, np.minimum(rising, falling)) * 2 / (corners[2:] - corners[:-2])
