"""Makes a project of the records that earlier releases kept in its place."""

import os
from dataclasses import replace
from pathlib import Path

import msgspec
import xxhash

from tts_datacheck.core import storage
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.project import journal, record
from tts_datacheck.project.decisions import Decision, read_patches, tidy
from tts_datacheck.project.record import UNNAMED, AppliedRun, Build, Project

NAMES = _LAST_SCAN, _REPAIR, _APP = "last-scan.json", "fix.json", "datacheck-app.json"
_DECISIONS, _CLIPS = "decisions.json", "clips.jsonl"


class _LastScan(storage.Record, frozen=True):
    WHAT = "record of a scan"
    ADVICE = "Delete it, and run `datacheck scan` again."
    folder: Path  # where --out was
    arguments: ScanOptions


class _Repair(storage.Record, frozen=True):
    WHAT = "record of a repair"
    ADVICE = "Choose another --out."
    root: Path
    files: dict[str, tuple[int, int] | None] = {}  # noqa: RUF012 - msgspec copies it


class _App(storage.Record, frozen=True):
    WHAT = "record of the app"
    ADVICE = "Delete it, and choose the set again."
    options: ScanOptions
    repair: FixOptions = FixOptions()
    from_recordings: bool = False


def migrate(folder: Path) -> Project:
    """They name no source, and no trainer for what was written: the next run that fits takes both over."""
    project = Project(
        folder=folder,
        id=xxhash.xxh64_hexdigest(os.fsencode(folder)),
        applied=tuple(AppliedRun(folder=run.folder) for run in journal.runs(folder)),
    )
    if (folder / _REPAIR).exists():
        repair = storage.read_record(folder / _REPAIR, _Repair)
        project = msgspec.structs.replace(
            project, builds={UNNAMED: Build(folder=folder, root=repair.root, files=repair.files)}
        )
    if (folder / _APP).exists():
        project = _with_app(project, storage.read_record(folder / _APP, _App))
    if (folder / _LAST_SCAN).exists() and _date(folder / _LAST_SCAN) > _date(folder / _APP):
        last = storage.read_record(folder / _LAST_SCAN, _LastScan)
        options = _followed(last.arguments, last.folder, folder)
        project = msgspec.structs.replace(project, options=options, used_at=_date(folder / _LAST_SCAN))
    return project


def is_of_prepare(project: Project) -> bool:
    """That command stored only a scan of its list of clips: neither the recordings nor the trainer."""
    return project.options.target == project.folder / _CLIPS and not (project.folder / record.NAME).exists()


def _date(path: Path) -> int:
    return (storage.stamp(path) or (0, 0))[1]


def _with_app(project: Project, app: _App) -> Project:
    """Each repair in place had a file of the decisions made since, which began with the marks to keep."""
    decisions, runs = _read_decisions(project.folder) or (), []
    for run in project.applied:
        runs.append(AppliedRun(folder=run.folder, decisions=decisions))
        since = _read_decisions(run.folder)
        decisions = tuple(map(_as_kept, filter(_is_only_kept, decisions))) if since is None else since
    target = app.options.target or project.folder
    return msgspec.structs.replace(
        project,
        options=_followed(app.options, target.parent, project.folder.parent.parent),  # it lay beside the set
        repair=app.repair,
        from_recordings=app.from_recordings,
        decisions=decisions,
        applied=tuple(runs),
        used_at=_date(project.folder / _APP),
    )


def _read_decisions(folder: Path) -> tuple[Decision, ...] | None:
    path = folder / _DECISIONS
    return tuple(patch.decision for patch in read_patches(path)) if path.exists() else None


def _is_only_kept(decision: Decision) -> bool:
    return decision.mark == "keep" and not decision.cuts


def _as_kept(decision: Decision) -> Decision:
    text = decision.text if decision.new_text is None else tidy(decision.new_text)
    return msgspec.structs.replace(decision, text=text, new_text=None)


def _followed(options: ScanOptions, old: Path, new: Path) -> ScanOptions:
    """In a project that was moved or copied, the files meant are the ones that came along."""
    paths = {name: path for name, path in vars(options).items() if isinstance(path, Path) and path.drive == old.drive}
    moved = {name: Path(os.path.abspath(new / os.path.relpath(path, old))) for name, path in paths.items()}
    return replace(options, **{name: path for name, path in moved.items() if path.exists()})  # type: ignore[arg-type]
