"""Writes a plan: under --out and, with --apply, in the place of the user's files."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.repair import journal
from tts_datacheck.repair.out_files import CHANGES, LOGS, SET_ASIDE
from tts_datacheck.repair.output import Output
from tts_datacheck.repair.plan import Plan


@contextlib.contextmanager
def commit(plan: Plan, output: Output, workspace: Workspace) -> Iterator[list[Path]]:
    """The block is given the user's files that changed. An error inside it restores them."""
    require_unchanged = partial(_require_unchanged, plan, output.folder)
    require_unchanged()
    output.require_free()
    output.keep_applied_logs((SET_ASIDE, CHANGES))
    output.write(plan.under_out)
    if plan.in_place is None:
        yield []
        return
    logs = tuple(path for name in LOGS if (path := output.folder / name) in plan.under_out.files)
    transaction = journal.Transaction(plan.in_place.operations, plan.in_place.backups, logs, require_unchanged)
    with journal.applying(output.folder, transaction, workspace.stop_if_cancelled) as changed:
        yield changed


def _require_unchanged(plan: Plan, out: Path) -> None:
    for path, stamp in plan.stamps.items():
        if storage.stamp(path) != stamp and not path.is_relative_to(out):
            raise DatacheckError(
                "{path} changed while the repair ran, so your files were left as they are. Run it again.",
                path=words.shown(path),
            )
