"""Finds a set's project without being told its --out, so that the app goes on from where the terminal stopped."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT
from tts_datacheck.core.workspace import Workspace, working_folder
from tts_datacheck.formats.paths import walk_files
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import store
from tts_datacheck.project.looking import sounds_of
from tts_datacheck.project.options import without_list
from tts_datacheck.project.record import Project
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.survey import starting_folder


def opened_before(target: Path, from_recordings: bool, out: Path) -> Project | None:
    """`out` is where a new one would lie. The set is known by its path alone, which is quick."""
    named = [item for item in _projects(target, from_recordings, out) if _names(item, target)]
    return max(named, key=lambda item: (not item.is_blank, item.used_at), default=None)


def project_for(target: Path, from_recordings: bool, out: Path) -> Project:
    """Its own, or that of a set which it was renamed from, or else a new one. Nothing is written."""
    own = opened_before(target, from_recordings, out)
    if own and not own.is_blank:
        return _pointed_at(own, target)
    orphans = (item for item in _projects(target, from_recordings, out) if store.has_lost_its_set(item))
    own = next((item for item in orphans if store.was_renamed(item, _sounds(_pointed_at(item, target)))), own)
    return _pointed_at(own or Project(folder=store.free_folder(out), from_recordings=from_recordings), target)


def _projects(target: Path, from_recordings: bool, out: Path) -> Iterator[Project]:
    found = [store.load(out)]
    for folder in dict.fromkeys((out.parent, *(home / DEFAULT_OUT for home in _homes(target)))):
        found += store.projects_in(folder)
    return (item for item in found if item and item.from_recordings == from_recordings)


def _homes(target: Path) -> tuple[Path, ...]:
    return starting_folder(target), *target.parents[:3], target, working_folder()


def _names(project: Project, target: Path) -> bool:
    paths = filter(None, (project.source, project.options.target))
    return os.path.realpath(target) in map(os.path.realpath, paths)


def _pointed_at(project: Project, target: Path) -> Project:
    """Paths that lay in the set's folder have moved with it."""
    old = project.options.target or project.source
    if old is None or old.exists():
        return structs.replace(project, options=replace(project.options, target=target))
    paths = {name: path for name, path in vars(project.options).items() if isinstance(path, Path) and not path.exists()}
    moved = {name: Path(os.path.abspath(target / os.path.relpath(path, old))) for name, path in paths.items()}
    found = {name: path if path.exists() else None for name, path in moved.items()}
    found |= {"target": target}
    options = replace(project.options, settings=without_list(project.options.settings))
    return structs.replace(project, options=replace(options, **found))  # type: ignore[arg-type]


def _sounds(project: Project) -> set[str]:
    """Of its target, read as its options say. A trainer may need those to find the clips."""
    target = project.options.target
    assert target
    with contextlib.suppress(DatacheckError, OSError):
        if project.from_recordings:
            return set(map(storage.digest, walk_files(target) if target.is_dir() else [str(target)]))
        options = replace(project.options, listen=False, out=project.folder)
        with Workspace(cwd=starting_folder(target)).entered(), Prober(options) as prober:
            return sounds_of(pipeline.load(options, prober).rows)
    return set()
