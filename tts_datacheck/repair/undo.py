"""Finds the run that `undo` means, and restores it."""

import contextlib
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import BACKUPS_FOLDER
from tts_datacheck.core.workspace import working_folder
from tts_datacheck.project import backups, journal
from tts_datacheck.project.journal import Run
from tts_datacheck.scanning.datasets import lists_in


def undo(out: Path, folder: Path | None) -> list[Path]:
    """The last run that was made with `out`, or on the set in `folder`. Earlier runs stay, for further undos."""
    with journal.locked(out / journal.LOCK, words.shown(out)) if out.is_dir() else contextlib.nullcontext():
        home = (_last_in(folder) if folder else _last_of(out)).folder.parent
        with journal.locked(home / journal.LOCK, Message("this dataset")):
            run = journal.runs_in(home)[-1]
            if not (folder or _was_made_with(run, out)):
                why = Message("The set's last repair had another --out than {out}. To undo that:", out=words.shown(out))
                raise _choice(why, [run])
            return journal.undo(run, lists_in)


def undo_run(run: Run) -> list[Path]:
    with journal.locked(run.folder.parent / journal.LOCK, Message("this dataset")):
        return journal.undo(run, lists_in)


def _was_made_with(run: Run, out: Path) -> bool:
    """A run that does not say lies in its own --out. The app's is a subfolder."""
    made_with = backups.followed(run.journal.out or "", run.home)
    return out.resolve() in (made_with, made_with.parent)


def _last_of(out: Path) -> Run:
    """If `out` was deleted or the set renamed, the backups are still found below the current folder."""
    _, *remembered = backups.folders(out)
    gone = [folder for folder in remembered[-1:] if not folder.is_dir()]
    if not gone and (known := journal.runs(out)):
        return known[-1]
    near = _last_runs(working_folder())
    if own := [run for run in near if _was_made_with(run, out)]:
        return max(own, key=lambda run: run.journal.started)
    if near:
        raise _choice(
            Message("No repair was put in place with --out {out}. To undo another:", out=words.shown(out)), near
        )
    if gone:
        raise DatacheckError(
            "The backups were in {folder}, which is no longer there, so nothing was undone. If you moved the set, name"
            " its folder: datacheck undo FOLDER",
            folder=words.shown(gone[0]),
        )
    raise DatacheckError(
        "There is nothing to undo in {out}. Name the set's folder, as in `datacheck undo FOLDER`.", out=words.shown(out)
    )


def _last_in(folder: Path) -> Run:
    own = journal.runs_in(folder if folder.name == BACKUPS_FOLDER else folder / BACKUPS_FOLDER)
    near = own[-1:] or _last_runs(folder)
    if not near:
        raise DatacheckError("There is nothing to undo in {folder}.", folder=folder)
    if near[1:]:
        raise _choice(Message("{folder} holds several repaired sets. Name one:", folder=words.shown(folder)), near)
    return near[0]


def _last_runs(top: Path) -> list[Run]:
    return [run for folder in backups.below(top) for run in journal.runs_in(folder)[-1:]]


def _choice(headline: str, runs: list[Run]) -> ListingError:
    return ListingError(headline, *(words.command(["datacheck", "undo", words.shown(run.home)]) for run in runs))
