"""--trim-silence for one clip. It measures as the scan does, so that it cuts just what the scan calls silence."""

from tts_datacheck.audio.track import Track
from tts_datacheck.core.messages import Message

_MARGIN_FRAMES = 5  # 0.1 s. With whole frames, the next scan measures the same ones


def trim(track: Track) -> Track:
    from tts_datacheck.measure.audio.levels import measure_levels  # with numba, which only a worker needs

    levels = measure_levels(track)
    if not len(levels.audible):
        return track
    before, after = (max(frames - _MARGIN_FRAMES, 0) for frames in levels.silent_frames())
    if before + after <= _MARGIN_FRAMES:
        return track
    end = (len(levels.power) - after) * levels.frame if after else track.length
    trimmed = track.cut(before * levels.frame, end)
    return trimmed.with_change(Message("{seconds:.2f} s of silence trimmed", seconds=track.seconds - trimmed.seconds))
