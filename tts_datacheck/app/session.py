"""One run of the app: the sets that are open, and those that were."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import xxhash

from tts_datacheck.api import DatacheckError, ScanOptions, explained, storage
from tts_datacheck.api.sets import Project, nearby
from tts_datacheck.app import places
from tts_datacheck.app.open_set import OpenSet

_MOST_RECENT = 8


class Recent(msgspec.Struct, frozen=True):
    target: Path
    from_recordings: bool = False

    @property
    def out(self) -> Path:
        return places.out_for(self.target, self.from_recordings)


class Recents(storage.Record, frozen=True):
    WHAT = "list of recent sets"
    ADVICE = "Delete it."
    sets: list[Recent]


@dataclass
class Session:
    base: str  # the start of every address
    folder: Path | None  # given on the command line
    quit: Callable[[], None]
    sets: dict[str, OpenSet] = field(default_factory=dict)

    def open(self, chosen: Recent, given: dict[str, object]) -> OpenSet:
        """With what was chosen for it before, under the options that are `given` now. It starts the check."""
        with explained():
            project = nearby.project_for(chosen.target, chosen.from_recordings, chosen.out)
        name = xxhash.xxh64_hexdigest(os.fsencode(project.folder / project.id / chosen.target.name))
        opened = self.sets.setdefault(name, OpenSet(name, project))
        options = ScanOptions.of(vars(project.options) | given)
        if not opened.running and not (opened.view() and options == opened.project.options):
            opened.check(options)
        others = (item for item in recent_sets() if item != chosen)
        with contextlib.suppress(OSError):  # a convenience, which should not stop the work
            storage.write_record(places.recents_file(), Recents([chosen, *others][:_MOST_RECENT]))
        return opened

    def close(self) -> None:
        """A repair that is stopped rolls back, which must be let finish."""
        jobs = [opened.job for opened in self.sets.values() if opened.job]
        for job in jobs:
            job.cancelled.set()
        for job in jobs:
            job.finished.wait()


def remembered(chosen: Recent) -> Project | None:
    return nearby.opened_before(chosen.target, chosen.from_recordings, chosen.out)


def recent_sets() -> list[Recent]:
    with contextlib.suppress(DatacheckError):
        return [
            item for item in storage.read_record(places.recents_file(), Recents).sets if os.path.exists(item.target)
        ]
    return []
