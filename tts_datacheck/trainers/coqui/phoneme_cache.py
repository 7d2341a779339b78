"""Token ids that are stored under a clip's name, and trusted whatever becomes of its text or the settings."""

import base64
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import config, features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui.characters import Characters
from tts_datacheck.trainers.coqui.dataset import DatasetConfig
from tts_datacheck.trainers.kit import AT_THE_ROW, Crash, Step, crashes, damages, warns
from tts_datacheck.trainers.shared.caches import next_folder

KEY = "phoneme_cache_path"
_COPYING_SECONDS = 600  # a set that was copied or unpacked has all its dates close together
_SETTINGS = ("phonemizer", "phoneme_language", "text_cleaner", "characters", "add_blank", "enable_eos_bos_chars")
_MOST_BYTES = 100_000
_NO_PATH = Crash("TypeError", AT_THE_ROW, says="expected str, bytes or os.PathLike", inside="compute_or_load")
_EMPTY = Crash("EOFError", AT_THE_ROW, says="No data left in file", inside="compute_or_load")
_CUT_OFF = Crash("ValueError", AT_THE_ROW, inside="compute_or_load")
_OTHER_SET = Crash("KeyError", AT_THE_ROW, inside="id_to_char")


@dataclass(frozen=True)
class PhonemeCache:
    dataset: DatasetConfig
    characters: Characters
    listed: str
    dataset_name: str

    @classmethod
    def read(cls, reader: kit.SettingsReader, dataset: DatasetConfig, characters: Characters) -> "PhonemeCache":
        listed = reader.text(KEY)
        must = "a folder, as use_phonemes is true"
        reader.refuse(_NO_PATH, KEY, None, must, characters.uses_phonemes and not listed, "phoneme_cache")
        return cls(dataset, characters, listed, reader.text(f"{dataset.prefix}.dataset_name"))

    @property
    def folder(self) -> Path | None:
        path = self.dataset.context.resolve(self.listed)
        return path if self.characters.uses_phonemes and path and os.path.isdir(path) else None

    @property
    def fresh(self) -> kit.Edit:
        return kit.Edit.of(KEY, next_folder(self.dataset.context, self.listed))

    def describe(self) -> kit.CacheFolder | None:
        """Its names count from the dataset's path, so they mean other clips once the lists lie elsewhere."""
        context = self.dataset.context
        if not (self.characters.uses_phonemes and self.listed):
            return None
        return kit.CacheFolder(
            key=KEY,
            name=self.listed,
            exists=self.folder is not None,
            renewal=(self.fresh,),
            settings=tuple(map(context.given, (*_SETTINGS, f"{self.dataset.prefix}.language"))),
            doubtful=pl.lit(context.destination is not None),
        )

    def measure(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        paths = pl.Series(
            list(map(self._path, rows["audio"])) if self.folder else [None] * rows.height, dtype=pl.String
        )
        rows = prober.feature(rows, "cached", pl.lit(paths))
        is_sound = (pl.col("cached_state") == "ok") & pl.col("cached_error").is_null()
        readable = pl.when(is_sound & (pl.col("cached_bytes") < _MOST_BYTES)).then("cached_path")
        phonemes = [path and self._phonemes(path) for path in rows.select(readable).to_series()]
        length = features.dimension("cached", 0).cast(pl.Int32)
        return rows.with_columns(
            cached_text=pl.Series(phonemes, dtype=pl.String),
            cache_fits=length.is_between("tokens", "most_tokens"),
            tokens=length.fill_null(pl.col("tokens")),
            most_tokens=length.fill_null(pl.col("most_tokens")),
        )

    def _path(self, audio: str | None) -> str | None:
        try:
            below = os.path.splitext(os.path.relpath(audio or "", self.dataset.table.base))[0]
        except ValueError:  # no path, or one on another drive
            return None
        below = below.replace("/", "\\") if self.dataset.context.platform == "windows" else below.replace(os.sep, "/")
        key = base64.urlsafe_b64encode(f"{self.dataset_name}#{below}".encode(errors="replace")).decode()
        return f"{(self.folder or Path()).as_posix()}/{key}_phoneme.npy"

    def _phonemes(self, path: str) -> str | None:
        """U+FFFD stands for what these settings cannot have made."""
        import numpy as np

        vocabulary, edge = self.characters.vocabulary, self.characters.ends // 2
        try:
            array = np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None
        if vocabulary is None or not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            return None
        ids = array.astype(int).ravel().tolist()[edge : array.size - edge]
        if self.characters.blank is not None and set(ids[::2]) != {self.characters.blank}:
            return "\ufffd"
        ids = ids[1::2] if self.characters.has_blanks else ids
        symbols = (vocabulary[id_] if 0 <= id_ < len(vocabulary) else "" for id_ in ids)
        return "".join(symbol if len(symbol) == 1 else "\ufffd" for symbol in symbols)

    def steps(self) -> Iterator[Step]:
        if self.characters.uses_phonemes and not self.listed:
            check = config.inconsistent_keys(
                "The phonemes have no folder to be kept in", Message("Set {key}.", key=KEY), True
            )
            yield crashes(replace(check, where=kit.USED), _NO_PATH)
        error = pl.col("cached_error")
        yield crashes(self._stale("empty files", error == "EOFError"), _EMPTY)
        yield crashes(self._stale("files that are cut off", error != "EOFError"), _CUT_OFF)
        outside = pl.col("cached_most") >= (len(self.characters.vocabulary or ()) or float("inf"))
        yield crashes(self._stale("ids of another set of characters", outside), _OTHER_SET)
        is_stale = self._is_of_another_text().fill_null(False)
        check = self._stale(
            "the phonemes of another transcript, or of other settings", is_stale & ~outside.fill_null(False)
        )
        yield damages(check, "The trainer learns those, and not the text in the list.")
        listed = self.dataset.training.stat().st_mtime if self.folder and self.dataset.training.exists() else 0
        is_older = pl.col("cached_modified") < listed - _COPYING_SECONDS
        then = "If a transcript was corrected since, the trainer still learns the old one."
        yield warns(self._stale("phonemes that are older than the list", is_older & ~is_stale), then)

    def _is_of_another_text(self) -> pl.Expr:
        """Without the phonemiser, what can be compared is the length and the marks that it passes on."""
        cached, said = pl.col("cached_text"), self.characters.cleaned
        marks = "".join(mark for mark in ",?!" if mark in (self.characters.vocabulary or ())) or "\ufffd"
        has_same_marks = cached.str.extract_all(f"[{marks}]") == said.str.extract_all(f"[{marks}]")
        is_plain = kit.TEXT_AS_READ.str.contains(r"^[\p{Latin}\p{Cyrillic}\p{Greek} ,.?!;:'\x22-]*$")
        was_corrected = pl.col("rewritten") & ~pl.col("raw").str.contains(pl.col("text"), literal=True)
        differs = cached.str.contains("\ufffd") | (is_plain & ~(has_same_marks & pl.col("cache_fits")))
        return cached.is_not_null() & (differs | was_corrected)

    def _stale(self, what: str, where: pl.Expr) -> kit.Check:
        return features.stale_cache_folder(what, words.shown(self.folder or Path()), self.fresh, where)
