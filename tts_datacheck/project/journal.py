"""Changes files in place so that every byte can be restored, whenever the process dies.

A run first copies what it will change into datacheck-backups/<run>/, then writes its journal, and only then touches the
user's files, each by an atomic rename. The journal says "started" until the last one is done.
"""

import contextlib
import errno
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import msgspec

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import COPIES_FOLDER
from tts_datacheck.project import backups

LOCK, _JOURNAL = ".lock", "journal.json"
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)


class State(Enum):
    STARTED = "started"
    APPLIED = "applied"
    UNDOING = "undoing"
    UNDONE = "undone"


@dataclass(frozen=True)
class Operation:
    """`content` is the new bytes, a file that holds them, or None to remove the file."""

    path: Path
    content: bytes | Path | None
    derived: bool = False  # a trainer or its preprocessing may make this file again


@dataclass(frozen=True)
class Transaction:
    operations: tuple[Operation, ...]
    backups: Path  # the folder of the set's runs
    logs: tuple[Path, ...]  # they tell what the lists no longer show, and so are kept with the backup
    require_unchanged: Callable[[], None]  # raises if a file that the repair rests on has changed


class JournalEntry(msgspec.Struct, frozen=True):
    """`before` and `after` are SHA-256 digests, or None for no file. The backup is named by the entry's place."""

    path: str
    relative: str | None  # to the folder that holds the backups' folder, for when the whole project has moved
    before: str | None
    after: str | None
    derived: bool


class Journal(storage.Record, frozen=True):
    WHAT = "journal"
    ADVICE = "The original files are still beside it."
    state: State
    entries: tuple[JournalEntry, ...]
    needs: tuple[str, ...] | None = None  # copies in --out, which only earlier releases' lists use; None in the first's
    written_in: Path | None = None
    out: str | None = None  # the run's --out, counted as the entries are
    started: int = 0  # in nanoseconds, to order the runs of several sets


@dataclass(frozen=True)
class Run:
    folder: Path
    journal: Journal

    @property
    def home(self) -> Path:
        return self.folder.parents[1]

    def save(self, state: State) -> None:
        storage.write_record(self.folder / _JOURNAL, msgspec.structs.replace(self.journal, state=state))

    def backup(self, index: int) -> Path:
        return self.folder / f"{index:06d}-{os.path.basename(self.journal.entries[index].path)[-100:]}"

    def needs(self, files: dict[str, tuple[int, int] | None]) -> tuple[str, ...]:
        """If the journal does not say, any converted copy that is older than the run may be in its lists."""
        if self.journal.needs is not None:
            return self.journal.needs
        date = (self.folder / _JOURNAL).stat().st_mtime_ns
        return tuple(name for name, stamp in files.items() if name.startswith("audio/") and stamp and stamp[1] <= date)


@contextlib.contextmanager
def locked(path: Path, what: str) -> Iterator[None]:
    """The system releases the lock when its process dies. Its file is left open to all who share the folder."""
    from filelock import FileLock, Timeout  # every scan imports this module, and has no use for a lock

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path, timeout=0, mode=0o666).acquire()
    except Timeout:
        raise DatacheckError(
            "Another datacheck is working on {place}. Wait for it to finish, and try again.", place=what
        ) from None
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        raise DatacheckError(
            "The drive that holds {folder} cannot lock files, as is so of some network drives, and two repairs at once"
            " could damage your set. Keep the set and --out on a local disk.",
            folder=words.shown(path.parent),
        ) from error
    with lock:
        yield


def _digest(content: bytes | Path | None) -> str | None:
    if not isinstance(content, Path):
        return None if content is None else hashlib.sha256(content).hexdigest()
    if not os.path.lexists(content):
        return None
    digest = hashlib.sha256()
    with storage.open_regular(content) as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _put(path: Path, content: bytes | Path | None, like: Path | None = None) -> None:
    """The new file takes the permissions of `like`."""
    if content is None:
        path.unlink(missing_ok=True)
        return
    mode = like.stat().st_mode if like and like.exists() else None
    storage.put(path, content, durable=True)
    if mode is not None:
        with contextlib.suppress(OSError):  # some file systems keep none
            os.chmod(path, mode)


