"""One round of work on a project: the decisions that it is given, the folder that it writes, and what it records."""

import contextlib
import dataclasses
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl
import xxhash
from msgspec.structs import replace

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.core.results import Fix, ReviewState, Scan
from tts_datacheck.project import history, journal, options, store
from tts_datacheck.project.decisions import Decision, Patch
from tts_datacheck.project.keys import KEY_COLUMNS, NO_KEYS
from tts_datacheck.project.matching import Decided, decide
from tts_datacheck.project.record import Build, Project
from tts_datacheck.repair import hand_edits
from tts_datacheck.repair.out_files import LOGS
from tts_datacheck.repair.output import Output, Owned
from tts_datacheck.repair.repairs import cache_folder

_EDITED = (0, 0)  # a stamp that no file has
_ONLY_FOR_READING = (*LOGS, cache_folder.RECORD)


@dataclass(frozen=True, kw_only=True)
class Round:
    project: Project
    name: str  # of its build
    scan_options: ScanOptions
    options: FixOptions
    given: Sequence[Patch] = ()  # by --decisions

    @property
    def folder(self) -> Path:
        return self.project.folder_for(self.name)

    @property
    def build(self) -> Build | None:
        return self.project.build_named(self.name)

    @cached_property
    def _owned(self) -> Owned:
        """The outputs of one round add to it in turn. A clip that the user moved among them is still one of them."""
        moved = (path for edits in self._hand_edits for path in edits.moved if path.is_relative_to(self.folder))
        taken_over = dict.fromkeys((words.relative(path, self.folder) for path in moved), _EDITED)
        return taken_over | self.build.files if self.build else {}

    @cached_property
    def _hand_edits(self) -> list[hand_edits.HandEdits]:
        """Of every build, as a correction holds for any trainer."""
        return list(map(hand_edits.read_back, self.project.builds.values()))

    @cached_property
    def patches(self) -> list[Patch]:
        """Those that are not yet among the decisions."""
        offered = (*(patch for edits in self._hand_edits for patch in edits.patches), *self.given)
        return self.project.new_among(offered)

    def decided(self, keys: pl.DataFrame) -> Decided:
        return history.decide_across(self.project, keys, self.patches)

    def with_decisions(self, project: Project, keys: pl.DataFrame, more: Sequence[Patch]) -> Project:
        return replace(
            project,
            decisions=tuple(history.decide_across(project, keys, (*self.patches, *more)).all),
            taken=tuple(dict.fromkeys((*project.taken, *(patch.id for patch in self.patches if patch.id)))),
            given=tuple(patch.digest for patch in self.given if not patch.id) or project.given,
        )

    def review_state(self, keys: pl.DataFrame, decided: Decided) -> ReviewState | None:
        taken = (*self.project.taken, *(patch.id for patch in self.patches if patch.id and not self.options.dry_run))
        return ReviewState(keys, tuple(msgspec.to_builtins(decided.all)), taken, self.project.id)

    def digest(self, source: Scan, keys: pl.DataFrame, decided: Decided) -> str:
        """Of all that a build rests on. It is made of contents, so it stays the same when the project moves."""
        rows, kept = io.BytesIO(), options.with_root(self.scan_options, source.root)
        own = keys.select(KEY_COLUMNS).drop("path" if self.project.from_recordings else ())
        own.with_columns(source.rows.select("speaker", "language", "digest")).write_csv(rows)
        faults = [(item.rule, item.split, item.lines) for item in source.findings if item.is_fault]
        chosen = (dataclasses.replace(kept, root=None, target=None), options.to_keep(self.options, source.root))
        flags = [storage.fields_of(item, lambda path: path.name) for item in chosen]
        config = storage.read_bytes(kept.config, "config", limits.CONFIG_BYTES) if kept.config else b""
        choices = sorted(ascii((place, _without_joined_path(item))) for place, item in decided.of_rows.items())
        return xxhash.xxh3_128_hexdigest(rows.getvalue() + config + ascii((faults, flags, choices)).encode())

    def output(self, root: Path, inputs: Iterable[str | Path]) -> Output:
        def save(files: Owned) -> None:
            self.update_build(root=root, files=files)

        runs = (journal.run_in(run.folder) for run in self.project.applied if self.folder == self.project.folder)
        return Output(self.folder, inputs, self._owned, list(filter(None, runs)), save)

    def update_build(self, **changes: object) -> None:
        def change(project: Project) -> Project:
            build = project.build_named(self.name) or Build(folder=self.folder, root=self.folder)
            return project.with_build(self.name, replace(build, **changes))

        store.update(self.project, change)

    def note_dry_run(self, root: Path) -> None:
        """It counts as a scan, but for the settings of a conversion, which are another trainer's."""
        kept = options.with_root(self.scan_options, root)

        def change(project: Project) -> Project:
            if not self.options.to:
                return options.after_scan(project, kept)
            is_new = project.options == ScanOptions()
            return replace(project, options=options.for_own_trainer(kept)) if is_new else project

        with contextlib.suppress(PermissionError):  # the plan is still worth having
            store.update(self.project, change)

    def begin_writing(self, keys: pl.DataFrame, found_late: Sequence[Patch], root: Path) -> None:
        """The record comes first, as the files that hold the user's edits are about to be replaced."""

        def change(project: Project) -> Project:
            if build := project.build_named(self.name):
                project = project.with_build(self.name, replace(build, rows=None, options=None))
            kept = {
                "options": options.with_root(self.scan_options, root),
                "repair": options.to_keep(self.options, root),
            }
            return replace(self.with_decisions(project, keys, found_late), **kept, scanned=None)

        store.update(self.project, change)

    def name_doubtful_edits(self) -> list[str]:
        return [item for edits in self._hand_edits if self.project.new_among(edits.patches) for item in edits.todo]

    def name_lost_edits(self, kept_aside: dict[Path, Path], config: Path | None) -> list[str]:
        understood = {path for edits in self._hand_edits for path in edits.understood}
        understood |= {self.folder / name for name in _ONLY_FOR_READING}
        earlier = self.build.options.config if self.build and self.build.options else None
        if config and earlier in kept_aside and hand_edits.has_all_edits(config, kept_aside[earlier], self.folder):
            understood.add(earlier)
        lost = "Not all that you changed in {path} could be carried over. Your version is now {kept}."
        return [
            Message(lost, path=words.shown(path), kept=words.shown(kept))
            for path, kept in kept_aside.items()
            if path not in understood
        ]


