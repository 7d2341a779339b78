"""The files that lie beside a clip and bear its name, such as 1.wav.emo.npy or 1.bert.pt."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import TRAIN, Gate, Scan
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.repair.draft import Draft
from tts_datacheck.rules import features
from tts_datacheck.simulate.route import walk

_SIDECAR = re.compile(r"(.+?)((?:\.[A-Za-z]\w*){0,2}\.(?:npy|npz|pt|pth|pkl|safetensors))")
_CACHES = (".spec.pt", ".mel.pt")  # which the loader makes again, and which would not fit the copy
_IS_COPY = pl.col("audio") != pl.col("anchor")


def following(places: Mapping[str, str]) -> dict[str, str]:
    """For clips by their new places: the sidecars by theirs."""
    by_clip: dict[str, list[str]] = defaultdict(list)
    for folder in filter(os.path.isdir, set(map(os.path.dirname, places.values()))):
        for match in filter(None, map(_SIDECAR.fullmatch, os.listdir(folder))):
            for owner in _owners(match[0], len(match[1])):
                by_clip[f"{folder}/{owner}"].append(match[0][len(owner) :])
    found: dict[str, str] = {}
    for place, clip in places.items():
        found |= {
            _stem(place) + suffix: _stem(clip) + suffix for suffix in by_clip[_stem(clip)] if not _is_whole(suffix)
        }
        found |= {place + suffix: clip + suffix for suffix in by_clip[clip]}
    return found


def of_a_fork(draft: Draft, rows: pl.DataFrame) -> dict[str, str]:
    """What a fork's own loader may read, for each copy that sounds as its original does."""
    return _unknown(draft, rows.filter(_IS_COPY & ~pl.col("invalidated")))


def with_lost(after: Scan, draft: Draft) -> Scan:
    """A clip whose sound was changed has no use for them, and the fork's loader will still ask."""
    lost = _unknown(draft, draft.rows.filter(_IS_COPY & pl.col("invalidated")))
    if not lost:
        return after
    check = features.lost_sidecars([words.shown(path) for path in lost])
    found = walk(
        TRAIN,
        after.files.get(TRAIN),
        after.rows.clear(),
        [Gate(check, "crash", "The fork's loader is likely to stop.")],
    )
    return replace(after, findings=(*found.findings, *after.findings))


def _unknown(draft: Draft, copies: pl.DataFrame) -> dict[str, str]:
    if not (draft.is_fork or draft.is_assumed):
        return {}
    beside = [item.beside(pl.col("audio")) for item in draft.setup.needs.features if item.beside]
    known = {path for feature in beside for path in copies.select(feature).to_series()}
    found = following(dict(copies["audio", "anchor"].rows()))
    return {place: file for place, file in found.items() if place not in known and not file.endswith(_CACHES)}


def _owners(name: str, shortest: int) -> list[str]:
    """1.wav.emo.npy could belong to the clips 1, 1.wav and 1.wav.emo."""
    return [name[:at] for at in range(shortest, len(name)) if name[at] == "."]


def _stem(clip: str) -> str:
    return re.sub(AUDIO_NAME, "", clip)


def _is_whole(suffix: str) -> bool:
    """Whether it starts with a clip's extension, and so follows a whole name."""
    return re.search(AUDIO_NAME, "." + suffix.split(".")[1]) is not None
