"""Piper's cache. Its names hold a row's number and the start of its text, and nothing of the audio or the settings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from pathvalidate import sanitize_filename

from tts_datacheck.core import words
from tts_datacheck.measure import probes
from tts_datacheck.rules import features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_THE_ROW, Crash, Step, crashes, damages, warns
from tts_datacheck.trainers.piper.metadata import RECORD
from tts_datacheck.trainers.shared.caches import next_folder

KEY = "data.cache_dir"
_NAME_LENGTH = 50
_TENSORS = {"cached_ids": ".phonemes.pt", "cached_audio": ".audio.pt", "cached_spectrogram": ".spec.pt"}
_SETTINGS = (
    *(f"model.{name}" for name in ("sample_rate", "filter_length", "hop_length", "win_length")),
    *(f"data.{name}" for name in ("trim_silence", "keep_seconds_before_silence", "keep_seconds_after_silence")),
    *(f"data.{name}" for name in ("phoneme_type", "phonemes_path", "dataset_type", "vowel_clusters")),
)
_COPYING_SECONDS = 600  # a set that was copied or unpacked has all its dates close together
_BROKEN = Crash("EOFError", AT_THE_ROW, inside="dataset.py:__getitem__")
_DAMAGED = Crash("RuntimeError", AT_THE_ROW, says="PytorchStreamReader", inside="dataset.py:__getitem__")
_OTHER_BINS = Crash(
    "RuntimeError",
    kit.AT_THE_BATCH,
    "expanded size of the tensor",
    "dataset.py:__call__",
)


@dataclass(frozen=True)
class UtteranceCache:
    context: kit.Context
    listed: str
    samples: pl.Expr  # of each clip at the model's rate, before trimming
    bins: int
    trims: bool

    @property
    def folder(self) -> Path | None:
        path = self.context.resolve(self.listed)
        return path if path and os.path.isdir(path) else None

    def measure(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        stems = pl.Series(list(self._stems(rows)) if self.folder else [None] * rows.height, dtype=pl.String)
        for name, suffix in _TENSORS.items():
            rows = prober.feature(rows, name, pl.lit(stems) + suffix)
        cached_clips = rows.select(path=pl.when(pl.col("cached_audio_state") == "ok").then("audio"))
        return rows.with_columns(
            cached_text=pl.Series([stem and _read(f"{stem}.txt") for stem in stems], dtype=pl.String),
            clip_modified=prober.measure(probes.FILE, cached_clips)["modified"],
        )

    def _stems(self, rows: pl.DataFrame) -> Iterator[str | None]:
        folder = (self.folder or Path()).as_posix()
        prefix = pl.concat_str(RECORD, "speaker_id", separator="_", ignore_nulls=True)
        for start, text in rows.select(prefix, kit.TEXT_AS_READ.alias("said")).iter_rows():
            yield None if text is None else f"{folder}/{f'{start}_{sanitize_filename(text)}'[:_NAME_LENGTH]}"

    def steps(self) -> Iterator[Step]:
        error = pl.coalesce(f"{name}_error" for name in _TENSORS)
        yield crashes(self._stale("empty files", error == "EOFError"), _BROKEN)
        yield crashes(self._stale("files that are cut off", error != "EOFError"), _DAMAGED)
        other_bins = kit.dimension("cached_spectrogram", 0) != self.bins
        yield crashes(self._stale("spectrograms of another FFT size", other_bins), _OTHER_BINS)
        older_text = (pl.col("cached_ids_state") == "ok") & (pl.col("cached_text") != kit.TEXT_AS_READ)
        yield damages(
            self._stale("the phonemes of an older transcript", older_text), "The trainer learns the old text."
        )
        yield damages(
            self._stale("other audio than the clips", self._other_audio()), "The trainer learns the old audio."
        )
        newer = (pl.col("clip_modified") - pl.col("cached_audio_modified") > _COPYING_SECONDS) & ~self._other_audio()
        then = "If they were changed since, the trainer still learns the old audio."
        yield warns(self._stale("audio that is older than the clips' files", newer), then)

    def _other_audio(self) -> pl.Expr:
        """Trimming can only shorten a clip."""
        surplus = kit.dimension("cached_audio", 0) - self.samples
        return (surplus if self.trims else surplus.abs()) > 1

    def _stale(self, what: str, where: pl.Expr) -> kit.Check:
        return features.stale_cache_folder(what, words.shown(self.folder or Path()), self._fresh, where)

    @cached_property
    def _fresh(self) -> kit.Edit:
        return kit.Edit.of(KEY, next_folder(self.context, self.listed))

    def describe(self, voice: object) -> kit.CacheFolder:
        """A row that has moved up may find the files of an earlier one with the same words."""
        is_copy = pl.col("audio") != pl.col("original_audio")
        is_newer = pl.col("clip_modified") > pl.col("cached_audio_modified")
        has_moved = (pl.col("line") != RECORD) & pl.col("clip_modified").is_not_null()
        return kit.CacheFolder(
            key=KEY,
            name=self.listed,
            exists=self.folder is not None,
            renewal=(self._fresh,),
            settings=(voice, self.context.options.sample_rate, *map(self.context.given, _SETTINGS)),
            doubtful=is_copy | is_newer | has_moved,
        )


def _read(path: str) -> str | None:
    try:
        return Path(path).read_text(encoding="utf-8") if os.path.isfile(path) else None
    except (OSError, ValueError):
        return None