class RoundOnWrittenSet(Round):
    """The user named what the project wrote. It has its decisions already, and this round's join the project's."""

    def decided(self, keys: pl.DataFrame) -> Decided:
        return decide(keys, (), self.project.new_among(self.given))

    def review_state(self, keys: pl.DataFrame, decided: Decided) -> None:
        return None

    def note_dry_run(self, root: Path) -> None:
        return

    def begin_writing(self, keys: pl.DataFrame, found_late: Sequence[Patch], root: Path) -> None:
        def change(project: Project) -> Project:
            repair = options.with_repair(project, options.to_keep(self.options, root))
            return replace(self.with_decisions(project, NO_KEYS, ()), repair=repair)

        store.update(self.project, change)

    def name_doubtful_edits(self) -> list[str]:
        return []

    def name_lost_edits(self, kept_aside: dict[Path, Path], config: Path | None) -> list[str]:
        return []

    def follow(self, result: Fix) -> None:
        """So that what this round changed is not taken for the user's own edits."""
        if (build := self.build) and build.rows:
            self.update_build(rows=hand_edits.follow_rows(build, result.after.rows))


def options_to_carry_on(project: Project, given: ScanOptions, repair: FixOptions) -> tuple[ScanOptions, FixOptions]:
    """A value that the user changed in the written config becomes a setting."""
    build = options.build_in_use(project, *options.carry_on(project, given, repair))
    edits = options.without_paths(hand_edits.config_edits(build)) if build and not repair.reset else {}
    return options.carry_on(project, given, repair, edits)


def _without_joined_path(decision: Decision) -> dict[str, object]:
    """A prepared clip's is whole, and changes when the project moves."""
    return decision.choices | ({"joins": replace(decision.joins, path="")} if decision.joins else {})
