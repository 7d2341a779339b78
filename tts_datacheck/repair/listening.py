"""Shows a decoded track to the cutting."""

import numpy as np

from tts_datacheck.audio import waveform
from tts_datacheck.audio.decode import Samples
from tts_datacheck.audio.waveform import Track
from tts_datacheck.cutting import pauses
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Recording
from tts_datacheck.repair.transcode import Watch

_BLOCK_SECONDS = 30


def as_recording(track: Track, hears_speech: bool, watch: Watch) -> Recording:
    def block(start: int) -> Samples:
        watch(start / track.length)
        return track.read(start, min(start + _BLOCK_SECONDS * track.rate, track.length))

    def samples(stretch: Segment) -> Samples:
        part = track.between(stretch.start / PER_SECOND, stretch.end / PER_SECOND)
        return np.concatenate(list(waveform.resample(part.blocks(), track.rate, pauses.RATE)))

    blocks = map(block, range(0, track.length, _BLOCK_SECONDS * track.rate))
    contour = pauses.contour(waveform.resample(blocks, track.rate, pauses.RATE), hears_speech)
    return Recording(pauses.stretches(contour), samples)
