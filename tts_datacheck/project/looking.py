"""What a scan or a dry run leaves in the record: which set is the current one, and how it was named."""

from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl

from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import TRAIN, ReviewState, Scan
from tts_datacheck.project import history, store
from tts_datacheck.project.keys import keys_of
from tts_datacheck.project.options import after_scan, with_root
from tts_datacheck.project.record import Project


def remember_scan(scan: Scan, options: ScanOptions, out: Path) -> Project | None:
    """None for a set that a project wrote: a repair goes on from that project's own files."""
    source = scan.files.get(TRAIN) or scan.root
    if any(project.build_holding(source) is not None for project in store.projects_in(out)):
        return None
    kept = with_root(options, scan.root)
    project = store.project_of(out, source, kept, sounds_of(scan.rows), from_recordings=False)
    return store.update(project, lambda project: after_scan(project, kept))


def sounds_of(rows: pl.DataFrame) -> set[str]:
    return set(rows["digest"].drop_nulls())


def with_source(project: Project, scan: Scan) -> Project:
    """For a project that was opened before its set had been read."""
    now = store.with_sounds(
        msgspec.structs.replace(project, source=scan.files.get(TRAIN) or scan.root), sounds_of(scan.rows)
    )
    return project if now == project else store.update(now, lambda project: project)


def with_review(scan: Scan, project: Project) -> Scan:
    keys = keys_of(scan.rows)
    decisions = tuple(msgspec.to_builtins(history.decide_across(project, keys).all))
    return replace(scan, review=ReviewState(keys, decisions, project.taken, project.id, project.repair.to))
