"""What a trainer stores, and trusts ever after: above all, the spectrograms beside the audio."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import ON_DISK, READS_AS_WAV
from tts_datacheck.core.results import Check, Crash
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.paths import unused_name
from tts_datacheck.measure import probes
from tts_datacheck.measure.audio.spectrogram import Spectrogram
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.samplers import outgrows_batch
from tts_datacheck.route.walk import AT_THE_ROW, Step, crashes, damages, only, passes_on, unchecked
from tts_datacheck.rules import audio, features
from tts_datacheck.rules.features import dimension, rank
from tts_datacheck.trainers.shared.audio_steps import COLLATE, SLICING, STEREO_PADDING

CACHED = pl.col("cache_shape").is_not_null()
CACHED_FRAMES = dimension("cache", 1)
# What the model sees: the cache if there is one.
FRAMES = pl.coalesce(CACHED_FRAMES, "spec_frames")
# A loader of this family may name any of these without needing it, so none is the sign of a fork.
OPTIONAL_SUFFIXES = (".spec.pt", ".mel.pt", ".vol.npy")
_UNPICKLED_AUDIO = Crash("IndexError", AT_THE_ROW, says="pop from empty list|stack underflow", inside="get_audio")
_NO_PARENT = Crash("RuntimeError", AT_THE_ROW, says="Parent directory .* does not exist", inside="get_audio")
_LOADING_ERRORS = {"EOFError": "", "RuntimeError": "PytorchStreamReader|unexpected EOF", "OSError": "Invalid argument"}
WRONG_TARGET = "The trainer learns from them in place of the audio, with no error."
OF_OTHER_AUDIO = features.stale_cache(
    "Cached spectrograms are of other audio than their clips", pl.col("cache_differs")
)


def with_suffix(path: pl.Expr, suffix: str) -> pl.Expr:
    """The path with every `.wav` in its last part replaced."""
    return path.str.replace_all(r"\.wav([^/]*)$", f"{suffix}${{1}}").str.replace_all(
        r"\.wav([^/]*)$", f"{suffix}${{1}}"
    )


def next_folder(context: Context, listed: str) -> str:
    """An unused name for a cache, numbered after the one that is `listed`."""
    stem = re.sub(r"-\d{1,3}$", "", Path(listed).as_posix())
    return unused_name(stem, lambda name: [context.resolve(name)], first=2)


@dataclass(frozen=True)
class SpectrogramCache:
    suffix: str
    transform: Spectrogram
    divisor: float | None  # None where libsndfile decodes the clip, and scales it by itself

    def measure(self, rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
        # A repair removes the caches of every copy that it writes.
        usable = READS_AS_WAV if self.divisor else ON_DISK & pl.col("decodes")
        usable &= ~audio.NO_WAV_IN_PATH & ~audio.WAV_IN_FOLDER & (pl.col("audio") == pl.col("original_audio"))
        usable &= pl.lit(prober.may_exist(rows["audio"], self.suffix))
        rows = prober.feature(rows, "cache", with_suffix(pl.when(usable).then("audio"), self.suffix))
        comparable = self._fits() & (pl.col("spec_frames") == CACHED_FRAMES) & (pl.col("channels") == 1)
        comparable &= (pl.col("rate") == self.transform.rate) & ~pl.col("cache_non_finite").fill_null(False)
        inputs = rows.select(
            path=pl.when(comparable & ~pl.col("cache_opaque")).then("audio"),
            cache="cache_path",
            gain=audio.FULL_SCALE / self.divisor if self.divisor else pl.lit(1.0),
            transform=pl.lit(json.dumps(asdict(self.transform))),
            stamp=pl.col("stamp") + pl.col("cache_stamp"),
        )
        return rows.with_columns(prober.measure(probes.COMPARISON, inputs).rename(lambda name: f"cache_{name}"))

    def _fits(self) -> pl.Expr:
        return (rank("cache") == 2) & (dimension("cache", 0) == self.transform.bins)

    def wrong_bins(self) -> Step:
        return crashes(
            features.stale_cache("Cached spectrograms were made with another FFT size", ~self._fits()), COLLATE
        )

    def wrong_length(self) -> Check:
        return features.stale_cache(
            "Cached spectrograms have another length than their clips",
            self._fits() & (pl.col("spec_frames") != CACHED_FRAMES),
        )

    def wrong_content(self) -> Iterator[Step]:
        yield damages(OF_OTHER_AUDIO, WRONG_TARGET)
        yield unchecked("Spectrogram caches that are not one plain tensor", pl.col("cache_opaque"))

    def steps(self, batch_size: int | None) -> Iterator[Step]:
        """With a batch size, segments are cut by the cache's length, which can run past the end of the audio."""
        yield self.wrong_bins()
        overruns = outgrows_batch(CACHED_FRAMES, pl.col("spec_frames"), batch_size) if batch_size else pl.lit(False)
        yield crashes(only(overruns, self.wrong_length()), SLICING)
        yield damages(only(~overruns, self.wrong_length()), WRONG_TARGET)
        yield from self.wrong_content()


def non_finite_cache() -> Check:
    return features.stale_cache(
        "Cached spectrograms hold NaN", pl.col("cache_non_finite") & ~(pl.col("non_finite") > 0).fill_null(False)
    )


def loading_steps() -> Iterator[Step]:
    name = only(READS_AS_WAV, audio.unusable_name())
    yield crashes(only(audio.NO_WAV_IN_PATH, name), _UNPICKLED_AUDIO, "It takes the audio for its own cache.")
    yield crashes(only(audio.WAV_IN_FOLDER, name), _NO_PARENT)
    broken = features.broken_cache()
    usual = (crashes(broken, Crash(name, AT_THE_ROW, says, "get_audio")) for name, says in _LOADING_ERRORS.items())
    yield passes_on(pl.col("cache_error"), AT_THE_ROW, broken, usual=usual)


def stereo_steps() -> Iterator[Step]:
    yield crashes(only(~CACHED, audio.not_mono()), STEREO_PADDING)
    yield crashes(only(CACHED, audio.not_mono()), COLLATE)
