"""A model's files: fetched once from its publisher, converted once, and kept beside Hugging Face's cache."""

import errno
import io
import logging
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.workspace import Progress, Workspace

WEIGHTS = "model.safetensors"
_MEGABYTE = 1_000_000
_ROOM_NEEDED = 1.4  # times the download: the converted copy is written before the download is deleted
_POLL_SECONDS, _PATIENCE_SECONDS = 0.2, 10


Convert = Callable[[Path, Path], object]  # from the publisher's folder into a new one, as `shutil.copytree` does


class ModelUnavailableError(DatacheckError):
    """The extra, the network or the disk space is lacking. Whatever needs no model can still run."""


@dataclass(frozen=True, kw_only=True)
class PublishedModel:
    """A model on huggingface.co. A commit as its `revision` pins it."""

    repository: str
    revision: str = "main"
    files: tuple[str, ...] = (WEIGHTS,)  # the weights come last
    megabytes: int | None = None
    advice: str = ""  # for when it cannot be fetched

    def obtain(self, workspace: Workspace, convert: Convert = shutil.copytree) -> Path:
        def make(staging: Path, target: Path) -> None:
            convert(_find_in_hub_cache(self) or _fetch(self, staging, workspace), target)

        return keep(f"{self.repository.replace('/', '--')}-{self.revision[:8]}", make, workspace)


def keep(name: str, make: Callable[[Path, Path], object], workspace: Workspace) -> Path:
    """The folder of that name. If it is not there, `make` is given one to work in, and the one to make."""
    from huggingface_hub import constants

    folder = Path(constants.HF_ASSETS_CACHE) / "datacheck" / name
    if folder.is_dir():
        return folder
    staging = folder.with_name(f"{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _lock(folder.with_name(f"{name}.lock"), workspace):  # the workers on one machine share the folder
            if not folder.is_dir():
                make(staging, staging / "converted")
                (staging / "converted").rename(folder)
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise ModelUnavailableError(
            "The model cannot be stored in {folder}: {reason}. Make room there, or set HF_HOME to a folder on another"
            " disk.",
            folder=words.shown(folder.parent),
            reason=storage.reason(error),
        ) from error
    return folder


@contextmanager
def _lock(path: Path, workspace: Workspace) -> Iterator[None]:
    """Another run may hold the lock over a download that has stalled."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=_POLL_SECONDS)
    while not lock.is_locked:
        workspace.stop_if_cancelled()
        with suppress(Timeout):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _find_in_hub_cache(model: PublishedModel) -> Path | None:
    """Where another program has left the same files."""
    from huggingface_hub import try_to_load_from_cache

    files = [try_to_load_from_cache(model.repository, name, revision=model.revision) for name in model.files]
    return Path(str(files[0])).parent if all(isinstance(file, str) for file in files) else None


def _fetch(model: PublishedModel, folder: Path, workspace: Workspace) -> Path:
    """Nothing interrupts a read that has stalled, so the download gets a thread that can be left behind."""
    outcome: Future[Path] = Future()

    def work() -> None:
        try:
            outcome.set_result(_download(model, folder, workspace))
        except BaseException as error:  # raised again in the caller's thread
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    while not wait([outcome], _POLL_SECONDS).done:
        workspace.stop_if_cancelled()
    return outcome.result()


def _download(model: PublishedModel, folder: Path, workspace: Workspace) -> Path:
    import huggingface_hub as hub

    folder.mkdir(exist_ok=True)
    hub.logging.set_verbosity(logging.ERROR)  # it logs each retry, and a plea to sign in
    # The client's HTTP library changes between releases. Its transfer library raises RuntimeError, and a proxy that it
    # cannot use ValueError or ImportError.
    failures: tuple[type[Exception], ...] = (
        *hub.errors.HfHubHTTPError.__bases__,
        RuntimeError,
        ValueError,
        ImportError,
    )
    try:
        url = hub.hf_hub_url(model.repository, model.files[-1], revision=model.revision)
        # Asked once, with a time limit. A download would retry for minutes where the hub cannot be reached.
        size = hub.get_hf_file_metadata(url, timeout=_PATIENCE_SECONDS).size or 0
        megabytes = model.megabytes or size // _MEGABYTE
        _require_room(folder, round(megabytes * _ROOM_NEEDED))
        label = Message(
            "Fetching {repository} from huggingface.co, once ({megabytes:,} MB)",
            repository=model.repository,
            megabytes=megabytes,
        )

        def report(done: int) -> None:
            workspace.stop_if_cancelled()
            workspace.on_progress(Progress(label=label, done=done, total=megabytes, unit="MB"))

        report(0)
        for name in model.files:
            bar = _make_bar(lambda received: report(min(received // _MEGABYTE, megabytes - 1)))
            hub.hf_hub_download(model.repository, name, revision=model.revision, local_dir=folder, tqdm_class=bar)
        report(megabytes)
    except failures as error:
        if type(error) in (OSError, PermissionError) and getattr(error, "errno", None):
            raise  # the disk, not the network
        raise _explain_failure(model, error) from error
    return folder


def _require_room(folder: Path, megabytes: int) -> None:
    free = shutil.disk_usage(folder).free // _MEGABYTE
    if free < megabytes:
        raise OSError(
            errno.ENOSPC, Message("it needs {megabytes:,} MB, and {free:,} MB are free", megabytes=megabytes, free=free)
        )


def _explain_failure(model: PublishedModel, error: Exception) -> ModelUnavailableError:
    refused = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None) in (401, 403, 404)
    if refused:
        cause = Message(
            "huggingface.co has no public model {repository} with a {file}. Check the name.",
            repository=model.repository,
            file=model.files[-1],
        )
    else:
        cause = Message(
            "The model {repository} could not be fetched: huggingface.co could not be reached. Check the connection, or"
            " set HF_ENDPOINT to a mirror.",
            repository=model.repository,
        )
    return ModelUnavailableError(sentences(cause, model.advice))


def _make_bar(on_bytes: Callable[[int], None]) -> Any:
    """The client reports its progress only to a class of bar."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *_: Any, initial: int = 0, **__: Any) -> None:
            super().__init__(initial=initial, file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            on_bytes(int(self.n))

    return Bar
