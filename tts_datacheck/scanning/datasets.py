"""Finds the datasets that lie in or below a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import OWN_OUTPUT
from tts_datacheck.formats.dialect import looks_like_audio
from tts_datacheck.formats.filelist import read_lines
from tts_datacheck.formats.manifest import is_manifest, read_manifest
from tts_datacheck.formats.paths import walk_folders
from tts_datacheck.formats.table import has_ids
from tts_datacheck.trainers import TRAINERS, data_fit
from tts_datacheck.trainers.base import Fit, Trainer

_MARKS_OF_OUTPUT = frozenset((OWN_OUTPUT, "fix.json"))
_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".list", ".jsonl", ".json")
_LEVELS_DOWN = 3
_MOST_FILES_READ = 200


@dataclass(frozen=True)
class FoundDataset:
    """A trainer's experiment folder, or else a list, table or manifest."""

    path: Path
    experiment_of: Trainer | None = None

    @property
    def command(self) -> str:
        return words.command(["datacheck", "scan", words.shown(self.path)])


def find_datasets(folder: Path, skip: Path | None = None) -> list[FoundDataset]:
    """In the order of their paths, down to three levels. The output of a repair is left out."""
    found, candidates = [], list[Path]()
    for parent, subfolders, names in walk_folders(folder, skip):
        here = Path(parent)
        trainer = experiment_of(here)
        is_ours = not _MARKS_OF_OUTPUT.isdisjoint(names)
        if trainer or is_ours or len(here.relative_to(folder).parts) >= _LEVELS_DOWN:
            subfolders.clear()
        if trainer and not trainer.detect.is_shipped(here):
            found.append(FoundDataset(here, trainer))
        elif not (trainer or is_ours):
            candidates += (here / name for name in _possible_lists(names))
    found += map(FoundDataset, filter(_lists_clips, candidates[:_MOST_FILES_READ]))
    return sorted(found, key=lambda dataset: dataset.path)


def lists_in(folder: Path) -> list[Path]:
    """Without those of its subfolders."""
    _, _, names = next(walk_folders(folder), ("", [], []))
    return list(filter(_lists_clips, (folder / name for name in islice(_possible_lists(names), _MOST_FILES_READ))))


def experiment_of(folder: Path) -> Trainer | None:
    return next((trainer for trainer in TRAINERS.values() if data_fit(trainer, folder, []) == Fit.CERTAIN), None)


def _possible_lists(names: list[str]) -> Iterator[str]:
    """A text file that is named after a clip is its transcript."""
    clips = {name.partition(".")[0] for name in names if looks_like_audio(name)}
    texts = (name for name in sorted(names) if name.lower().endswith(_LIST_SUFFIXES) and not name.startswith("."))
    return (name for name in texts if name.partition(".")[0] not in clips)


def _lists_clips(path: Path) -> bool:
    if path.name.lower() == "metadata.csv":
        return os.path.isfile(path)
    try:
        source = read_lines(path)
        if is_manifest(source):
            return not read_manifest(source, path.parent)["unclear"].all()
    except DatacheckError:
        return False
    named = sum(looks_like_audio(row[0]) for row in source.sample)
    return named * 2 > len(source.sample) or (path.suffix.lower() == ".csv" and has_ids(source, path.parent))
