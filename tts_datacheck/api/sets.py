"""What the app does with a set, and what its pages are made of."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
import polars as pl
import xxhash

from tts_datacheck.api.checking import Checked, check, with_project
from tts_datacheck.api.failures import explained
from tts_datacheck.api.run import run_fix
from tts_datacheck.core import languages
from tts_datacheck.core.columns import own_sound
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, phrases
from tts_datacheck.core.options import FixOptions, ScanOptions, setting_text
from tts_datacheck.core.results import VALIDATION, CuttingDoubts, Fix, Origin, Scan
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.diagnose import explain
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import journal, store
from tts_datacheck.project.decisions import Patch, RowKey
from tts_datacheck.project.keys import digest_of_sounds
from tts_datacheck.project.matching import Decided
from tts_datacheck.project.options import to_keep
from tts_datacheck.project.record import Project
from tts_datacheck.recordings import talks
from tts_datacheck.repair import undo as undoing
from tts_datacheck.repair.cleanable import cleaning_for, has_curable_fault
from tts_datacheck.repair.pack import archive
from tts_datacheck.repair.repairs import buckets
from tts_datacheck.repair.rounds import Round
from tts_datacheck.report import page, playback, repairs, table, wording
from tts_datacheck.rules import audio, findings_of, lists
from tts_datacheck.scanning import nearby, survey
from tts_datacheck.trainers import TRAINERS, find_trainers

__all__ = [
    "Checked",
    "Fix",
    "Patch",
    "Project",
    "RowKey",
    "Scan",
    "View",
    "check",
    "nearby",
    "page",
    "survey",
    "wording",
]


def choice_of(name: str) -> str:
    """Stages of one trainer take one input, so they are chosen together, by the alias that they share."""
    aliases = TRAINERS[name].aliases if name in TRAINERS else ()
    return next((alias for alias in aliases if len(find_trainers(alias)) > 1), name)


def _titles() -> Iterator[tuple[str, str]]:
    for item in sorted(TRAINERS.values(), key=lambda item: item.title.casefold()):
        choice = choice_of(item.name)
        if item.upstream:
            yield choice, item.title if choice == item.name else item.upstream.rpartition("/")[2]


TRAINER_TITLES = dict(_titles())
TARGET_TITLES = {name: title for name, title in TRAINER_TITLES.items() if find_trainers(name)[0].is_target}
_ARCHIVE = "set.zip"
_GIVEN = (Origin.CONFIG, Origin.SET_FLAG, Origin.BATCH_SIZE_FLAG)
_LANGUAGES = {code: languages.name(code) for code in languages.offered()}
_LANGUAGES["zh-Hant"] = Message("Chinese, in Traditional characters")
LANGUAGES = dict(sorted(_LANGUAGES.items(), key=lambda item: item[1]))


@dataclass(frozen=True)
class View:
    """A check that is still current, with the record as it now is. Each page is drawn from a new one."""

    checked: Checked
    project: Project

    @cached_property
    def round(self) -> Round:
        return with_project(self.checked, self.project)

    @cached_property
    def decided(self) -> Decided:
        return self.round.decided(self.checked.keys)

    @cached_property
    def digest(self) -> str:
        """Of all that a plan or a build would now rest on."""
        return self.round.digest(self.checked.source, self.checked.keys, self.decided)

    @cached_property
    def written(self) -> Fix | None:
        """What was written, unless the files, the options or the decisions have changed since."""
        written, build = self.checked.written, self.round.build
        if not (written and build):
            return None
        if build.in_place:
            is_done = not (self.has_decisions_to_carry_out or self.checked.overrides_config)
            as_they_are = replace(written, after=self.checked.scan, train_command=self.checked.command)
            has_new_clips = build.repair != FixOptions() and build.sounds_left != digest_of_sounds(
                self.checked.scan.rows
            )
            return as_they_are if is_done and self.project.repair == build.repair and not has_new_clips else None
        is_whole = written.after.training.rows_trained >= build.rows_trained  # a list with whole paths may have moved
        return written if build.built_from == self.digest and is_whole else None

    @property
    def trained_on(self) -> Scan:
        return self.written.after if self.written else self.checked.scan

    @property
    def command(self) -> tuple[str, ...]:
        return self.written.train_command if self.written else self.checked.command

    @property
    def steps(self) -> tuple[tuple[str, ...], ...]:
        return self.written.train_steps if self.written else ()

    @property
    def trainers_folder(self) -> Path | None:
        return self.trained_on.folder_for(self.command)

    def pack(self, workspace: Workspace) -> Path:
        """The set that the page shows a command for."""
        build, path = self.round.build, self.round.folder / _ARCHIVE
        options = build.options if self.written and build and build.options else self.project.options
        options = replace(options, out=self.project.folder)
        with workspace.entered(), explained(), Prober(options, workspace) as prober:
            archive.require_free(path)
            archive.pack(options, prober, path, self.round)
        return path

    @property
    def script_edit(self) -> str | None:
        """It is due even when the set that needs it has fallen behind."""
        return self.checked.written.script_edit if self.checked.written else None

    @property
    def todo(self) -> list[str]:
        """Without the faults, which a page shows by themselves."""
        recorded = self.round.build.todo if self.written and self.round.build else ()
        tasks = (item for item in recorded if item not in self.notes)
        return [*filter(None, [self.script_edit, self._settings_to_give]), *tasks]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.round.build.notes if self.written and self.round.build else ()

    @property
    def cutting(self) -> CuttingDoubts | None:
        """Without what has been decided since."""
        prepared, rows = self.checked.prepared, self.checked.scan.rows
        if not (prepared and prepared.cutting):
            return None
        held = rows["id"].filter(rows["review_reason"].is_not_null()) if prepared.cutting.awaiting_review else ()
        waiting = set(held) - {row for row, _ in self.decided.of_rows}
        return CuttingDoubts(len(waiting), tuple(talks.find_unsorted(prepared.talks, self.decided.dropped)))

    @property
    def _settings_to_give(self) -> str | None:
        """The verdict rests on them, and there is neither a command nor a config to hold them."""
        config = self.written.config if self.written else self.project.options.config
        given = settings_given(self.trained_on)
        if self.command or config or not given:
            return None
        return phrases("\n    ", ("Give the trainer these settings:", *given))

    @property
    def has_decisions_to_carry_out(self) -> bool:
        return any(item.choices != {"mark": "keep"} for item in self.decided.of_rows.values())

    @property
    def is_behind(self) -> bool:
        """Whether the set that would be trained on lacks something that the user chose, or has since changed."""
        if self.written:
            return False
        is_asked = self.project.repair != FixOptions() or self.checked.overrides_config or self.checked.prepared
        return bool(self.checked.written or is_asked or self.has_decisions_to_carry_out)

    @property
    def options(self) -> FixOptions:
        """Those chosen, and new buckets where they cure a fault. A first repair also cleans, if that saves clips."""
        scan, chosen = self.checked.scan, self.project.repair
        if repairs.saving_options(scan).clean and not (self.project.builds or self.project.applied):
            chosen = replace(chosen, clean=True)
        faults = (item for item in repairs.curable(scan) if item.is_fault)
        return replace(chosen, rebucket=True) if findings_of(faults, *buckets.rebucket.rules) else chosen

    @property
    def config_keys(self) -> dict[str, str]:
        """By option, the config's key that would otherwise win in training. A new set has no config yet."""
        scan = self.checked.scan
        if self.project.repair.to or self.checked.prepared:
            return {}
        endings: dict[str, tuple[str, ...]] = {"sample_rate": ("sampling_rate", "sample_rate")}
        if TRAINERS[scan.trainer].takes_flags:  # a repair stores no batch size for it
            endings["batch_size"] = ("batch_size",)
        given = [item.name for item in reversed(scan.settings) if item.origin in _GIVEN]
        return {option: key for option, ends in endings.items() for key in given if key.rpartition(".")[2] in ends}

    @property
    def idle_options(self) -> set[str]:
        """Those of a repair that would do nothing for this set."""
        scan = self.checked.scan
        fits = {
            "rebucket": scan.stock_boundaries,
            "max_frames": scan.stock_boundaries,
            "split_long": scan.can_cut and not scan.rows["text"].count(),
            "relink": findings_of(scan.findings, audio.missing_audio, lists.unlisted_audio),
            "resplit": VALIDATION in scan.files or "listed_split" in scan.rows,
            "to": not self.checked.prepared,
        }
        return {name for name, does_fit in fits.items() if not (does_fit or getattr(self.project.repair, name))}

    @property
    def cleanable(self) -> list[int]:
        """The rows that can be heard as --clean would leave them."""
        scan = self.checked.scan
        return scan.rows.filter(has_curable_fault(scan))["row"].to_list()

    def overview(self) -> dict[str, Any]:
        scan = self.checked.scan
        is_flagged = any(item.severity != "note" and item.hits.height for item in scan.findings)
        return {"charts": page.charts_of(scan, None), "playable": table.playable(scan), "is_flagged": is_flagged}

    def set_aside_by(self, fix: Fix) -> dict[int, str]:
        """By row, why this repair leaves it out."""
        aside = table.with_reasons(fix).rows.drop_nulls("aside").select("id", "aside")
        return dict(self.checked.scan.rows.select("id", "row").join(aside, on="id").select("row", "aside").rows())

    def decide(self, patches: list[Patch]) -> Project:
        with explained():
            return store.update(
                self.project, lambda project: self.round.with_decisions(project, self.checked.keys, patches)
            )

    def report(self) -> bytes:
        """To be saved anywhere. It is made in an empty folder, from which every path is shown whole."""
        scan = replace(self.checked.scan, review=self.round.review_state(self.checked.keys, self.decided))
        options = replace(self.project.options, out=self.project.folder)
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(cwd=Path(folder))
            with workspace.entered(), explained(), Prober(options, workspace) as prober:
                return page.render_report(scan, self.project.folder, prober, True, platformdirs.user_downloads_path())


