"""LibriTTS and LibriTTS-R, whose clips are named by reader, chapter, paragraph and sentence."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder import read_folder
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.formats.plain import PlainFormat

_CLIP = r"/(\d+)_\d+_\d{6}_\d{6}\."
_FILES_TRIED = 30


@dataclass(frozen=True, kw_only=True)
class LibriTts(PlainFormat):
    """Its name tells a clip's reader, whichever of its folders is given."""

    name: str = "LibriTTS"

    def recognise(self, context: Context, path: Path) -> bool:
        files = list(islice(walk_files(path, context.options.out), _FILES_TRIED)) if path.is_dir() else []
        has_own_list = any(file.endswith((".csv", ".jsonl", ".list")) for file in files)
        return not has_own_list and any(re.search(rf"{_CLIP}normalized\.txt$", file) for file in files)

    def read(self, context: Context, path: Path) -> Loaded:
        rows, _ = read_folder(path, context.options.out, context.options.encoding)
        return self._loaded(context, rows.with_columns(speaker=pl.col("audio").str.extract(_CLIP)))
