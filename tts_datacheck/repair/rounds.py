"""One round of work on a project: the decisions that it is given, the folder that it writes, and what it records."""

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
from tts_datacheck.core.results import ReviewState, Scan
from tts_datacheck.project import history, journal, options, store
from tts_datacheck.project.decisions import Patch
from tts_datacheck.project.matching import KEY_COLUMNS, NO_KEYS, Decided, decide
from tts_datacheck.project.record import Build, Project
from tts_datacheck.repair import hand_edits
from tts_datacheck.repair.output import Output, Owned


@dataclass(frozen=True, kw_only=True)
class Round:
    project: Project
    name: str  # of its build
    scan_options: ScanOptions
    options: FixOptions
    given: Sequence[Patch] = ()  # by --decisions
    on_written_set: bool = False  # the user named what the project wrote. A later round reads the changes back

    @property
    def folder(self) -> Path:
        return self.project.folder_for(self.name)

    @property
    def build(self) -> Build | None:
        return _build_of(self.project, self.name)

    @cached_property
    def _owned(self) -> Owned:
        """The outputs of one round add to it in turn."""
        return dict(self.build.files) if self.build else {}

    @cached_property
    def _hand_edits(self) -> list[hand_edits.HandEdits]:
        """Of every build, as a correction holds for any trainer."""
        return [] if self.on_written_set else list(map(hand_edits.read_back, self.project.builds.values()))

    @cached_property
    def patches(self) -> list[Patch]:
        """Those that are not yet among the decisions."""
        project = self.project
        known = {project.id, *project.taken, *project.given, *(item for run in project.applied for item in run.given)}
        offered = (*self.given, *(patch for edits in self._hand_edits for patch in edits.patches))
        return [patch for patch in offered if (patch.id or patch.digest) not in known]

    def decided(self, keys: pl.DataFrame) -> Decided:
        if self.on_written_set:
            return decide(keys, (), self.patches)
        return history.decide_across(self.project, keys, self.patches)

    def output(self, root: Path, inputs: Iterable[str | Path]) -> Output:
        def save(files: Owned) -> None:
            self.update_build(root=root, files=files)

        runs = (journal.run_in(run.folder) for run in self.project.applied if self.folder == self.project.folder)
        return Output(self.folder, inputs, self._owned, list(filter(None, runs)), save)

    def update_build(self, **changes: object) -> Project:
        def change(project: Project) -> Project:
            build = _build_of(project, self.name) or Build(folder=self.folder, root=self.folder)
            others = {name: item for name, item in project.builds.items() if name}
            return replace(project, builds=others | {self.name: replace(build, **changes)})

        return store.update(self.project, change)

    def with_decisions(self, project: Project, keys: pl.DataFrame, more: Sequence[Patch]) -> Project:
        return replace(
            project,
            decisions=tuple(history.decide_across(project, keys, (*self.patches, *more)).all),
            taken=tuple(dict.fromkeys((*project.taken, *(patch.id for patch in self.patches if patch.id)))),
            given=tuple(patch.digest for patch in self.given if not patch.id) or project.given,
        )

    def remember_look(self, root: Path) -> None:
        """A dry run makes its set the current one, as a scan does."""
        if not self.on_written_set and self.project.is_blank:
            store.update(
                self.project, lambda project: options.after_scan(project, options.with_root(self.scan_options, root))
            )
        elif not self.on_written_set:
            store.update(self.project, lambda project: project)

    def begin_writing(self, keys: pl.DataFrame, found_late: Sequence[Patch], root: Path) -> None:
        """The record comes first, as the files that hold the user's edits are about to be replaced."""

        def change(project: Project) -> Project:
            repair = options.to_keep(self.options, root)
            if self.on_written_set:
                project = self.with_decisions(project, NO_KEYS, ())
                return replace(project, repair=options.with_repair(project, repair))
            build = _build_of(project, self.name)
            builds = {
                name: replace(item, rows=None, options=None) if item is build else item
                for name, item in project.builds.items()
            }
            kept = options.with_root(self.scan_options, root)
            return replace(self.with_decisions(project, keys, found_late), options=kept, repair=repair, builds=builds)

        store.update(self.project, change)

    def name_lost_edits(self, kept_aside: dict[Path, Path], config: Path | None) -> list[str]:
        understood = {path for edits in self._hand_edits for path in edits.understood}
        if config and config in kept_aside and hand_edits.has_all_edits(config, kept_aside[config], self.folder):
            understood.add(config)
        return [
            Message(
                "Not all that you changed in {path} could be carried over. Your version is now {kept}.",
                path=words.shown(path),
                kept=words.shown(kept),
            )
            for path, kept in kept_aside.items()
            if path not in understood and not self.on_written_set
        ]

    def review_state(self, keys: pl.DataFrame, decided: Decided) -> ReviewState:
        taken = (*self.project.taken, *(patch.id for patch in self.patches if patch.id and not self.options.dry_run))
        return ReviewState(keys, tuple(msgspec.to_builtins(decided.all)), taken, self.project.id)

    def digest(self, source: Scan, keys: pl.DataFrame, decided: Decided) -> str:
        """Of all that a build rests on. It is made of contents, so it stays the same when the project moves."""
        table, settings = io.BytesIO(), options.with_root(self.scan_options, source.root)
        own = keys.select(KEY_COLUMNS[1:] if self.project.from_recordings else KEY_COLUMNS)
        own.with_columns(source.rows.select("speaker", "language", "digest")).write_csv(table)
        faults = [(item.rule, item.split, item.lines) for item in source.findings if item.is_fault]
        chosen = [
            storage.fields_of(item, lambda path: path.name)
            for item in (settings, options.to_keep(self.options, source.root))
        ]
        chosen[0] = {name: value for name, value in chosen[0].items() if name not in ("root", "target")}
        config = settings.config and storage.read_bytes(settings.config, "config", limits.CONFIG_BYTES)
        choices = [(place, item.choices) for place, item in sorted(decided.of_rows.items(), key=str)]
        return xxhash.xxh3_128_hexdigest(table.getvalue() + ascii((faults, chosen, config, choices)).encode())


def options_to_carry_on(project: Project, given: ScanOptions, repair: FixOptions) -> tuple[ScanOptions, FixOptions]:
    """A value that the user changed in the written config becomes a setting, under those that are given now."""
    build = options.build_in_use(project, *options.carry_on(project, given, repair))
    edits = hand_edits.config_edits(build) if build and not repair.reset else {}
    return options.carry_on(project, dataclasses.replace(given, settings={**edits, **given.settings}), repair)


def _build_of(project: Project, name: str) -> Build | None:
    """One without a name is an earlier release's, which the next build of any kind replaces."""
    return project.builds.get(name) or project.builds.get("")
