"""From any source to a mono track at one rate, and from a track to a WAV."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from tts_datacheck.audio.decode import DECODE_ERRORS, OpenAudio, Samples, mix_down
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.audio.track import Track, UnusableError, store
from tts_datacheck.core import limits, storage
from tts_datacheck.core.messages import Message

_SCRATCH_IN_MEMORY = 32 * limits.MIB
_MOST_NAN = 0.01
_LONGEST_GAP_SECONDS = 0.005

Watch = Callable[[float], None]  # is told what share of the work is done, and may stop it by raising


def _unwatched(share: float) -> None: ...


@dataclass(frozen=True, kw_only=True)
class _Survey:
    """What a first pass over the whole recording decides."""

    rate: int
    channels: int
    samples: int
    is_cut_off: bool
    has_holes: bool
    divisor: int
    kept_channel: int | None  # where a mix would cancel or halve the sound
    only_block: Samples | None  # of a short recording, which then needs no second decoding


def open_scratch(folder: Path | None) -> IO[bytes]:
    """A long recording waits in `folder`, since the system's temporary folder may be memory."""
    return SpooledTemporaryFile(_SCRATCH_IN_MEMORY, dir=str(folder) if folder else None)


@contextmanager
def decode_track(
    source: AudioSource, rate: int | None, folder: Path | None, watch: Watch = _unwatched
) -> Iterator[Track]:
    """All that a source holds, in mono. Without a `rate` it keeps its own. Raises `UnusableError`."""
    with open_scratch(folder) as scratch:
        try:
            survey = _survey(source, lambda share: watch(share / 2))
            rate = rate or survey.rate
            mono = _read_mono(source, survey, lambda share: watch((1 + share) / 2))
            track = store(resample(mono, survey.rate, rate, "VHQ"), rate, scratch)
        except DECODE_ERRORS as error:
            raise UnusableError(storage.reason(error)) from error
        if abs(track.length - survey.samples * rate / survey.rate) > 2:
            raise UnusableError("its copy came out at another length")
        watch(1)
        conversions = tuple(_name_conversions(survey, rate))
        yield replace(track, channels=survey.channels, is_cut_off=survey.is_cut_off, conversions=conversions)


def _read_blocks(clip: OpenAudio, watch: Watch) -> Iterator[Samples]:
    size = Track.BLOCK // clip.channels
    for number, block in enumerate(clip.blocks(size)):
        watch(min(number * size / (clip.samples or math.inf), 1))
        yield block


def _survey(source: AudioSource, watch: Watch) -> _Survey:
    with source.open() as clip:
        samples, peak, mix_power = 0, 0.0, 0.0
        holes, powers = np.zeros(clip.channels), np.zeros(clip.channels)
        for raw in _read_blocks(clip, watch):
            block = _bridge(raw, clip.rate)
            if block is not raw:
                holes += _find_holes(raw).sum(axis=0)
            samples, peak = samples + len(block), max(peak, _peak(block))
            if clip.channels > 1:
                powers += [_energy(channel) for channel in block.T]
                mix_power += _energy(mix_down(block))
    if not samples:
        raise UnusableError("it holds no samples")
    if holes.max() > _MOST_NAN * samples:
        raise UnusableError("too much of it is NaN")
    return _Survey(
        rate=clip.rate,
        channels=clip.channels,
        samples=samples,
        is_cut_off=not clip.length_guessed and (clip.samples or 0) - samples > limits.LENGTH_SLACK_SECONDS * clip.rate,
        has_holes=bool(holes.any()),
        divisor=32768 if peak > limits.LOUDEST_FLOAT else 1,
        kept_channel=None if mix_power >= 0.4 * powers.max() else int(powers.argmax()),
        only_block=block if len(block) == samples else None,
    )


def _peak(block: Samples) -> float:
    """NaN if any sample is."""
    return float(np.maximum(block.max(), -block.min()))


def _energy(signal: Samples) -> float:
    return float(np.square(signal).sum())


def _read_again(source: AudioSource, watch: Watch) -> Iterator[Samples]:
    with source.open() as clip:
        yield from (_bridge(raw, clip.rate) for raw in _read_blocks(clip, watch))


def _read_mono(source: AudioSource, survey: _Survey, watch: Watch) -> Iterator[Samples]:
    for block in _read_again(source, watch) if survey.only_block is None else [survey.only_block]:
        mono = mix_down(block) if survey.kept_channel is None else block[:, survey.kept_channel]
        yield mono / np.float32(survey.divisor)


def _name_conversions(survey: _Survey, rate: int) -> Iterator[str]:
    if survey.has_holes:
        yield "NaN samples bridged"
    if survey.channels > 1:
        yield "mixed to mono" if survey.kept_channel is None else "loudest channel kept, as a mix would weaken it"
    if rate != survey.rate:
        yield _name_resampling(survey.rate, rate)


def _name_resampling(old: int, new: int) -> str:
    return Message("{old} to {new} Hz", old=old, new=new)


def at_rate(track: Track, rate: int, quality: str = "VHQ") -> Track:
    if track.rate == rate:
        return track
    resampled = track.rewritten(resample(track.blocks(), track.rate, rate, quality), rate)
    return replace(resampled, conversions=(*track.conversions, _name_resampling(track.rate, rate)))


def _find_holes(channels: Samples) -> NDArray[np.bool_]:
    return ~(np.abs(channels) < limits.LARGEST_SAMPLE)


def _bridge(channels: Samples, rate: int) -> Samples:
    """Draw a straight line over NaN and infinite samples, if no gap is long enough to hear."""
    if _peak(channels) < limits.LARGEST_SAMPLE:
        return channels
    channels, bad = channels.copy(), _find_holes(channels)
    for channel, holes in zip(channels.T, bad.T, strict=True):
        good = np.flatnonzero(~holes)
        gaps = np.diff(np.r_[-1, good, len(holes)]) - 1
        if not len(good) or gaps.max() > _LONGEST_GAP_SECONDS * rate:
            raise UnusableError("too much of it is NaN")
        channel[holes] = np.interp(np.flatnonzero(holes), good, channel[good])
    return channels


def resample(blocks: Iterable[Samples], rate: int, to: int, quality: str = "HQ") -> Iterator[Samples]:
    """The usual `quality` is ample for measuring and playing. A copy to train on gets the best, at twice the cost."""
    if rate == to:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, to, 1, quality=quality)
    yield from (stream.resample_chunk(np.ascontiguousarray(block)) for block in blocks)
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def encode(track: Track, sample_type: str, file: IO[bytes]) -> None:
    with soundfile.SoundFile(file, "w", track.rate, 1, sample_type, format="WAV") as wav:
        for block in track.blocks():
            # libsndfile scales by 32767 on the way out and 32768 on the way in, which would change every sample.
            wav.write(np.rint(block * 32768).clip(-32768, 32767).astype(np.int16) if sample_type == "PCM_16" else block)
    # A float file's PEAK chunk holds the time of writing, so that no two repairs would be equal.
    file.seek(0)
    if (at := file.read(100).partition(b"data")[0].find(b"PEAK")) >= 0:
        file.seek(at + 12)
        file.write(bytes(4))
