"""Where the projects of an --out lie, and how one is changed. The first has --out itself, and others a subfolder."""

import os
import re
import time
from collections.abc import Callable, Collection
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import OWN_OUTPUT, ScanOptions
from tts_datacheck.project import earlier, history, record
from tts_datacheck.project.record import Project

_LOCK = ".project.lock"
_SOUNDS_KEPT, _SOUNDS_OF_A_SET = 20, 1000
_WAIT_SECONDS = 20


def load(folder: Path) -> Project | None:
    if os.path.lexists(folder / record.NAME):
        return history.without_undone(record.read(folder))
    return earlier.migrate(folder) if any((folder / name).exists() for name in earlier.NAMES) else None


def projects_in(out: Path) -> list[Project]:
    """The one that was last used comes first."""
    inside = (path.parent for name in (OWN_OUTPUT, *earlier.NAMES) for path in out.glob(f"*/{name}"))
    return sorted(filter(None, map(load, dict.fromkeys((out, *inside)))), key=lambda project: -project.used_at)


def find_current(out: Path) -> Project | None:
    return next((project for project in projects_in(out) if project.options != ScanOptions()), None)


def current(out: Path) -> Project:
    if project := find_current(out):
        return project
    raise DatacheckError(
        "There is no scan in {out} to go by. Run `datacheck scan` first, or name the list and --config.",
        out=words.shown(out),
    )


def project_of(
    out: Path, source: Path, options: ScanOptions, sounds: Collection[str], from_recordings: bool
) -> Project:
    """The set's own, even if the set has been renamed since, or else a new one. Nothing is written."""
    projects = projects_in(out)
    own = [item for item in projects if _is_of(item, source, options, from_recordings)]
    renamed = [item for item in projects if was_renamed(item, sounds) and item.from_recordings == from_recordings]
    found = next(chain((item for item in own if not item.is_blank), renamed, own), None)
    project = found or Project(folder=_place_for(out, source, projects))
    return with_sounds(replace(project, source=source, from_recordings=from_recordings), sounds)


def with_sounds(project: Project, sounds: Collection[str]) -> Project:
    """They are of the present set if it has had any of them, or else of the earlier one that has had most."""
    if not sounds:
        return project
    shared = {known: sum(map(sounds.__contains__, known)) for known in project.sets}
    related = [known for known in project.sets if shared[known]]
    own = max(related, key=lambda known: (known == project.sets[-1], shared[known]), default=())
    return _with_set(project, own, sounds)


def with_repaired_sounds(project: Project, sounds: Collection[str]) -> Project:
    """It is the same set, even if every clip has changed."""
    return _with_set(project, project.sets[-1] if project.sets else (), sounds) if sounds else project


def _with_set(project: Project, own: tuple[str, ...], sounds: Collection[str]) -> Project:
    """A sound stays with the first set that had it, so two that were mixed come apart again."""
    sample, known = sorted(sounds)[:_SOUNDS_OF_A_SET], set(chain(*project.sets))
    grown = (*own, *(sound for sound in sample if sound not in known))
    others = (other for other in project.sets if other != own)
    return replace(project, sounds=tuple(sample[:_SOUNDS_KEPT]), sets=(*others, grown))


def _is_of(project: Project, source: Path, options: ScanOptions, from_recordings: bool) -> bool:
    if project.source:
        is_same = os.path.realpath(project.source) == os.path.realpath(source)
        return is_same and project.from_recordings == from_recordings
    # An earlier release's, which after `prepare` named the list of the clips.
    target, config = project.options.target, project.options.config
    if target is None:
        return config is None or config == options.config
    return target in (source, options.target) or (from_recordings and target.parent == project.folder)


def has_lost_its_set(project: Project) -> bool:
    return not os.path.exists(project.source or project.options.target or project.folder)


def require_its_set(project: Project) -> None:
    if has_lost_its_set(project):
        raise DatacheckError(
            "{path} is no longer there. If you renamed it, run your first command again with the new name: your"
            " decisions will follow.",
            path=words.shown(project.source or project.options.target or project.folder),
        )


def require_its_recordings(project: Project) -> None:
    """Its clips would pass for a plain corpus, and the trainer's folder would stay as it is."""
    if earlier.is_of_prepare(project):
        raise DatacheckError(
            "An earlier release prepared this set, and did not record how. Run your `datacheck prepare` command once"
            " more: the cuts stay, and `fix` then carries on from there."
        )


def was_renamed(project: Project, sounds: Collection[str]) -> bool:
    """Whether these are the sounds of the set that it has lost."""
    shared = sum(sound in sounds for sound in project.sounds)
    return has_lost_its_set(project) and shared > 0 and 2 * shared >= len(project.sounds)


def _place_for(out: Path, source: Path, projects: list[Project]) -> Path:
    """A set that has only been looked at gives way. Trainers replace `.wav` in paths, so a name has no dot."""
    if all(project.is_blank for project in projects if project.folder == out):
        return out
    name = re.sub(r"[\W_]+", "-", source.name if source.is_dir() else f"{source.parent.name}-{source.stem}")[-40:]
    return free_folder(out / f"set-{name.strip('-')}")


def free_folder(wish: Path) -> Path:
    """One that holds no project."""
    folders = chain([wish], (wish.with_name(f"{wish.name}-{number}") for number in count(2)))
    return next(folder for folder in folders if load(folder) is None)


def update(project: Project, change: Callable[[Project], Project]) -> Project:
    """`change` is given the record as it now is, since a page may have added a decision meanwhile."""
    from filelock import FileLock  # it is slow to load

    mark_as_own(project.folder)
    with FileLock(project.folder / _LOCK, timeout=_WAIT_SECONDS, mode=0o666):
        stored = load(project.folder)
        if stored and stored.id != project.id and not stored.is_blank:
            raise DatacheckError(
                "Another datacheck has begun to use {folder} for another set. Try again.",
                folder=words.shown(project.folder),
            )
        now = stored if stored and stored.id == project.id else project
        facts = {name: getattr(project, name) for name in ("source", "from_recordings", "sounds", "sets")}
        changed = change(replace(now, **facts, used_at=time.time_ns()))
        record.write(changed)
    for name in earlier.NAMES:
        (project.folder / name).unlink(missing_ok=True)
    return changed


def mark_as_own(folder: Path) -> None:
    """So that no search for clips or lists takes ours for the user's."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / OWN_OUTPUT).exists():
        (folder / OWN_OUTPUT).touch()
