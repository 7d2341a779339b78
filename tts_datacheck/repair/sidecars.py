"""The files near a clip that bear its name, such as 1.wav.emo.npy, 1.TextGrid or ../f0/1.npy."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import TRAIN, Gate, Scan
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import OutFiles
from tts_datacheck.route.walk import walk
from tts_datacheck.rules import features

_SIDECAR = re.compile(r"(.+?)(\.[A-Za-z]\w*){1,3}")
_ARRAYS = (".npy", ".npz", ".pt", ".pth", ".pkl", ".safetensors")
_CACHES = (".spec.pt", ".mel.pt")  # which the loader makes again, and which would not fit the copy
_TRANSCRIPTS = (".txt", ".lab")  # a loader that is given a list has its text from that
_IS_COPY = pl.col("audio") != pl.col("original_audio")

Lister = Callable[[str], list[str]]
Suffixes = dict[str, list[str]]  # of a folder's files, by the clip or stem that they follow


def names_on_disk(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # a file, or a neighbour that is none of the user's
        return []


def names_after(planned: OutFiles) -> Lister:
    """What a folder will hold once these files are written."""
    added, removed = defaultdict(set), {*planned.caches, *planned.outdated}
    for path in (*planned.files, *planned.clips):
        for part in (path, path.parent):
            added[part.parent.as_posix()].add(part.name)
    return lambda folder: sorted(
        added[folder].union(name for name in names_on_disk(folder) if Path(folder, name) not in removed)
    )


def following(places: Mapping[str, str], names_in: Lister = names_on_disk) -> dict[str, str]:
    """For clips by their new places: the sidecars by theirs."""
    beside, apart = cache(partial(_beside, names_in)), cache(partial(_in_folders_of_arrays, names_in))
    found: dict[str, str] = {}
    for place, clip in places.items():
        (folder, name), (new_folder, new_name) = os.path.split(clip), os.path.split(place)
        (top, own), (new_top, new_own) = os.path.split(folder), os.path.split(new_folder)
        homes = {own: beside(folder)} | (apart(top) if own == new_own else {})
        for home, suffixes in homes.items():
            source, target = (folder, new_folder) if home == own else (f"{top}/{home}", f"{new_top}/{home}")
            found |= {f"{target}/{new}": f"{source}/{old}" for old, new in _renamed(suffixes, name, new_name)}
    return found


def of_a_fork(draft: Draft, rows: pl.DataFrame) -> dict[str, str]:
    """What a fork's own loader may read, for each copy that sounds as its original does."""
    found = _unknown(draft, rows.filter(_IS_COPY & ~pl.col("invalidated")))
    return {place: file for place, file in found.items() if Path(place).is_relative_to(draft.output.folder)}


def with_lost(after: Scan, draft: Draft) -> Scan:
    """A clip whose sound was changed has no use for them, and the fork's loader will still ask."""
    changed = draft.rows.filter(_IS_COPY & pl.col("invalidated"))
    lost = [words.shown(path) for path in _unknown(draft, changed) if not path.endswith(_TRANSCRIPTS)]
    if not lost:
        return after
    gate = Gate(features.lost_sidecars(lost), "crash", "The fork's loader is likely to stop.")
    found = walk(TRAIN, after.files.get(TRAIN), after.rows.clear(), [gate])
    return replace(after, findings=(*found.findings, *after.findings))


def _unknown(draft: Draft, copies: pl.DataFrame) -> dict[str, str]:
    """Where the trainer is only assumed, nothing but an array beside a clip suggests that a loader reads it."""
    if not (draft.is_fork or draft.is_assumed):
        return {}
    beside = [item.beside(pl.col("audio")) for item in draft.setup.needs.features if item.beside]
    known = {path for feature in beside for path in copies.select(feature).to_series()}
    lists_folders = draft.setup.training.format.place() is not None  # and would take any other file for a clip
    kinds = "" if draft.is_fork and not lists_folders else _ARRAYS
    found = following(dict(copies["audio", "original_audio"].rows()))
    if not draft.is_fork:
        folders = set(map(os.path.dirname, copies["original_audio"]))
        found = {place: file for place, file in found.items() if os.path.dirname(file) in folders}
    return {
        place: file
        for place, file in found.items()
        if place not in known and file.endswith(kinds) and not file.endswith(_CACHES)
    }


def _beside(names_in: Lister, folder: str) -> Suffixes:
    return _suffixes(name for name in names_in(folder) if not re.search(AUDIO_NAME, name))


def _in_folders_of_arrays(names_in: Lister, top: str) -> dict[str, Suffixes]:
    """The arrays in a folder that has clips are those clips' own."""
    folders = ((folder, names_in(f"{top}/{folder}")) for folder in names_in(top))
    arrays = {
        folder: _suffixes(name for name in names if name.endswith(_ARRAYS))
        for folder, names in folders
        if not any(re.search(AUDIO_NAME, name) for name in names)
    }
    return {folder: suffixes for folder, suffixes in arrays.items() if suffixes}


def _suffixes(names: Iterable[str]) -> Suffixes:
    """1.wav.emo.npy could belong to the clips 1, 1.wav and 1.wav.emo."""
    found = defaultdict(list)
    for match in filter(None, map(_SIDECAR.fullmatch, names)):
        for at in (at for at in range(len(match[1]), len(match[0])) if match[0][at] == "."):
            found[match[0][:at]].append(match[0][at:])
    return dict(found)


def _renamed(suffixes: Suffixes, clip: str, copy: str) -> Iterator[tuple[str, str]]:
    stem, new_stem = (re.sub(AUDIO_NAME, "", name) for name in (clip, copy))
    yield from ((stem + suffix, new_stem + suffix) for suffix in suffixes.get(stem, ()) if not _is_whole(suffix))
    yield from ((clip + suffix, copy + suffix) for suffix in suffixes.get(clip, ()))


def _is_whole(suffix: str) -> bool:
    """Whether it starts with a clip's extension, and so follows a whole name."""
    return re.search(AUDIO_NAME, "." + suffix.split(".")[1]) is not None
