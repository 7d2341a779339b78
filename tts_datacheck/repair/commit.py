"""Writes a plan: under --out and, with --apply, in the place of the user's files."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.repair import apply, journal, write
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import Output
from tts_datacheck.repair.plan import Plan
from tts_datacheck.repair.write import Written
from tts_datacheck.scanning.pipeline import Dataset


@dataclass(frozen=True, kw_only=True)
class Committed:
    written: Written
    disk_bytes: int
    in_place: bool
    changed: tuple[Path, ...] = ()  # what --apply wrote or removed


@contextlib.contextmanager
def commit(plan: Plan, output: Output) -> Iterator[Committed]:
    """An error inside the block rolls back what was put in place. A `DryOutput` only counts."""
    draft = plan.draft
    require_unchanged = partial(_require_unchanged, draft.context.files.stamps, output.folder)
    require_unchanged()
    output.require_free()
    _move_clips(draft, output)
    written = write.write_out(draft, output, plan.script_edit)
    disk_bytes = sum(output.sizes.values())
    if draft.refused or not draft.options.apply:
        yield Committed(written=written, disk_bytes=disk_bytes, in_place=False)
        return
    operations, written = apply.plan(draft, plan.script_edit, output.folder)
    disk_bytes += sum(os.path.getsize(item.path) for item in operations if os.path.isfile(item.path))
    disk_bytes += sum(clip.size for clip in draft.clips.values())
    logs = tuple(output.folder / name for name in write.LOGS if name in output.sizes)
    transaction = journal.Transaction(operations, apply.backups_folder(draft.setup), logs, require_unchanged)
    if draft.options.dry_run:
        yield Committed(written=written, disk_bytes=disk_bytes, in_place=True)
        return
    with journal.applying(output.folder, transaction, draft.prober.workspace.stop_if_cancelled) as changed:
        yield Committed(written=written, disk_bytes=disk_bytes, in_place=True, changed=tuple(changed))


def _move_clips(draft: Draft, output: Output) -> None:
    """Those of rows that were set aside after all stay behind."""
    used = set(draft.rows["audio"]) if draft.clips else set()
    clips = {place: clip for place, clip in draft.clips.items() if place in used}
    output.claim(clips)
    for place, clip in clips.items() if draft.staging else ():
        output.make_folder(Path(place).parent)
        storage.replace(clip.staged, Path(place))
    output.made({place: clip.size for place, clip in clips.items()}, draft.setup.needs.caches.suffixes)


def input_files(dataset: Dataset) -> list[Path]:
    context = dataset.found.context
    return [*context.files.lists, *([context.config.path] if context.config else [])]


def _require_unchanged(stamps: Mapping[Path, storage.Stamp], out: Path) -> None:
    for path, stamp in stamps.items():
        if storage.stamp(path) != stamp and not path.is_relative_to(out):
            raise DatacheckError(
                f"{words.shown(path)} changed while the repair ran, so your files were left as they are. Run it again."
            )
