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
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import read_lines
from tts_datacheck.formats.folder import read_folder
from tts_datacheck.formats.folder_names import HOLDS_CLIPS
from tts_datacheck.formats.manifest import is_manifest, read_manifest
from tts_datacheck.formats.paths import folded
from tts_datacheck.formats.table import read_table
from tts_datacheck.repair.file_index import Likeness, parts
from tts_datacheck.rules.text import are_phonemes
from tts_datacheck.scanning.datasets import lists_in

_FEWEST_FOR_A_FOLDER, _MOST_OF_A_FOLDER = 3, 0.75
_LEAST_LIKENESS = 60  # in percent, of two lists' texts for one clip
_NUMBERED = re.compile(r"(clip|audio|take|line|seg(ment)?|sample|voice|chunk|track|rec)?[-_ ]?\d+")
_NO_NAME = re.compile(rf"{HOLDS_CLIPS.pattern}|data(set)?|raw|dummy\d*|sliced?\w*|segments|recordings|output")
_ROWS_COMPARED = 1000


def respelt(namesakes: Mapping[str, str]) -> dict[str, str]:
    return {lost: found for lost, found in namesakes.items() if parts(lost) == parts(found)}


def moved_folders(
    namesakes: Mapping[str, str], lost: Collection[str], present: Collection[str], roots: Collection[Path]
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
            is_whole = count >= max(fewest, _MOST_OF_A_FOLDER * len(paths))
            if _has_other_prefix(*next(iter(moved.items())), roots) or (is_whole and _could_be_renamed(moved, home)):
                yield moved


def is_other_speakers(moved: Mapping[str, str], speakers: Mapping[str, str | None], roots: Collection[Path]) -> bool:
    """Whether the lost folder bore its rows' speaker's name, and the new one has another name in that place.

    The set's own folder may be called anything.
    """
    lost, found = next(iter(moved.items()))
    speaker, new = folded(speakers[lost] or ""), parts(found)
    place = next((at for at in (-2, -3) if parts(lost)[at:][:1] == (speaker,)), None)
    if place is None or len(new) < -place or _NO_NAME.fullmatch(new[place]):
        return False
    is_sets_own = any(parts(f"{root}/file")[: len(new) + place + 1] == new[: place + 1] for root in roots)
    return not (is_sets_own or any(_words(speaker) <= _words(name) for name in new[-3:-1]))


def _words(name: str) -> set[str]:
    """`ana` is a word of `ana_new` and `ana2`, and not of `diana`."""
    return set(re.findall(r"[^\W\d_]+|\d+", name))


def _could_be_renamed(moved: Mapping[str, str], home: str) -> bool:
    """Any speaker has a 001.wav to 010.wav. With such names, `ana` is not `bo`, nor a folder of many more clips."""
    if not all(_NUMBERED.fullmatch(parts(path)[-1]) for path in moved):
        return True
    old, new = _differing_folders(*next(iter(moved.items())))
    are_related = _words(old) <= _words(new) or _words(new) <= _words(old) or any(map(_NO_NAME.fullmatch, (old, new)))
    return are_related and len(moved) >= _MOST_OF_A_FOLDER * sum(map(looks_like_audio, os.listdir(home)))


def _differing_folders(lost: str, found: str) -> tuple[str, str]:
    """The last in which the paths differ. It is empty for a path that only lacks a folder of the other."""
    likeness = Likeness.of(lost, found)
    old, new = ("".join(parts(path)[likeness.first_parts : -likeness.last_parts][-1:]) for path in (lost, found))
    return old, new


def _has_other_prefix(lost: str, found: str, roots: Collection[Path]) -> bool:
    """Every speaker can have a `wavs`, so that tells nothing unless one of the paths has no other folder."""
    if os.path.isdir(os.path.dirname(lost.replace("\\", "/").rstrip("\0"))):
        return False
    shared, tops = Likeness.of(lost, found).last_parts, {parts(f"{root}/file")[:-1] for root in roots}
    folders = parts(found)[-shared:-1]
    is_whole = not tops.isdisjoint((parts(found)[:-shared], parts(lost)[:-shared]))
    return bool(folders) and (is_whole or not all(map(HOLDS_CLIPS.fullmatch, folders)))


class OtherTexts:
    """What a folder's transcripts, and the lists near it, say of its clips. Other words or speakers: another set."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rows: dict[Path, list[pl.DataFrame]] = {}

    def disagree(self, own: pl.DataFrame) -> bool:
        """`own` has the text and the speaker that the repair would give each clip of one folder."""
        home = Path(own["audio"][0]).parent
        lists = [rows for folder in {home, *home.parents[:2], self._context.root} for rows in self._lists(folder)]
        with contextlib.suppress(DatacheckError):
            beside = read_folder(home, None, None)[0]
            lists.append(beside.select("audio", pl.col("text").replace("", None), speaker=pl.lit(None, pl.String)))
        alike = (rows for rows in lists if are_phonemes(rows) == are_phonemes(own))
        pairs = (own.join(rows, on="audio").drop_nulls(("text", "text_right")) for rows in alike)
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
                "audio", "text", "speaker"
            )
        except DatacheckError:  # it is not the user's input here, and so no reason to stop
            return None


def _are_alike(pairs: pl.DataFrame) -> bool:
    from rapidfuzz import fuzz

    ours, theirs = (pl.col(name).str.to_lowercase().str.replace_all(" ", "") for name in ("speaker", "speaker_right"))
    are_comparable = ours.str.contains(r"^\d+$") == theirs.str.contains(r"^\d+$")  # a name and a number are not
    texts = pairs.filter(~(are_comparable & (ours != theirs)).fill_null(False))["text", "text_right"].rows()
    return 2 * sum(fuzz.ratio(one.lower(), other.lower()) >= _LEAST_LIKENESS for one, other in texts) >= pairs.height
