"""A Dask cluster as an `Executor`. Dask itself runs a lost worker's batches again."""

import asyncio
import ctypes
import logging
import os
import platform
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.version import __version__

_CONNECT_SECONDS = 4
_WAIT_FOR_WORKERS_SECONDS = 30
_FILES_CHECKED = 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def _version() -> str:
    _keep_memory_under_dask()
    return __version__


def _keep_memory_under_dask() -> None:
    from tts_datacheck.measure.executors import keep_freed_memory

    keep_freed_memory()
    # Dask sets this variable, under which glibc maps each large array anew and the call above has no effect.
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 30_000_000)


def _sizes(paths: Sequence[str]) -> list[int | None]:
    return [os.path.getsize(path) if os.path.isfile(path) else None for path in paths]


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.executor: Executor = client.get_executor(pure=False)
        self._last_worker_seen = time.monotonic()

    @property
    def threads(self) -> int:
        return int(sum(self.client.nthreads().values()))

    def require_same_version(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (TimeoutError, asyncio.TimeoutError):  # two classes before Python 3.11
            raise DatacheckError(
                "The Dask scheduler at {address} has no workers. Start some with: dask worker {address}",
                address=self.address,
            ) from None
        for worker, version in self.client.run(_version, on_error="return").items():
            if version != __version__:
                found = Message("The worker {worker} has no usable datacheck.", worker=worker)
                if isinstance(version, str):
                    found = Message("The worker {worker} has datacheck {version}.", worker=worker, version=version)
                install = Message("Install version {version} on every worker.", version=__version__)
                raise DatacheckError(sentences(found, install))

    def require_files(self, paths: Sequence[str]) -> None:
        """A sample from across the set, by size. A worker with other files would give wrong results, not errors."""
        sample = [*paths[:: len(paths) // _FILES_CHECKED + 1], *paths[-1:]]
        ours = _sizes(sample)
        for worker, theirs in self.client.run(_sizes, sample, on_error="ignore").items():
            if unseen := [path for path, here, there in zip(sample, ours, theirs, strict=True) if here != there]:
                raise DatacheckError(
                    "The worker {worker} does not see {path} as this machine does. Mount the data, and --out, at the"
                    " same path on every worker.",
                    worker=worker,
                    path=words.shown(unseen[0]),
                )

    def require_workers(self) -> None:
        """Called while nothing finishes. Without it, a cluster that has lost every worker would wait for ever."""
        if self.client.status == "running" and self.threads:
            self._last_worker_seen = time.monotonic()
        elif time.monotonic() - self._last_worker_seen > _WAIT_FOR_WORKERS_SECONDS:
            raise _explain_loss(self.address)

    @contextmanager
    def explain_failures(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except (KilledWorker, CommClosedError, CancelledError) as error:
            raise _explain_loss(self.address) from error


def _explain_loss(address: str) -> DatacheckError:
    return DatacheckError(
        "The Dask cluster at {address} stopped working. What was measured is kept: run the command again.",
        address=address,
    )


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise DatacheckError(
            '--scheduler needs Dask. In datacheck\'s folder, run: python -m pip install ".[dask]"'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks for what it also raises
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, asyncio.TimeoutError):
        raise DatacheckError(
            "No Dask scheduler answers at {address}. Check the address, which looks like tcp://host:8786.",
            address=address,
        ) from None
    with client:
        cluster = Cluster(client, address)
        cluster.require_same_version()
        yield cluster
