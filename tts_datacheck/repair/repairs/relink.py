"""Finds files that a list has lost track of. Only a unique match is applied."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import MEASURED, ON_DISK
from tts_datacheck.core.results import Action
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.paths import as_listed, folded, walk_files
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules import audio

_MOST_FILES = 3_000_000
_MOST_SUGGESTIONS = 10
_MOST_RIVALS = 20  # among more than a few, no file is the one


def _parts(path: str) -> list[str]:
    """Without the audio's extension, which conversion may have changed."""
    *folders, name = (folded(part) for part in re.split(r"[/\\]+", path))
    return [*folders, re.sub(AUDIO_NAME, "", name)]


def _endings(parts: list[str]) -> Iterator[tuple[str, ...]]:
    """Longest first."""
    return (tuple(parts[start:]) for start in range(len(parts)))


def _likeness(listed: str, found: str) -> tuple[int, bool, bool]:
    """How many of the last parts agree, then whether the extension does, then whether the spelling does."""
    pairs = list(zip(reversed(_parts(listed)), reversed(_parts(found)), strict=False))
    shared = next((index for index, (one, other) in enumerate(pairs) if one != other), len(pairs))
    name = re.split(r"[/\\]", listed)[-1]
    return shared, folded(found).endswith(folded(name)), found.endswith(name)


class Index:
    """The files near a dataset, by name."""

    def __init__(self, folders: Iterable[Path], skip: Path | None) -> None:
        self.by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, dict[tuple[str, ...], list[str]]] = {}
        folders = set(folders)
        tops = sorted(folder for folder in folders if not any(other in folder.parents for other in folders))
        files = (path for top in tops for path in walk_files(top, skip) if "|" not in path)
        for path, _ in zip(files, range(_MOST_FILES), strict=False):
            if re.search(AUDIO_NAME, path) or path.endswith(".npy"):
                self.by_name[_parts(path)[-1]].append(path)

    def best(self, listed: str) -> tuple[list[str], tuple[int, bool, bool]]:
        scored = [(_likeness(listed, path), path) for path in self._nearest(_parts(listed))]
        top = max((score for score, _ in scored), default=(0, False, False))
        return [path for score, path in scored if score == top], top

    def _nearest(self, parts: list[str]) -> list[str]:
        """The files that share the most last parts. Hundreds of speakers can each have a 001.wav."""
        name = parts[-1]
        if name not in self._by_ending:
            self._by_ending[name] = defaultdict(list)
            for path in self.by_name.get(name, ()):
                for ending in _endings(_parts(path)):
                    self._by_ending[name][ending].append(path)
        return next(filter(None, map(self._by_ending[name].get, _endings(parts))), [])[:_MOST_RIVALS]

    def matches(self, lost: Iterable[str], claimed: set[str]) -> dict[str, str]:
        """A file that another row names, or fits as well, is not this row's: `a/1.wav` is not `b/1.wav`."""
        wishes: dict[str, list[tuple[tuple[int, bool, bool], str]]] = defaultdict(list)
        for listed in lost:
            paths, score = self.best(listed)
            whole = score[0] >= len([part for part in _parts(listed) if part not in ("", ".")]) and score[1]
            if len(paths) == 1 and os.path.isfile(paths[0]) and (whole or os.path.normpath(paths[0]) not in claimed):
                wishes[paths[0]].append((score, listed))
        found: dict[str, str] = {}
        for path, wishers in wishes.items():
            best = [listed for score, listed in wishers if score[:2] == max(wishers)[0][:2]]
            if len({tuple(_parts(listed)) for listed in best}) == 1:
                found |= dict.fromkeys(best, path)
        return found

    def suggestions(self, listed: str) -> list[str]:
        from rapidfuzz import fuzz, process

        name = _parts(listed)[-1]
        begun = [path for other, paths in self.by_name.items() if other.startswith(name) for path in paths]
        near = process.extractOne(name, list(self.by_name), scorer=fuzz.ratio, score_cutoff=80)
        return self.best(listed)[0] or (begun if len(begun) == 1 else self.by_name[near[0]] if near else [])


@repair(
    cures={"Looks for the file, and sets the row aside if there is no unique match.": [audio.missing_audio]},
    done={Action.RELINK: counted("Found {} that had moved", "file")},
    suspect=(
        "If the files have other names than the list says, correct the list. Otherwise the root is probably wrong:"
        " name the folder in which the trainer starts with --root."
    ),
)
def relink(draft: Draft) -> None:
    setup, context = draft.setup, draft.context
    lost = draft.rows.filter(draft.picked(draft.findings(audio.missing_audio)))["path"].unique(maintain_order=True)
    listed_features = [feature for feature in setup.needs.features if feature.listed]
    rows = draft.judge().scan.rows
    lost_features = {
        item.listed or "": rows.filter(pl.col(f"{item.name}_state") == "missing")[item.listed or ""]
        for item in listed_features
    }
    if setup.training.format.naming is Naming.KEY or not (len(lost) or any(map(len, lost_features.values()))):
        return
    base = setup.training.format.base or context.root
    near = [part.path if part.path.is_dir() else part.path.parent for part in setup.splits if part.path]
    index = Index([context.root, base, *near], context.options.out)
    claimed = {os.path.normpath(path) for path in draft.rows.filter(ON_DISK)["audio"]}
    found = index.matches(lost, claimed)
    _relink_audio(draft, found, base)
    for column, paths in lost_features.items():
        if moved := index.matches(paths.drop_nulls().unique(), set()):
            draft.change(
                column,
                as_listed(pl.col(column).replace_strict(moved, default=None), base),
                Action.RELINK,
                "the file was found elsewhere",
            )
    for listed in [path for path in lost if path not in found][:_MOST_SUGGESTIONS]:
        if guesses := [path for path in index.suggestions(listed) if os.path.normpath(path) not in claimed]:
            draft.todo.append(
                f"{listed} is missing. If it is {' or '.join(map(words.shown, guesses[:3]))}, correct the list."
            )


def _relink_audio(draft: Draft, found: dict[str, str], base: Path) -> None:
    if not found:
        return
    place = pl.col("path").replace_strict(found, default=None, return_dtype=pl.String)
    moved = draft.rows.filter(place.is_not_null() & pl.col("split").is_in(draft.editable)).select(
        "row", audio=place, anchor=place
    )
    draft.change("path", as_listed(place, base), Action.RELINK, "the file was found elsewhere")
    facts = draft.prober.audio(moved.select("audio"))
    draft.rows = draft.rows.update(moved.hstack(facts.select(MEASURED)), on="row", include_nulls=True)
