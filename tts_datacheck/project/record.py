"""project.json: a set's source, options and decisions, and what was written of it."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.project.decisions import Decision, Patch

NAME = "project.json"
REPAIRED = "repaired"  # the build that keeps the set's own form. Any other is named for its trainer
UNNAMED = ""  # an earlier release's, which the next build of any kind replaces


class Build(msgspec.Struct, frozen=True, kw_only=True):
    """What was written for one trainer."""

    folder: Path
    root: Path  # where that trainer starts
    files: dict[str, tuple[int, int] | None] = {}
    options: ScanOptions | None = None  # that scan it; None until it is whole
    asked: ScanOptions | None = None  # the project's, which come back with this trainer
    command: tuple[str, ...] = ()
    steps: tuple[tuple[str, ...], ...] = ()  # that run once, before it
    todo: tuple[str, ...] = ()  # without those that a scan of it finds
    notes: tuple[str, ...] = ()  # those of them that ask for nothing
    on_inference: tuple[str, ...] = ()  # those of them that stay with the model, and so go into a pack
    script_edit: str | None = None  # which the user has yet to make
    repair: FixOptions = FixOptions()  # those that it was made with
    in_place: bool = False  # the user's own files took its place
    rows_trained: int = 0
    built_from: str = ""  # a digest of the source, the options and the decisions
    option_of_key: dict[str, str] = {}  # the settings that an option stands for, each with its name
    sounds_left: str = ""  # in place: a digest of the clips, as it left them
    rows: str | None = None  # the name of the table of its rows as they were written


class AppliedRun(msgspec.Struct, frozen=True, kw_only=True):
    """A repair that is in place. What it carried out is now in the user's files, and is due again once it is undone."""

    folder: Path  # of its journal
    decisions: tuple[Decision, ...] = ()
    given: tuple[str, ...] = ()  # as in the project
    sounds: tuple[str, ...] = ()  # the project's, before
    options: tuple[ScanOptions, ScanOptions] | None = None  # the project's, before and after


class Project(storage.Record, frozen=True, kw_only=True):
    WHAT = "record of a set"
    ADVICE = "It holds your decisions, so it was left as it is. Restore it from a copy, or move it away to start anew."
    folder: Path  # in which it lies
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(6))
    source: Path | None = None  # the user's training list, folder of clips, or recordings
    from_recordings: bool = False
    sounds: tuple[str, ...] = ()  # digests of some of its clips, by which it is known after a renaming
    # Each set that has lain at its source, as digests of clips that it has had. The present one comes last.
    sets: tuple[tuple[str, ...], ...] = ()
    used_at: int = 0  # in nanoseconds. The latest set of an --out is the current one
    options: ScanOptions = ScanOptions()
    scanned: ScanOptions | None = None  # those of a scan since, which the next scan replaces and a repair takes
    repair: FixOptions = FixOptions()
    decisions: tuple[Decision, ...] = ()
    taken: tuple[str, ...] = ()  # the ids of the patches that are among the decisions
    given: tuple[str, ...] = ()  # the digests of the last file's patches that had no id
    applied: tuple[AppliedRun, ...] = ()  # the oldest first
    undone: tuple[Path, ...] = ()  # the folders of runs that are no longer in place, in the order of their undoing
    builds: dict[str, Build] = {}  # noqa: RUF012 - msgspec copies it

    @property
    def is_blank(self) -> bool:
        """Whether it has only been looked at."""
        return not (self.decisions or self.applied or self.builds)

    @property
    def set_id(self) -> str:
        """Of the present set, by the first clip that was noted of it."""
        return f"{self.id}-{self.sets[-1][0]}" if self.sets else self.id

    def new_among(self, patches: Iterable[Patch]) -> list[Patch]:
        """A report saves the project's own decisions again, under its id."""
        known = {self.id, *self.taken, *self.given, *(item for run in self.applied for item in run.given)}
        return [patch for patch in patches if (patch.id or patch.digest) not in known]

    def build_named(self, name: str) -> Build | None:
        return self.builds.get(name) or self.builds.get(UNNAMED)

    def with_build(self, name: str, build: Build) -> "Project":
        others = {other: item for other, item in self.builds.items() if other != UNNAMED}
        return msgspec.structs.replace(self, builds=others | {name: build})

    def folder_for(self, name: str) -> Path:
        """The first build lies in the project's own folder, and leaves it to no other."""
        if build := self.build_named(name):
            return build.folder
        return self.folder / f"for-{name}" if self.builds else self.folder

    def build_holding(self, path: Path) -> str | None:
        """The build that wrote this list or folder."""
        for name, build in self.builds.items():
            if path.is_relative_to(build.folder):
                inside = path.relative_to(build.folder).as_posix()
                if inside in build.files or any(file.startswith(f"{inside}/") for file in build.files):
                    return name
        return None


class _Whereabouts(storage.Record, frozen=True):
    WHAT, ADVICE = Project.WHAT, Project.ADVICE
    written_in: str


def read(folder: Path) -> Project:
    """Paths follow the folder if it has moved. They stay behind only where --out moved alone."""
    fields = storage.read_fields(folder / NAME, Project)
    earlier = Path(storage.convert_fields(folder / NAME, fields, _Whereabouts).written_in)
    is_copy = (earlier / NAME).exists() and not earlier.samefile(folder)

    def follow(path: str) -> Path:
        moved, first = (Path(os.path.normpath(home / path)) for home in (folder, earlier))
        is_own = moved.is_relative_to(folder)
        return moved if is_own or is_copy or moved.exists() or not first.exists() else first

    project = storage.convert_fields(folder / NAME, fields, Project, follow)
    if project.folder != folder or not all(build.folder.is_relative_to(folder) for build in project.builds.values()):
        leads_out = Message(
            "{path} is damaged: it names a folder of output outside its own.", path=words.shown(folder / NAME)
        )
        raise DatacheckError(sentences(leads_out, Project.ADVICE))
    return project


def write(project: Project) -> None:
    def relative(path: Path) -> str:
        return Path(os.path.relpath(path, project.folder) if path.drive == project.folder.drive else path).as_posix()

    storage.write_fields(
        project.folder / NAME, storage.fields_of(project, relative) | {"written_in": str(project.folder)}
    )
