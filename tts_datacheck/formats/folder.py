"""A folder of audio, with or without a transcript beside each clip."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, languages, limits, storage, words
from tts_datacheck.core.decoding import Decoded, decode
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import VALIDATION
from tts_datacheck.formats.corpus import Finder, with_audio, with_empty_transcripts
from tts_datacheck.formats.dialect import EDGES
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import files_in, folded, shared_start
from tts_datacheck.formats.placement import TRAINING_NAME, VALIDATION_NAME, with_placement
from tts_datacheck.formats.unsupported import refuse_folder_without_clips

_TRANSCRIPT_SUFFIXES = (".lab", ".normalized.txt", ".txt")
_TIMED_LABELS = re.compile(rb"(\s*[\d.]+[ \t]+[\d.]+[ \t]+\S[^\n]*\n){2}")
HOLDS_CLIPS = re.compile(r"(?i)(wav|wave|audio|clip|flac|mp3)s?([-_ ]?(\d+k?(hz)?|files|silence|trimmed))*")
_SESSION = re.compile(r"(?i)(day|session|chapter|part|take|episode|disc|track|song|book)[-_ ]?\d+|\d{4}-\d\d-\d\d")
_MOOD = re.compile(r"(?i)neutral|normal|happy|sad|angry|surprised?|fear(ful)?|disgust(ed)?|calm|excited|whisper(ing)?")
_GROUP = re.compile(rf"{languages.USUAL_CODE.pattern}|(fe)?males?|(wo)?men")
_ALSO_NAMES = ("Dev", "Val")

Folders = tuple[str, ...]


def read_folder(folder: Path, skip: Path | None, encoding: str | None) -> tuple[pl.DataFrame, Decoded]:
    """Rows are numbered in the order of their paths. They come with how their transcripts were saved."""
    files, unlistable = files_in(folder, skip)
    if broken := [path for path in unlistable if re.search(AUDIO_NAME, path)]:
        raise DatacheckError(
            f"No list can name {words.some((words.printable(words.shown(path)) for path in broken), 3)}, as the name"
            " has broken letters. Rename it, or unpack its zip again with the right code page."
        )
    clips = [path for path in files if re.search(AUDIO_NAME, path)]
    if not clips:
        refuse_folder_without_clips(folder, files)
    texts, saved = _transcripts(folder, clips, files, encoding)
    folders = [Path(path).relative_to(folder).parts[:-1] for path in clips]
    values = {
        "raw": clips,
        "path": clips,
        "text": texts,
        "speaker": speakers_of(folders),
        "said_split": _splits(folders),
    }
    frame = pl.DataFrame(values, schema=dict.fromkeys(values, pl.String)).with_columns(
        line=pl.int_range(1, pl.len() + 1, dtype=pl.Int32), is_row=True, unclear=False
    )
    frame = with_empty_transcripts(columns.completed(frame, columns.LISTED))
    return with_placement(with_audio(frame, Finder((folder.as_posix(),)))), saved


def speakers_of(folders: Sequence[Sequence[str]]) -> list[str | None]:
    """For each file's folders, the first name in which the files differ. `wavs`, `day1` and `train` are no names."""
    splits = _split_folders(folders)
    named = {
        own: tuple(
            name for name in own if not (name in splits or HOLDS_CLIPS.fullmatch(name) or _SESSION.fullmatch(name))
        )
        for own in set(map(tuple, folders))
    }
    below = _below_groups(_without_moods(set(named.values())))
    level = shared_start(filter(None, below.values()))
    speakers = {own: names[min(level, len(names) - 1)] if names else None for own, names in below.items()}
    return [speakers[named[tuple(own)]] for own in folders]


def _without_moods(paths: set[Folders]) -> dict[Folders, Folders]:
    """`Happy` is a mood among moods, and a name among names."""
    inside = defaultdict(set)
    for own in paths:
        for at, name in enumerate(own):
            inside[own[:at]].add(name)
    moody = {top for top, names in inside.items() if 2 * sum(1 for name in names if _MOOD.fullmatch(name)) > len(names)}
    return {own: tuple(name for at, name in enumerate(own) if own[:at] not in moody) for own in paths}


def _below_groups(paths: dict[Folders, Folders]) -> dict[Folders, Folders]:
    """`female` or `en` is a speaker only if it holds no others, and a part of the name if `male` has a `01` too."""
    below = {own: tuple(dropwhile(_GROUP.fullmatch, names)) or names for own, names in paths.items()}
    whole = {own: paths[own][: len(paths[own]) - len(names) + 1] for own, names in below.items()}
    if len({names[-1:] for names in whole.values()}) == len(set(whole.values())):
        return below
    return {own: ("_".join(whole[own]), *names[1:]) if names else () for own, names in below.items()}


def with_split_of_folders(rows: pl.DataFrame) -> pl.DataFrame:
    """For a list that names no split: its clips lie under both a `train` and a `test`."""
    if rows["listed_split"].count() or not rows["audio"].str.contains(f"/({TRAINING_NAME.pattern})/").any():
        return rows
    folders = rows["audio"].str.replace("/[^/]*$", "")
    known = {folder: folder.split("/") for folder in folders.drop_nulls().unique()}
    level = shared_start(known.values())
    own = [names[level:] for names in known.values()]
    if not any(TRAINING_NAME.fullmatch(name) for names in own for name in names):
        return rows
    held_out = [folder for folder, split in zip(known, _splits(own), strict=True) if split]
    return rows.with_columns(listed_split=pl.when(folders.is_in(held_out)).then(pl.lit(VALIDATION)))


def _split_folders(folders: Sequence[Sequence[str]]) -> set[str]:
    names = {name for own in folders for name in own}
    training = set(filter(TRAINING_NAME.fullmatch, names))
    return training | set(filter(VALIDATION_NAME.fullmatch, names)).difference(() if training else _ALSO_NAMES)


def _splits(folders: Sequence[Sequence[str]]) -> list[str | None]:
    """A folder named `test` holds validation clips only if there are others to train on."""
    held_out = set(filter(VALIDATION_NAME.fullmatch, _split_folders(folders)))
    named = [next((name for name in own if name in held_out), None) for own in folders]
    return named if None in named else [None] * len(named)


def _transcripts(
    folder: Path, clips: list[str], files: list[str], encoding: str | None
) -> tuple[list[str | None], Decoded]:
    """One line says too little of its code page, so all that need one are judged together."""
    known = {folded(path): path for path in files} | {path: path for path in files}
    found = [_transcript_of(clip, known) for clip in clips]
    paths, saved = [item and item[0] for item in found], dict(filter(None, found))
    foreign = [data for data in saved.values() if b"\0" not in data and data.decode(errors="ignore").encode() != data]
    together = decode(b"\n".join(foreign), folder, encoding)
    page = encoding or (None if together.encoding.startswith("utf") else together.encoding)
    texts = {
        path: " ".join(decode(data, Path(path), page).text.strip(EDGES).splitlines()) for path, data in saved.items()
    }
    return [texts[path] if path else None for path in paths], together


def _transcript_of(clip: str, known: dict[str, str]) -> tuple[str, bytes] | None:
    """Singing corpora keep phonemes with their times in a .lab, and those are no transcript."""
    names = [stem + suffix for stem in (os.path.splitext(clip)[0], clip) for suffix in _TRANSCRIPT_SUFFIXES]
    paths = dict.fromkeys(known[name] for name in (*names, *map(folded, names)) if name in known)
    saved = ((path, storage.read_bytes(Path(path), "transcript", limits.CONFIG_BYTES)) for path in paths)
    return next((item for item in saved if not _TIMED_LABELS.match(item[1])), None)
