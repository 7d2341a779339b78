"""Writes a plan: under --out and, with --apply, in the place of the user's files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import xxhash

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.measure.runner import Prober
from tts_datacheck.predict.pipeline import Dataset
from tts_datacheck.repair import apply, journal, write
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import Output
from tts_datacheck.repair.plan import Plan
from tts_datacheck.repair.write import Written


@dataclass(frozen=True, kw_only=True)
class Committed:
    written: Written
    disk_bytes: int
    in_place: bool


@contextlib.contextmanager
def commit(plan: Plan, output: Output, inputs: dict[Path, object]) -> Iterator[Committed]:
    """An error inside the block rolls back what was put in place. A `DryOutput` only counts."""
    draft = plan.draft
    output.require_free()
    _move_clips(draft, output)
    written = write.write_out(draft, output, plan.script_edit)
    disk_bytes = sum(output.sizes.values())
    if draft.refused or not draft.options.apply:
        yield Committed(written=written, disk_bytes=disk_bytes, in_place=False)
        return
    transaction, written = apply.plan(draft, plan.script_edit, output.folder)
    disk_bytes += sum(os.path.getsize(item.path) for item in transaction.operations if os.path.isfile(item.path))
    with _put_in_place(transaction, output.folder, inputs, draft.prober) if draft.staging else contextlib.nullcontext():
        yield Committed(written=written, disk_bytes=disk_bytes, in_place=True)


def _move_clips(draft: Draft, output: Output) -> None:
    """Those of rows that were set aside after all stay behind."""
    used = set(draft.rows["audio"]) if draft.clips else set()
    clips = {place: clip for place, clip in draft.clips.items() if place in used}
    output.claim(clips)
    for place, clip in clips.items() if draft.staging else ():
        output.make_folder(Path(place).parent)
        storage.replace(clip.staged, Path(place))
    output.made({place: clip.size for place, clip in clips.items()}, draft.setup.needs.caches.suffixes)


def input_stamps(dataset: Dataset) -> dict[Path, object]:
    config = dataset.found.context.config
    files = [*dataset.found.context.files.lists, *([config.path] if config else [])]
    return {path: _stamp(path) for path in files}


def _stamp(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return status and (status.st_size, status.st_mtime_ns)


@contextlib.contextmanager
def _put_in_place(
    transaction: journal.Transaction, out: Path, inputs: dict[Path, object], prober: Prober
) -> Iterator[None]:
    """Runs with different --out can aim at one set, so the set has a lock of its own."""
    name = xxhash.xxh64_hexdigest(os.fsencode(os.path.realpath(next(iter(inputs)))))
    with journal.locked(Path(tempfile.gettempdir()) / f"datacheck-{name}.lock", "this dataset"):
        for path, stamp in inputs.items():
            if _stamp(path) != stamp and not path.is_relative_to(out):
                raise DatacheckError(
                    f"{words.shown(path)} changed while the repair ran, so nothing was put in place. Run it again."
                )
        with journal.applying(out, transaction, prober.workspace.stop_if_cancelled):
            yield
