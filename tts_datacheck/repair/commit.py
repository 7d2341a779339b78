"""Writes a plan: into the build's folder and, with --apply, in the place of the user's files."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.project import journal
from tts_datacheck.repair.out_files import CHANGES, LOGS, SET_ASIDE
from tts_datacheck.repair.output import Output
from tts_datacheck.repair.plan import Plan


@dataclass(frozen=True)
class Committed:
    kept_aside: dict[Path, Path]  # written files that the user had edited, and where their versions now lie
    changed: tuple[Path, ...] = ()  # of the user's own files
    run: Path | None = None  # the folder of their backups


@contextlib.contextmanager
def commit(
    plan: Plan, output: Output, out: Path, workspace: Workspace, begin: Callable[[], None]
) -> Iterator[Committed]:
    """`begin` is called once nothing stands in the way. An error inside the block restores the user's files."""
    require_unchanged = partial(_require_unchanged, plan, output.folder)
    require_unchanged()
    output.require_free()
    output.keep_applied_logs((SET_ASIDE, CHANGES))
    kept_aside = output.write(plan.under_out, begin)
    if plan.in_place is None:
        yield Committed(kept_aside)
        return
    logs = tuple(path for name in LOGS if (path := output.folder / name) in plan.under_out.files)
    transaction = journal.Transaction(plan.in_place.operations, plan.in_place.backups, logs, require_unchanged)
    with journal.applying(out, transaction, workspace.stop_if_cancelled) as changed:
        yield Committed(
            kept_aside, tuple(changed), journal.runs_in(transaction.backups)[-1].folder if changed else None
        )


def _require_unchanged(plan: Plan, out: Path) -> None:
    for path, stamp in plan.stamps.items():
        if storage.stamp(path) != stamp and not path.is_relative_to(out):
            raise DatacheckError(
                "{path} changed while the repair ran, so your files were left as they are. Run it again.",
                path=words.shown(path),
            )
