"""Forms that datacheck does not read. Each is refused by its name, since a guess at it would be written back."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message, sentences

_EXPORT = "Export its clips to a folder, with a metadata.csv of name|text."
_UNPACK = "Unpack it, and name the list or the folder that comes out."
_AS_CSV = 'Save it as "CSV UTF-8".'
_KALDI = "a list of ids and paths", "If it is Kaldi's, name it wav.scp, and put its text and utt2spk beside it."
PHONEME_COLUMNS = frozenset(("ph_seq", "ph_dur"))
# What a file starts with, what it then is, and what to do. Office files are zips, so they come first.
_SIGNATURES = (
    (rb"PAR1\x15", "a Parquet file without audio", _EXPORT),
    (rb"ARROW1\0|\xff\xff\xff\xff..\0\0", "an Arrow file", _EXPORT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb".{257}ustar[\0 ]", "a tar archive", _UNPACK),
    (rb"\x1f\x8b\x08", "a gzip file", _UNPACK),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", "a compressed archive", _UNPACK),
    (rb"PK\x03\x04.*(xl/|opendocument\.spreadsheet)", "a spreadsheet", _AS_CSV),
    (rb"PK\x03\x04.*(word/|opendocument\.text)|%PDF-|\{\\rtf", "a document", "Save it as plain text, in UTF-8."),
    (rb"\xd0\xcf\x11\xe0", "an Excel or Word file", _AS_CSV),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
)
_HEAD_BYTES = 20_000
_SHARD = re.compile(r"(?i)\.(parquet|arrow|tar|tgz|gz|zip)$")
_ID_AND_PATH = re.compile(r"([^\s/\\|,;]+) +(?:[A-Za-z]:|\S*)[/\\]")


def refuse_binary(path: Path, data: bytes) -> None:
    for signature, what, advice in _SIGNATURES:
        if re.match(signature, data[:_HEAD_BYTES], re.DOTALL):
            raise _refusal(path, what, advice)


def refuse_archive(path: Path) -> None:
    raise _refusal(path, "a tar archive without a transcript beside each clip", _UNPACK)


def refuse_list(path: Path, header: Iterable[str], first_cells: list[str]) -> None:
    if PHONEME_COLUMNS.intersection(header):
        raise DatacheckError(
            "{path} has phonemes and their durations, which only DiffSinger reads, and only from a transcriptions.csv.",
            path=words.shown(path),
        )
    if _start_with_ids(first_cells, path.parent):
        raise _refusal(path, *_KALDI)


def refuse_folder_without_clips(folder: Path, files: list[str]) -> None:
    if kaldi := [os.path.dirname(file) for file in files if os.path.basename(file) == "wav.scp"]:
        names = words.some(map(words.shown, kaldi))
        raise DatacheckError("Name the Kaldi data folder to check: {folders}.", folders=names)
    for file in map(Path, filter(_SHARD.search, files)):
        with file.open("rb") as shard:
            refuse_binary(file, shard.read(_HEAD_BYTES))


def _start_with_ids(cells: list[str], folder: Path) -> bool:
    """As `utt1 /clips/1.wav` does. A path whose first folder has a space in it repeats its start, or exists."""
    ids = {match[1] for cell in cells if (match := _ID_AND_PATH.match(cell)) and not os.path.exists(folder / cell)}
    return len(ids) > 1 and 2 * len(ids) > len(cells)


def _refusal(path: Path, kind: str, advice: str) -> DatacheckError:
    refusal = Message("{path} is {kind}, which datacheck does not read.", path=words.shown(path), kind=as_message(kind))
    return DatacheckError(sentences(refusal, advice))