def _copy_whole(source: Path, destination: Path) -> None:
    _put(destination, source, like=source)
    with contextlib.suppress(OSError):
        status = source.stat()
        os.utime(destination, ns=(status.st_atime_ns, status.st_mtime_ns))


def runs(out: Path) -> list[Run]:
    """Those not undone, oldest first, of every set that was repaired with this --out."""
    return sorted(
        (run for folder in backups.folders(out) for run in runs_in(folder)), key=lambda run: run.journal.started
    )


def runs_in(folder: Path) -> list[Run]:
    """A folder without a journal is of a run that died before it changed anything."""
    journals = sorted(folder.glob(f"[0-9]*/{_JOURNAL}"), key=lambda path: (len(path.parent.name), path))
    found = (Run(path.parent, storage.read_record(path, Journal)) for path in journals)
    return [run for run in found if run.journal.state is not State.UNDONE]


def run_in(folder: Path) -> Run | None:
    """None if the user has deleted the backups."""
    return Run(folder, storage.read_record(folder / _JOURNAL, Journal)) if (folder / _JOURNAL).exists() else None


def is_undone(folder: Path) -> bool:
    run = run_in(folder)
    return run is not None and run.journal.state is State.UNDONE


def unfinished(out: Path) -> str | None:
    """What to tell the user, if a run was cut off."""
    if any(run.journal.state is not State.APPLIED for run in runs(out)):
        undo = words.command(["datacheck", "undo", "--out", words.shown(out)])
        return Message(
            "An earlier --apply or undo was cut off part of the way. Nothing is lost: run `{command}` to restore the"
            " originals.",
            command=undo,
        )
    return None


@contextlib.contextmanager
def applying(out: Path, transaction: Transaction, stop_if_cancelled: Callable[[], None]) -> Iterator[list[Path]]:
    """All or nothing. The block is given the files that changed, and whatever stops it restores them."""
    pending = [(item, _digest(item.path), _digest(item.content)) for item in transaction.operations]
    if all(before == after for _, before, after in pending):
        yield []
        return
    pending = [(item, before, after) for item, before, after in pending if before != after or item.derived]
    # Runs with different --out can aim at one set, so the set has a lock of its own.
    with locked(transaction.backups / LOCK, Message("this dataset")):
        backups.remember(out, transaction.backups)
        if warning := unfinished(out):
            raise DatacheckError(warning)
        run = _new_run(out, transaction.backups, pending)
        _back_up(run, transaction, stop_if_cancelled)
        with _rolled_back_on_error(run, out):
            for operation, _, _ in pending:
                stop_if_cancelled()
                _put(operation.path, operation.content, like=operation.path)
            yield [item.path for item, before, after in pending if before != after]
            run.save(State.APPLIED)


def _new_run(out: Path, folder: Path, pending: list[tuple[Operation, str | None, str | None]]) -> Run:
    taken = [int(path.name) for path in folder.glob("[0-9]*") if path.name.isdigit()]
    entries = tuple(
        JournalEntry(str(item.path), backups.relative(item.path, folder.parent), before, after, item.derived)
        for item, before, after in pending
    )
    own, named = folder / f"{max(taken, default=0) + 1:04d}", backups.relative(out.resolve(), folder.parent)
    started = max(time.time_ns(), *(run.journal.started + 1 for run in runs(out)), 0)
    return Run(own, Journal(State.STARTED, entries, (), own.resolve(), named or str(out), started))


