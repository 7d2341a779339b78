"""Changes files in place so that every byte can be restored, whenever the process dies.

A run first copies what it will change into backups/<run>/, then writes its journal, and only then touches the
user's files, each by an atomic rename. The journal says "started" until the last one is done.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError

VERSION = 1
BACKUPS, LOCK, _JOURNAL = "backups", ".lock", "journal.json"
STARTED, APPLIED, UNDOING, UNDONE = "started", "applied", "undoing", "undone"


@dataclass(frozen=True)
class Operation:
    """`content` is the new bytes, a file that holds them, or None to remove the file."""

    path: Path
    content: bytes | Path | None
    derived: bool = False  # a trainer or its preprocessing may make this file again


@dataclass(frozen=True)
class Entry:
    """`before` and `after` are SHA-256 digests, or None for no file. The backup is named by the entry's place."""

    path: str
    relative: str | None  # to --out, for when the whole project has moved
    before: str | None
    after: str | None
    derived: bool


@dataclass(frozen=True)
class Run:
    folder: Path
    state: str
    entries: tuple[Entry, ...]

    def saved(self, state: str) -> "Run":
        storage.write_record(
            self.folder / _JOURNAL, VERSION, {"state": state, "entries": list(map(asdict, self.entries))}
        )
        return replace(self, state=state)


@contextlib.contextmanager
def locked(path: Path, what: str) -> Iterator[None]:
    """The system releases the lock when its process dies, so none is ever left to clear."""
    from filelock import FileLock, Timeout  # every scan imports this module, and has no use for a lock

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path, timeout=0).acquire()
    except Timeout:
        raise DatacheckError(f"Another datacheck is working on {what}. Wait for it to finish, and try again.") from None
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
    with storage.replacing(path, durable=True) as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            with storage.open_regular(content) as source:
                shutil.copyfileobj(source, file)
    if mode is not None:
        with contextlib.suppress(OSError):  # some file systems keep none
            os.chmod(path, mode)


def _copy_whole(source: Path, destination: Path) -> None:
    _put(destination, source, like=source)
    with contextlib.suppress(OSError):
        status = source.stat()
        os.utime(destination, ns=(status.st_atime_ns, status.st_mtime_ns))


def runs(out: Path) -> list[Run]:
    """Oldest first. A folder without a journal is of a run that died before it changed anything."""
    journals = sorted((out / BACKUPS).glob(f"[0-9]*/{_JOURNAL}"), key=lambda path: (len(path.parent.name), path))
    return [_read(path) for path in journals]


def _read(path: Path) -> Run:
    record = storage.read_record(path, "journal", VERSION)
    try:
        entries = tuple(Entry(**entry) for entry in record["entries"])
        if record["state"] in (STARTED, APPLIED, UNDOING, UNDONE) and all(
            isinstance(entry.path, str) for entry in entries
        ):
            return Run(path.parent, record["state"], entries)
    except (KeyError, TypeError):
        pass
    raise DatacheckError(f"{words.shown(path)} is damaged. The original files are still beside it.")


def unfinished(out: Path) -> str | None:
    """What to tell the user, if a run was cut off."""
    if any(run.state in (STARTED, UNDOING) for run in runs(out)):
        undo = words.command(["datacheck", "undo", "--out", words.shown(out)])
        return (
            f"An earlier --apply or undo was cut off part of the way. Nothing is lost: run `{undo}` to restore the"
            " originals."
        )
    return None


def apply(out: Path, operations: list[Operation]) -> None:
    """All or nothing."""
    pending = [(item, _digest(item.path), _digest(item.content)) for item in operations]
    if all(before == after for _, before, after in pending):
        return
    pending = [(item, before, after) for item, before, after in pending if before != after or item.derived]
    taken = [int(path.name) for path in (out / BACKUPS).glob("[0-9]*") if path.name.isdigit()]
    entries = tuple(
        Entry(str(item.path), _relative(item.path, out), before, after, item.derived) for item, before, after in pending
    )
    run = Run(out / BACKUPS / f"{max(taken, default=0) + 1:04d}", STARTED, entries)
    try:
        _back_up(run)
    except OSError as error:
        shutil.rmtree(run.folder, ignore_errors=True)
        raise DatacheckError(
            f"Cannot write the backup in {words.shown(run.folder)}: {storage.reason(error)}. Nothing was changed."
        ) from error
    try:
        for operation, _, _ in pending:
            _put(operation.path, operation.content, like=operation.path)
        run.saved(APPLIED)
    except OSError as error:
        raise DatacheckError(
            f"Cannot put the repair in place: {storage.reason(error)}. {_roll_back(run, out)}"
        ) from error


def _relative(path: Path, out: Path) -> str | None:
    try:
        return os.path.relpath(path, os.path.realpath(out))
    except ValueError:  # another drive
        return None


def _back_up(run: Run) -> None:
    for index, entry in enumerate(run.entries):
        if entry.before:
            _copy_whole(Path(entry.path), _backup_of(run, index))
    run.saved(STARTED)


def _backup_of(run: Run, index: int) -> Path:
    return run.folder / f"{index:06d}-{os.path.basename(run.entries[index].path)[-100:]}"


def _roll_back(run: Run, out: Path) -> str:
    try:
        _restore(run, [Path(entry.path) for entry in run.entries])
    except OSError:
        return unfinished(out) or ""
    return "Your files are as they were."


def undo(out: Path) -> list[Path]:
    """Restore what the last run changed, and return those files. Earlier runs stay, for further undos."""
    run = next((run for run in reversed(runs(out)) if run.state != UNDONE), None)
    if run is None:
        raise DatacheckError(
            f"There is nothing to undo in {words.shown(out)}. If --apply had another --out, give it here too."
        )
    paths = _places(run, out)
    for index, (entry, path) in enumerate(zip(run.entries, paths, strict=True)):
        current = _digest(path)
        if current not in (entry.before, entry.after, None) and not entry.derived:
            raise DatacheckError(
                f"{words.shown(path)} has changed since the repair, so nothing was undone. Move it away to keep your"
                " changes, and undo again."
            )
        if entry.before not in (None, current) and _digest(_backup_of(run, index)) != entry.before:
            raise DatacheckError(f"The backup of {words.shown(path)} is missing or damaged, so nothing was undone.")
    return _restore(run.saved(UNDOING), paths)


def _places(run: Run, out: Path) -> list[Path]:
    absolute = [Path(entry.path) for entry in run.entries]
    moved = [
        Path(os.path.normpath(os.path.join(os.path.realpath(out), entry.relative or entry.path)))
        for entry in run.entries
    ]
    return moved if any(map(os.path.lexists, moved)) else absolute


def _restore(run: Run, paths: list[Path]) -> list[Path]:
    restored = []
    for index, (entry, path) in enumerate(zip(run.entries, paths, strict=True)):
        current = _digest(path)
        if current == entry.before:
            continue
        if current not in (entry.after, None):  # made again since, from the repaired audio
            _copy_whole(path, run.folder / "displaced" / _backup_of(run, index).name)
        _copy_whole(_backup_of(run, index), path) if entry.before else path.unlink()
        restored.append(path)
    for folder in {path.parent for path in paths}:
        for partial in folder.glob(f".*{storage.PARTIAL_SUFFIX}"):
            partial.unlink(missing_ok=True)
    run.saved(UNDONE)
    return restored