def load(project: Project) -> Project:
    """As it now is on disk. One that has been deleted starts again from its options."""
    with explained():
        stored = store.load(project.folder)
    if stored and stored.id != project.id:
        raise DatacheckError("Another set has taken this one's folder of output. Choose it again.")
    return stored or msgspec.structs.replace(project, decisions=(), applied=(), builds={})


def choose(project: Project, options: ScanOptions | None = None, repair: FixOptions | None = None) -> Project:
    given = {"options": options, "repair": repair}
    changes = {name: to_keep(item, project.folder) for name, item in given.items() if item}
    with explained():
        return store.update(project, lambda project: msgspec.structs.replace(project, **changes, scanned=None))


def repair_set(project: Project, run: FixOptions, workspace: Workspace) -> Fix:
    """`run` adds to the record's options. A dry run leaves those as they are."""
    return run_fix(ScanOptions(out=project.folder), run, workspace, msgspec.structs.replace(project, scanned=None))


def undo(project: Project, workspace: Workspace) -> None:
    with workspace.entered(), explained():
        runs = _runs_of(project)
        if not runs:
            raise DatacheckError("There is nothing to undo.")
        undoing.undo_run(runs[-1])


def repairs_in_place(project: Project) -> dict[str, Any]:
    runs = _runs_of(project)
    return {"undoable": len(runs), "cut_off": any(run.journal.state is not journal.State.APPLIED for run in runs)}