@contextlib.contextmanager
def _rolled_back_on_error(run: Run, out: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        failed = "Cannot put the repair in place."
        if isinstance(error, OSError):
            failed = Message("Cannot put the repair in place: {reason}.", reason=storage.reason(error))
        try:
            _restore(run, [Path(entry.path) for entry in run.journal.entries])
        except (OSError, KeyboardInterrupt):
            raise DatacheckError(sentences(failed, unfinished(out))) from error
        if isinstance(error, OSError):
            raise DatacheckError(sentences(failed, "Your files are as they were.")) from error
        raise


def _back_up(run: Run, transaction: Transaction, stop_if_cancelled: Callable[[], None]) -> None:
    try:
        for index, entry in enumerate(run.journal.entries):
            stop_if_cancelled()
            if entry.before:
                _copy_whole(Path(entry.path), run.backup(index))
        transaction.require_unchanged()
        for log in transaction.logs:
            _copy_whole(log, run.folder / log.name)
        run.save(State.STARTED)
    except BaseException as error:
        shutil.rmtree(run.folder, ignore_errors=True)
        if not isinstance(error, OSError):
            raise
        raise DatacheckError(
            "Cannot write the backup in {folder}: {reason}. Nothing was changed.",
            folder=words.shown(run.folder),
            reason=storage.reason(error),
        ) from error


def undo(run: Run, lists_in: Callable[[Path], list[Path]]) -> list[Path]:
    """Restore what the run changed, and return those files."""
    paths = _places(run)
    for index, (entry, path) in enumerate(zip(run.journal.entries, paths, strict=True)):
        if entry.before and not entry.derived and (gone := [folder for folder in path.parents if not folder.is_dir()]):
            raise DatacheckError(
                "The repair was made in {folder}, which is no longer there, so nothing was undone. If you moved or"
                " renamed that folder, put it back, and undo again.",
                folder=words.shown(gone[-1]),
            )
        current = _digest(path)
        if current not in (entry.before, entry.after, None) and not entry.derived:
            raise DatacheckError(
                "{path} has changed since the repair, so nothing was undone. Rename it to keep your changes, and"
                " undo again.",
                path=words.shown(path),
            )
        if entry.before not in (None, current) and _digest(run.backup(index)) != entry.before:
            raise DatacheckError(
                "The backup of {path} is missing or damaged, so nothing was undone.", path=words.shown(path)
            )
    run.save(State.UNDOING)
    return _restore(run, paths, _copies_still_needed(run, paths, lists_in))


def _copies_still_needed(run: Run, paths: list[Path], lists_in: Callable[[Path], list[Path]]) -> set[Path]:
    """A repaired list that was renamed, to keep the changes in it, still names the converted clips."""
    copies = {path for path in paths if COPIES_FOLDER in path.parts}
    own = {path for entry, path in zip(run.journal.entries, paths, strict=True) if entry.before and entry.after}
    emptied = {path.parent for path in own - copies if not os.path.lexists(path)}
    others = (path for folder in emptied for path in lists_in(folder) if path not in own)
    return copies if any(COPIES_FOLDER.encode() in path.read_bytes() for path in others) else set()


def _places(run: Run) -> list[Path]:
    """The files follow their backups if the project has moved. A copy never reaches back into the original."""
    absolute = [Path(entry.path) for entry in run.journal.entries]
    moved = [backups.followed(entry.relative or entry.path, run.home) for entry in run.journal.entries]
    home = run.journal.written_in
    is_copy = home is not None and home != run.folder.resolve() and (home / _JOURNAL).exists()
    return moved if is_copy or any(map(os.path.lexists, moved)) else absolute


def _restore(run: Run, paths: list[Path], spared: Collection[Path] = ()) -> list[Path]:
    restored = []
    for index, (entry, path) in enumerate(zip(run.journal.entries, paths, strict=True)):
        current = _digest(path)
        if current == entry.before or path in spared:
            continue
        if current not in (entry.after, None):  # made again since, from the repaired audio
            _copy_whole(path, run.folder / "displaced" / run.backup(index).name)
        if entry.before:
            _copy_whole(run.backup(index), path)
        else:
            path.unlink()
        restored.append(path)
    for folder in {path.parent for path in paths}:
        for partial in folder.glob(f".*{storage.PARTIAL_SUFFIX}"):
            partial.unlink(missing_ok=True)
        if COPIES_FOLDER in folder.parts:
            with contextlib.suppress(OSError):  # it still holds the copies of another run
                os.removedirs(folder)
    run.save(State.UNDONE)
    return restored
