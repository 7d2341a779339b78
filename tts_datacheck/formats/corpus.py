"""Plain corpora, which belong to no trainer: a table of ids, a JSON Lines manifest, or a folder of audio."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.core import columns, limits, storage
from tts_datacheck.core.decoding import decode
from tts_datacheck.formats.dialect import EDGES, looks_like_audio
from tts_datacheck.formats.filelist import Lines, parse
from tts_datacheck.formats.layout import AUDIO_NAME, Layout
from tts_datacheck.formats.paths import walk_files

_AUDIO_FOLDERS = ("wavs", "", "wav", "audio", "clips")
_ID_SUFFIXES = (".wav", "", ".flac", ".mp3", ".ogg")
_TRANSCRIPT_SUFFIXES = (".lab", ".normalized.txt", ".txt")
MANIFEST_KEYS = {
    "path": ("audio_filepath", "audio_file", "audio_path", "audio", "wav_path", "wav", "path", "file_name", "file"),
    "text": ("text", "normalized_text", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speaker_name", "speaker_id", "spk"),
    "language": ("language", "lang"),
}


def is_manifest(source: Lines) -> bool:
    return any(manifest_record(line) is not None for line in source.lines.head(5))


def has_ids(source: Lines, root: Path) -> bool:
    """Whether the first column names clips without their extension, as LJSpeech's does."""
    ids = [row[0] for row in source.sample[:20] if len(row) > 1 and not looks_like_audio(row[0])]
    finder = Finder.near(source.path, root)
    return len(ids) * 2 > len(source.sample[:20]) and any(map(finder.exists, ids))


@dataclass(frozen=True)
class Finder:
    """Finds the clip that an id or a relative path stands for."""

    folders: tuple[str, ...]

    @classmethod
    def near(cls, listing: Path, root: Path) -> "Finder":
        folders = [*(listing.parent / name for name in _AUDIO_FOLDERS), root]
        return cls(tuple(folder.as_posix() for folder in dict.fromkeys(folders) if folder.is_dir()))

    def _candidates(self, name: str) -> Iterator[str]:
        suffixes = ("", ".wav") if re.search(AUDIO_NAME, name) else _ID_SUFFIXES
        return (os.path.join(folder, name + suffix) for suffix in suffixes for folder in self.folders)

    def exists(self, name: str) -> bool:
        return any(map(os.path.isfile, self._candidates(name)))

    def find(self, name: str | None) -> str | None:
        """If there is no such clip, where it would most likely be."""
        if name is None:
            return None
        found = next(filter(os.path.isfile, self._candidates(name)), None)
        return (found or next(self._candidates(name))).replace(os.sep, "/")


def table_layout(source: Lines) -> Layout:
    """From the header, or else from the values: a speaker's column is short, and repeats itself."""
    header = source.dialect.header
    if header:
        names = (name if name and name not in header[:index] else f"extra{index}" for index, name in enumerate(header))
        return Layout(tuple(names))
    rows = [row for row in source.sample if len(row) == source.dialect.width]
    # Unquoted commas in transcripts make rows ragged, and real columns do not.
    ragged = source.dialect.separator == "," and not 3 <= len(rows) == len(source.sample)
    if source.dialect.width < 3 or ragged:
        return Layout(("path", "text")[: max(source.dialect.width, 1)])
    if _is_speaker([row[1] for row in rows]) and any(row[1] != row[2] for row in rows):
        with_language = source.dialect.width > 3 and _is_speaker([row[2] for row in rows])
        return Layout(("path", "speaker", "language", "text") if with_language else ("path", "speaker", "text"))
    if _is_speaker([row[2] for row in rows]) and any(row[2] and row[1] != row[2] for row in rows):
        return Layout(("path", "text", "speaker"))
    return Layout(("path", "written", "text"), last_optional=True)


def _is_speaker(values: Sequence[str]) -> bool:
    if any(len(value) > 40 or value.rstrip().endswith(tuple(".!?。！？")) for value in values):
        return False
    return len(set(values)) * 3 <= len(values) or all(
        re.fullmatch(r"[\w.-]+", value.strip(), re.ASCII) for value in values
    )


def read_table(source: Lines, root: Path) -> pl.DataFrame:
    finder = Finder.near(source.path, root)
    rows = parse(source, table_layout(source), finder.exists)
    if "written" in rows.columns:  # LJSpeech leaves out the normalised text where it is the same
        rows = rows.with_columns(text=pl.when(pl.col("text") != "").then("text").otherwise("written"))
    return _found(rows, finder)


def manifest_record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line.strip(EDGES))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def manifest_key(record: dict[str, Any], field: str) -> str | None:
    return next((key for key in MANIFEST_KEYS[field] if type(record.get(key)) in (str, int, float)), None)


def read_manifest(source: Lines, root: Path) -> pl.DataFrame:
    rows = []
    for number, line in enumerate(source.lines, 1):
        record = manifest_record(line) or {}
        keys = {field: manifest_key(record, field) for field in MANIFEST_KEYS}
        fields = {field: _encodable(str(record[key])) for field, key in keys.items() if key}
        is_row = bool(line.strip(EDGES))
        flags = {"is_row": is_row, "unclear": is_row and "path" not in fields, "excerpt": "offset" in record}
        rows.append({"line": number, "raw": line, **fields, **flags})
    frame = pl.DataFrame(rows, schema={**columns.LISTED, "excerpt": pl.Boolean})
    return _found(frame, Finder.near(source.path, root))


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
    if frame["text"].null_count() < frame.height:
        frame = frame.with_columns(pl.col("text").fill_null(""))
    return _found(frame, Finder((folder.as_posix(),)))


def _transcript(path: Path, encoding: str | None) -> str:
    data = storage.read_bytes(path, "transcript", limits.CONFIG_BYTES)
    return " ".join(decode(data, path, encoding).text.strip(EDGES).splitlines())


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no UTF-8 text can hold."""
    return text.encode("utf-8", "replace").decode()


def _found(rows: pl.DataFrame, finder: Finder) -> pl.DataFrame:
    """No trainer reads the corpus as it is, so the only fault of form is a line that cannot be made out."""
    audio = pl.Series("audio", [finder.find(path) for path in rows["path"]], pl.String)
    form = pl.when("unclear").then(pl.lit("columns"))
    return rows.with_columns(
        audio, listed="path", listed_audio=audio, form=form, path_intact=True, text_as_read=pl.lit(None, pl.String)
    )