def _runs_of(project: Project) -> list[journal.Run]:
    """One that was cut off may not have reached the record."""
    recorded = [run for item in project.applied if (run := journal.run_in(item.folder))]
    cut_off = (run for run in journal.runs(project.folder) if run.journal.state is not journal.State.APPLIED)
    return [*recorded, *(run for run in cut_off if run not in recorded)]


def stamp_of(decisions: Iterable[object]) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(tuple(decisions)))


def sound(scan: Scan, row: int) -> bytes:
    return playback.as_wav(*_clip_of(scan, row))


def cleaned_sound(scan: Scan, row: int) -> bytes:
    """As --clean would leave it."""
    return playback.as_changed_wav(*_clip_of(scan, row)[:2], cleaning_for(scan))


def _clip_of(scan: Scan, row: int) -> tuple[str, float, float | None]:
    rows = scan.rows.select("row", own_sound(scan.rows), "seconds", "peak")
    rows = rows.filter(pl.col("row") == min(row, 2**31 - 1), pl.col("seconds") > 0)
    if rows.is_empty():
        raise DatacheckError("There is no sound to play.")
    return rows.row(0)[1:]


def explain_log(log: str, scan: Scan | None) -> dict[str, Any]:
    causes = explain.explain(log)
    causes = explain.confirm(causes, log, scan) if scan else causes
    return {"causes": causes, "last_error": explain.last_error(log)}


def settings_given(scan: Scan) -> list[str]:
    return [f"{item.name}={setting_text(item.value)}" for item in scan.settings if item.origin is Origin.SET_FLAG]
