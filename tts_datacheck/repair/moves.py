"""Whether a rule explains that a lost file is its namesake. A name alone does not: any speaker has a 005.wav."""

import contextlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import read_lines
from tts_datacheck.formats.folder import HOLDS_CLIPS, read_folder
from tts_datacheck.formats.manifest import is_manifest, read_manifest
from tts_datacheck.formats.paths import folded
from tts_datacheck.formats.table import read_table
from tts_datacheck.predict.datasets import lists_in
from tts_datacheck.repair.file_index import Likeness, parts
from tts_datacheck.rules.text import are_phonemes

_FEWEST_FOR_A_FOLDER, _MOST_OF_A_FOLDER = 3, 0.75
_LEAST_LIKENESS = 60  # in percent, of two lists' texts for one clip
_NUMBERED = re.compile(r"(clip|audio|take|line|seg(ment)?|sample|voice|chunk|track|rec)?[-_ ]?\d+")
_ROWS_COMPARED = 1000


def respelt(namesakes: Mapping[str, str]) -> dict[str, str]:
    return {lost: found for lost, found in namesakes.items() if parts(lost) == parts(found)}


def moved_folders(
    namesakes: Mapping[str, str], lost: Collection[str], present: Collection[str], root: Path
) -> Iterator[dict[str, str]]:
    """The files of each folder that has moved. One that still holds any of the set's has not."""
    in_place = {parts(path)[:-1] for path in (*present, *respelt(namesakes))}
    by_folder = defaultdict(list)
    for path in lost:
        by_folder[parts(path)[:-1]].append(path)
    fewest = min(_FEWEST_FOR_A_FOLDER, len(lost) + len(present))
    for paths in (paths for folder, paths in by_folder.items() if folder not in in_place):
        homes = Counter(os.path.dirname(namesakes[path]) for path in paths if path in namesakes)
        for home, count in homes.most_common(1):
            moved = {path: namesakes[path] for path in paths if os.path.dirname(namesakes.get(path, "")) == home}
            is_whole = count >= max(fewest, _MOST_OF_A_FOLDER * max(len(paths), _numbered_clips(home, moved)))
            if is_whole or _has_other_prefix(*next(iter(moved.items())), root):
                yield moved


def _numbered_clips(folder: str, moved: Mapping[str, str]) -> int:
    """Any folder can have a 001.wav to 010.wav, so with such names its other clips speak against a move."""
    are_numbered = all(_NUMBERED.fullmatch(parts(path)[-1]) for path in moved)
    return sum(map(looks_like_audio, os.listdir(folder))) if are_numbered else 0


def is_other_speakers(moved: Mapping[str, str], speakers: Mapping[str, str | None]) -> bool:
    """Whether the lost folder bore its rows' speaker's name, and the new one does not."""
    lost, found = next(iter(moved.items()))
    name = folded(speakers[lost] or "")
    return name in parts(lost)[-3:-1] and not any(name in part for part in parts(found)[-3:-1])


def _has_other_prefix(lost: str, found: str, root: Path) -> bool:
    """Every speaker can have a `wavs`, so that tells nothing unless one of the paths has no other folder."""
    if os.path.isdir(os.path.dirname(lost.replace("\\", "/").rstrip("\0"))):
        return False
    shared, top = Likeness.of(lost, found).last_parts, parts(f"{root}/file")[:-1]
    folders = parts(found)[-shared:-1]
    is_whole = top in (parts(found)[:-shared], parts(lost)[:-shared])
    return bool(folders) and (is_whole or not all(map(HOLDS_CLIPS.fullmatch, folders)))


class OtherTexts:
    """What a folder's transcripts, and the lists near it, say of its clips. Other words mean another set."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rows: dict[Path, list[pl.DataFrame]] = {}

    def disagree(self, texts: Mapping[str, str | None]) -> bool:
        """`texts` are what the repair would give each clip of one folder."""
        own = pl.DataFrame(
            {"audio": list(texts), "text": list(texts.values())}, dict.fromkeys(("audio", "text"), pl.String)
        )
        home = Path(next(iter(texts))).parent
        lists = [rows for folder in {home, *home.parents[:2], self._context.root} for rows in self._lists(folder)]
        with contextlib.suppress(DatacheckError):
            lists.append(read_folder(home, None, None)[0].select("audio", pl.col("text").replace("", None)))
        pairs = (own.join(rows, on="audio").drop_nulls() for rows in lists if are_phonemes(rows) == are_phonemes(own))
        verdicts = [_are_alike(both) for both in pairs if both.height]
        return bool(verdicts) and not any(verdicts)

    def _lists(self, folder: Path) -> list[pl.DataFrame]:
        if folder not in self._rows:
            paths = (path for path in lists_in(folder) if path not in self._context.files.lists)
            self._rows[folder] = [rows for path in paths if (rows := self._read(path)) is not None]
        return self._rows[folder]

    def _read(self, path: Path) -> pl.DataFrame | None:
        try:
            source = read_lines(path)
            head = source if source.is_json_array else replace(source, lines=source.lines.head(_ROWS_COMPARED))
            return (read_manifest if is_manifest(head) else read_table)(head, self._context.root).select(
                "audio", "text"
            )
        except DatacheckError:  # it is not the user's input here, and so no reason to stop
            return None


def _are_alike(pairs: pl.DataFrame) -> bool:
    from rapidfuzz import fuzz

    alike = sum(fuzz.ratio(one.lower(), other.lower()) >= _LEAST_LIKENESS for _, one, other in pairs.rows())
    return 2 * alike >= pairs.height
