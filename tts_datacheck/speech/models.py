"""Finding a Whisper model: fetched once from its publisher, converted once, and kept beside Hugging Face's cache."""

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
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import Progress, Workspace, absolute

WEIGHTS = "model.safetensors"
SOURCE_FILES = ("config.json", "generation_config.json", "tokenizer.json", WEIGHTS)
CONVERTED_FILES = ("config.json", "vocabulary.json", "tokenizer.json", "model.bin")
_EXTRA = ("anyascii", "ctranslate2", "faster_whisper", "huggingface_hub", "safetensors")
_MEGABYTE = 1_000_000
_ROOM_NEEDED = 1.4  # times the download: the converted copy is written before the download is deleted
_POLL_SECONDS = 0.2


class NoRecogniserError(DatacheckError):
    """The extra, the network or the disk space is lacking. Whatever needs no recogniser can still run."""


@dataclass(frozen=True, kw_only=True)
class Published:
    repository: str
    revision: str = "main"
    megabytes: int | None = None


PINNED = {
    "tiny": Published(
        repository="openai/whisper-tiny", revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af", megabytes=151
    ),
    "base": Published(
        repository="openai/whisper-base", revision="e37978b90ca9030d5170a5c07aadb050351a65bb", megabytes=290
    ),
    "small": Published(
        repository="openai/whisper-small", revision="973afd24965f72e36ca33b3055d56a652f456b4d", megabytes=967
    ),
}
DEFAULT = "base"


def obtain(model: str | None, workspace: Workspace) -> Path:
    """The folder of the model that `--model` names, ready for `Recogniser`."""
    if not all(map(find_spec, _EXTRA)):
        raise NoRecogniserError(
            "Recognising speech needs the extra [listen]. In datacheck's folder, run: "
            'python -m pip install ".[listen]"'
        )
    source = locate(model)
    if isinstance(source, Published):
        name = f"{source.repository.replace('/', '--')}-{source.revision[:8]}"
        return _kept(name, lambda staging: _in_hub_cache(source) or _fetch(source, staging, workspace), workspace)
    if all((source / name).is_file() for name in CONVERTED_FILES if name != "vocabulary.json"):
        return source
    if lacking := [name for name in SOURCE_FILES if not (source / name).is_file()]:
        raise DatacheckError(
            f"--model {words.shown(source)} is not a Whisper model: it lacks {', '.join(lacking)}. "
            "Copy them from the model's page, such as huggingface.co/openai/whisper-base."
        )
    name = f"folder-{xxhash.xxh3_64_hexdigest(identity(model).encode(errors='replace'))}"
    return _kept(name, lambda _: source, workspace)


def locate(model: str | None) -> Published | Path:
    """A folder wins over a name, unless none was asked for."""
    if model and absolute(model).is_dir():
        return absolute(model)
    name = (model or DEFAULT).strip()
    size = name.lower().removeprefix("openai/").removeprefix("whisper-")
    if size in PINNED:
        return PINNED[size]
    if size.startswith(("tiny", "base", "small", "medium", "large", "turbo")) and "/" not in size:
        return Published(repository=f"openai/whisper-{'large-v3-turbo' if size == 'turbo' else size}")
    owner, _, repository = name.partition("/")
    if not repository or not all(
        part.replace("-", "").replace("_", "").replace(".", "").isalnum() for part in (owner, repository)
    ):
        raise DatacheckError(
            f"--model {words.shortened(name)} is neither a folder nor a model's name. Try {', '.join(PINNED)}, "
            "or a name on huggingface.co, such as openai/whisper-medium."
        )
    return Published(repository=name)


def name_for_workers(model: str | None) -> str:
    """They have another working folder."""
    source = locate(model)
    return str(source) if isinstance(source, Path) else source.repository


def identity(model: str | None) -> str:
    """Changes whenever the weights do, so that what another model heard is not taken from the cache."""
    source = locate(model)
    if isinstance(source, Published):
        return f"{source.repository}@{source.revision}"
    weights = [path.stat() for path in (source / WEIGHTS, source / "model.bin") if path.is_file()]
    return f"{source}@{[(file.st_size, file.st_mtime_ns) for file in weights]}"


def _kept(name: str, source: Callable[[Path], Path], workspace: Workspace) -> Path:
    from huggingface_hub import constants

    folder = Path(constants.HF_ASSETS_CACHE) / "datacheck" / name
    if folder.is_dir():
        return folder
    from tts_datacheck.speech.convert import convert

    staging = folder.with_name(f"{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _locked(folder.with_name(f"{name}.lock"), workspace):  # the workers on one machine share the folder
            if not folder.is_dir():
                convert(source(staging), staging / "converted")
                (staging / "converted").rename(folder)
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise NoRecogniserError(
            f"The recogniser cannot be stored in {words.shown(folder.parent)}: {storage.reason(error)}. "
            "Make room there, or set HF_HOME to a folder on another disk."
        ) from error
    return folder


@contextmanager
def _locked(path: Path, workspace: Workspace) -> Iterator[None]:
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


def _in_hub_cache(model: Published) -> Path | None:
    """Where another program has left the same files."""
    from huggingface_hub import try_to_load_from_cache

    files = [try_to_load_from_cache(model.repository, name, revision=model.revision) for name in SOURCE_FILES]
    return Path(str(files[0])).parent if all(isinstance(file, str) for file in files) else None


def _fetch(model: Published, folder: Path, workspace: Workspace) -> Path:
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


def _download(model: Published, folder: Path, workspace: Workspace) -> Path:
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
        url = hub.hf_hub_url(model.repository, WEIGHTS, revision=model.revision)
        megabytes = model.megabytes or (hub.get_hf_file_metadata(url).size or 0) // _MEGABYTE
        _require_room(folder, round(megabytes * _ROOM_NEEDED))
        label = f"Fetching {model.repository} from huggingface.co, once ({megabytes:,} MB)"

        def report(done: int) -> None:
            workspace.stop_if_cancelled()
            workspace.on_progress(Progress(label=label, done=done, total=megabytes, unit="MB"))

        report(0)
        for name in SOURCE_FILES:
            bar = _bar(lambda received: report(min(received // _MEGABYTE, megabytes - 1)))
            hub.hf_hub_download(model.repository, name, revision=model.revision, local_dir=folder, tqdm_class=bar)
        report(megabytes)
    except failures as error:
        if type(error) in (OSError, PermissionError) and getattr(error, "errno", None):
            raise  # the disk, not the network
        raise _not_fetched(model, error) from error
    return folder


def _require_room(folder: Path, megabytes: int) -> None:
    free = shutil.disk_usage(folder).free // _MEGABYTE
    if free < megabytes:
        raise OSError(errno.ENOSPC, f"it needs {megabytes:,} MB, and {free:,} MB are free")


def _not_fetched(model: Published, error: Exception) -> NoRecogniserError:
    refused = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None) in (401, 403, 404)
    cause = (
        f"huggingface.co has no public model of that name with a {WEIGHTS}. Check --model"
        if refused
        else "huggingface.co could not be reached. Check the connection, or set HF_ENDPOINT to a mirror"
    )
    return NoRecogniserError(
        f"The recogniser {model.repository} could not be fetched: {cause}. "
        f"--model also takes a folder that holds {', '.join(SOURCE_FILES)}."
    )


def _bar(on_bytes: Callable[[int], None]) -> Any:
    """The client reports its progress only to a class of bar."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *_: Any, initial: int = 0, **__: Any) -> None:
            super().__init__(initial=initial, file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            on_bytes(int(self.n))

    return Bar
