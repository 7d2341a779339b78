"""A folder of audio, with or without a transcript beside each clip."""

import os
import re
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, limits, storage
from tts_datacheck.core.decoding import decode
from tts_datacheck.formats.corpus import Finder, with_audio, with_empty_transcripts
from tts_datacheck.formats.dialect import EDGES
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import walk_files

_TRANSCRIPT_SUFFIXES = (".lab", ".normalized.txt", ".txt")


def read_folder(folder: Path, skip: Path | None, encoding: str | None) -> pl.DataFrame:
    """Rows are numbered in the order of their paths. A clip in a subfolder is spoken by the folder's name."""
    files = sorted(walk_files(folder, skip))
    known = set(files)
    rows = []
    for number, path in enumerate((path for path in files if re.search(AUDIO_NAME, path)), 1):
        stem, parts = os.path.splitext(path)[0], Path(path).relative_to(folder).parts
        transcript = next((stem + suffix for suffix in _TRANSCRIPT_SUFFIXES if stem + suffix in known), None)
        text = _transcript(Path(transcript), encoding) if transcript else None
        speaker = next((part for part in parts[:-1] if not part.lower().startswith(("wav", "audio", "clips"))), None)
        rows.append({"line": number, "raw": path, "path": path, "text": text, "speaker": speaker, "is_row": True})
    frame = pl.DataFrame(rows, schema=dict(columns.LISTED)).with_columns(unclear=False)
    return with_audio(with_empty_transcripts(frame), Finder((folder.as_posix(),)))


def _transcript(path: Path, encoding: str | None) -> str:
    data = storage.read_bytes(path, "transcript", limits.CONFIG_BYTES)
    return " ".join(decode(data, path, encoding).text.strip(EDGES).splitlines())
