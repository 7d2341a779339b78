"""What the app does with a set, and what its pages are made of."""

import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.api import explained
from tts_datacheck.api.run import run_fix, run_prepare, run_scan
from tts_datacheck.core import languages
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import FixOptions, ScanOptions, setting_text
from tts_datacheck.core.results import VALIDATION, Fix, Origin, Scan
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.diagnose import explain
from tts_datacheck.diagnose.source_faults import mention
from tts_datacheck.measure.runner import Prober
from tts_datacheck.recordings.result import Prepared
from tts_datacheck.repair import journal
from tts_datacheck.repair.decision_file import DecisionFile, Patch
from tts_datacheck.repair.decisions import write_decisions
from tts_datacheck.repair.outcome import launch_command
from tts_datacheck.repair.repairs import buckets
from tts_datacheck.report import page, playback, table
from tts_datacheck.rules import audio, findings_of
from tts_datacheck.scanning import survey
from tts_datacheck.scanning.discover import discover
from tts_datacheck.trainers import TRAINERS

__all__ = ["DecisionFile", "Fix", "Patch", "Scan", "page", "survey"]

TRAINER_TITLES = {
    item.name: item.title for item in sorted(TRAINERS.values(), key=lambda item: item.title.casefold()) if item.upstream
}
LANGUAGES = {code: languages.name(code) for code in sorted(languages.offered(), key=languages.name)}
# Firefox cannot scroll through a taller table.
_MOST_ROWS, _MOST_BYTES = 500_000, 200_000_000
_NUMBERS = itertools.count(1)


@dataclass(frozen=True)
class Checked:
    """The user's files as they now are. Every decision is about these rows."""

    scan: Scan
    options: ScanOptions  # to repair with
    decision_file: DecisionFile
    can_apply: bool = False
    command: tuple[str, ...] = ()  # that trains on the set as it is
    prepared: Prepared | None = None
    number: int = field(default_factory=_NUMBERS.__next__)

    @cached_property
    def table(self) -> table.Packed:
        return table.pack(self.scan, True, None, _MOST_ROWS, _MOST_BYTES)

    @property
    def needs_buckets(self) -> bool:
        return bool(findings_of((item for item in self.scan.findings if not item.unconfirmed), *buckets.rebucket.rules))

    @property
    def idle_options(self) -> set[str]:
        """Those of a repair that would do nothing for this set."""
        scan = self.scan
        fits = {
            "rebucket": scan.stock_boundaries,
            "max_frames": scan.stock_boundaries,
            "split_long": scan.can_cut and not scan.rows["text"].count(),
            "relink": findings_of(scan.findings, audio.missing_audio),
            "resplit": VALIDATION in scan.files or "listed_split" in scan.rows,
            "to": not self.prepared,
        }
        return {name for name, does_fit in fits.items() if not does_fit}

    def overview(self) -> dict[str, Any]:
        to_hear = (at for at, item in enumerate(self.scan.findings) if item.severity != "note" and item.hits.height)
        charts = page.charts_of(self.scan, None)
        return {"charts": charts, "playable": table.playable(self.scan), "to_hear": next(to_hear, None)}

    def set_aside_by(self, fix: Fix) -> dict[int, str]:
        """By row, why this repair leaves it out."""
        aside = table.with_reasons(fix).rows.drop_nulls("aside").select("audio", "text", "aside")
        rows = self.scan.rows.join(aside, on=("audio", "text"), nulls_equal=True)
        return dict(rows.select("row", "aside").rows())

    def sound(self, row: int) -> bytes:
        rows = self.scan.rows.select("row", "audio", "seconds", "peak")
        rows = rows.filter(pl.col("row") == min(row, 2**31 - 1), pl.col("seconds") > 0)
        if rows.is_empty():
            raise DatacheckError("There is no sound to play.")
        return playback.as_wav(*rows.row(0)[1:])


def root_of(options: ScanOptions, workspace: Workspace) -> Path:
    with workspace.entered(), explained():
        return discover(options).context.root


def check_set(options: ScanOptions, out: Path, workspace: Workspace) -> Checked:
    scan = run_scan(options, workspace)
    with workspace.entered(), explained():
        found = discover(options)
        setup, config = found.trainer.setup(found.context), found.context.config
        command = launch_command(setup.launch, config.path if config else None, found.context)
        scan = replace(scan, remarks=(*scan.remarks, *mention(scan.root, options.platform)))
    return Checked(scan, options, DecisionFile.of(out), setup.can_apply, () if scan.before_training else command)


def check_recordings(options: ScanOptions, speaker: str | None, out: Path, workspace: Workspace) -> Checked:
    """The review has the clips and texts as they were cut, which no later repair changes."""
    prepared = run_prepare(options, FixOptions(speaker=speaker), workspace)
    rows = prepared.review.rows.update(prepared.before.rows.select("text", "audio", path="audio"), on="path")
    return Checked(replace(prepared.review, rows=rows), options, DecisionFile.of(out), prepared=prepared)


def repair_set(checked: Checked, options: FixOptions, out: Path, workspace: Workspace) -> Fix:
    """The user may go on deciding in another tab, so the repair reads a copy of the decisions."""
    given = out / "decisions-given.json"
    write_decisions(given, checked.decision_file.read())
    run = run_prepare if checked.prepared else run_fix
    return run(checked.options, replace(options, decisions=given), workspace)


def repairs_in_place(out: Path) -> dict[str, Any]:
    return {"undoable": len(journal.runs(out)), "cut_off": journal.unfinished(out)}


def explain_log(log: str, checked: Checked | None) -> dict[str, Any]:
    causes = explain.explain(log)
    causes = explain.confirm(causes, log, checked.scan) if checked else causes
    return {"causes": causes, "last_error": explain.last_error(log)}


def write_report(checked: Checked, out: Path, workspace: Workspace) -> Path:
    with workspace.entered(), Prober(checked.options, workspace) as prober:
        return page.write_report(checked.scan, out, prober)


def settings_given(scan: Scan) -> list[str]:
    return [f"{item.name}={setting_text(item.value)}" for item in scan.settings if item.origin is Origin.SET_FLAG]
