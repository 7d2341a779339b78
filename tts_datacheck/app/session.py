"""One run of the app: the sets that are open, and those that were."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import xxhash

from tts_datacheck.api import DatacheckError, ScanOptions, storage
from tts_datacheck.app import places
from tts_datacheck.app.project import RECORD, Choices, Project

_MOST_RECENT = 8


class Recent(msgspec.Struct, frozen=True):
    target: Path
    from_recordings: bool = False


class Recents(storage.Record, frozen=True):
    WHAT = "list of recent sets"
    ADVICE = "Delete it."
    sets: list[Recent]


@dataclass
class Session:
    base: str  # the start of every address
    folder: Path | None  # given on the command line
    quit: Callable[[], None]
    projects: dict[str, Project] = field(default_factory=dict)

    def open(self, chosen: Recent, given: dict[str, object]) -> Project:
        """With what was chosen for it before, under the options that are `given` now. It starts the check."""
        out = places.out_for(chosen.target, chosen.from_recordings)
        name = xxhash.xxh64_hexdigest(os.fsencode(out))
        choices = remembered(chosen) or Choices(
            ScanOptions(target=chosen.target), from_recordings=chosen.from_recordings
        )
        project = self.projects.setdefault(name, Project(name, out, choices))
        options = ScanOptions.of(vars(choices.options) | given)
        if not project.running and not (project.checked and options == project.choices.options):
            project.check(options)
        others = (item for item in recent_sets() if item != chosen)
        with contextlib.suppress(OSError):  # a convenience, which should not stop the work
            storage.write_record(places.recents_file(), Recents([chosen, *others][:_MOST_RECENT]))
        return project

    def close(self) -> None:
        """A repair that is stopped rolls back, which must be let finish."""
        jobs = [project.job for project in self.projects.values() if project.job]
        for job in jobs:
            job.cancelled.set()
        for job in jobs:
            job.finished.wait()


def remembered(chosen: Recent) -> Choices | None:
    """Nothing for a set that has moved, as the paths in its options have not."""
    path = places.out_for(chosen.target, chosen.from_recordings) / RECORD
    choices = storage.read_record(path, Choices) if path.exists() else None
    return choices if choices and choices.options.target == chosen.target else None


def recent_sets() -> list[Recent]:
    with contextlib.suppress(DatacheckError):
        return [
            item for item in storage.read_record(places.recents_file(), Recents).sets if os.path.exists(item.target)
        ]
    return []
