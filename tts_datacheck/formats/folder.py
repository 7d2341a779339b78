"""A folder of audio, with or without a transcript beside each clip."""

import os
import re
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, limits, storage, words
from tts_datacheck.core.decoding import Decoded, decode
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.corpus import Finder, with_audio, with_empty_transcripts
from tts_datacheck.formats.dialect import EDGES
from tts_datacheck.formats.folder_names import folders_of, speakers_in, splits_of
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import files_in, folded
from tts_datacheck.formats.placement import with_placement
from tts_datacheck.formats.unsupported import refuse_folder_without_clips

TRANSCRIPT_SUFFIXES = (".lab", ".normalized.txt", ".txt")
_TIMED_LABELS = re.compile(rb"(\s*[\d.]+[ \t]+[\d.]+[ \t]+\S[^\n]*\n){2}")


def read_folder(
    folder: Path, skip: Path | None, encoding: str | None, speaker_level: int | None = None
) -> tuple[pl.DataFrame, Decoded]:
    """Rows are numbered in the order of their paths. They come with how their transcripts were saved."""
    files, unlistable = files_in(folder, skip)
    if broken := [path for path in unlistable if re.search(AUDIO_NAME, path)]:
        raise DatacheckError(
            "No list can name {paths}, as the name has broken letters. Rename it, or unpack its zip again with the"
            " right code page.",
            paths=words.some((words.printable(words.shown(path)) for path in broken), 3),
        )
    clips = [path for path in files if re.search(AUDIO_NAME, path)]
    if not clips:
        refuse_folder_without_clips(folder, files)
    texts, saved = _transcripts(folder, clips, files, encoding)
    folders = folders_of(clips, folder)
    values = {
        "raw": clips,
        "path": clips,
        "text": texts,
        "speaker": speakers_in(folder, folders, speaker_level),
        "said_split": splits_of(folders),
    }
    frame = pl.DataFrame(values, schema=dict.fromkeys(values, pl.String)).with_columns(
        line=pl.int_range(1, pl.len() + 1, dtype=pl.Int32), is_row=True, unclear=False
    )
    frame = with_empty_transcripts(columns.completed(frame, columns.LISTED))
    return with_placement(with_audio(frame, Finder((folder.as_posix(),)))), saved


def _transcripts(
    folder: Path, clips: list[str], files: list[str], encoding: str | None
) -> tuple[list[str | None], Decoded]:
    known = {folded(path): path for path in files} | {path: path for path in files}
    found = [_transcript_of(clip, known) for clip in clips]
    paths, saved = [item and item[0] for item in found], dict(filter(None, found))
    texts, together = decode_transcripts(saved, folder, encoding)
    return [texts[path] if path else None for path in paths], together


def decode_transcripts(saved: dict[str, bytes], folder: Path, encoding: str | None) -> tuple[dict[str, str], Decoded]:
    """One line says too little of its code page, so all that need one are judged together."""
    foreign = [data for data in saved.values() if b"\0" not in data and data.decode(errors="ignore").encode() != data]
    together = decode(b"\n".join(foreign), folder, encoding)
    page = encoding or (None if together.encoding.startswith("utf") else together.encoding)
    texts = {
        path: " ".join(decode(data, Path(path), page).text.strip(EDGES).splitlines()) for path, data in saved.items()
    }
    return texts, together


def _transcript_of(clip: str, known: dict[str, str]) -> tuple[str, bytes] | None:
    """Singing corpora keep phonemes with their times in a .lab, and those are no transcript."""
    names = [stem + suffix for stem in (os.path.splitext(clip)[0], clip) for suffix in TRANSCRIPT_SUFFIXES]
    paths = dict.fromkeys(known[name] for name in (*names, *map(folded, names)) if name in known)
    saved = ((path, storage.read_bytes(Path(path), "transcript", limits.CONFIG_BYTES)) for path in paths)
    return next((item for item in saved if not _TIMED_LABELS.match(item[1])), None)
