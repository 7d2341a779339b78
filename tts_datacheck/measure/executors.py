"""Mapping a function over many items, in batches, on any `Executor`."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice, starmap
from pkgutil import resolve_name
from typing import Any, TypeVar

from tts_datacheck.core.errors import DatacheckError

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [function(item) for item in batch]


def for_each_row(name: str, batch: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Call "module:function", importing it only now: --quick never needs numpy, and a worker never needs Polars."""
    return list(starmap(resolve_name(name), batch))


def for_batch(name: str, batch: Sequence[tuple[Any, ...]]) -> list[Any]:
    return list(resolve_name(name)(batch))


def map_batches(
    executor: Executor,
    run: Callable[[Sequence[Item]], list[Result]],
    batches: Iterable[Sequence[Item]],
    in_flight: int,
    when_idle: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Sequence[Item], list[Result]]]:
    """Each batch with its results, as they finish. Only `in_flight` batches are ever waiting."""
    waiting = iter(batches)
    running: dict[Future[list[Result]], Sequence[Item]] = {}
    try:
        while True:
            for batch in islice(waiting, in_flight - len(running)):
                running[executor.submit(run, batch)] = batch
            if not running:
                return
            # Without a time limit, Windows would not deliver Ctrl-C during the wait.
            done = wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done
            if not done:
                when_idle()
            for future in done:
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    """Decoding and numpy release the GIL, and threads need no `__main__` guard in the caller's script."""
    executor = ThreadPoolExecutor(count)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Nearly twice as fast as threads on two cores, since short numpy calls spend much of their time on the GIL."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    # Forking is unsafe beside Polars' threads. Windows can wait on 61 processes at most.
    executor = ProcessPoolExecutor(min(count, 61), get_context("spawn"), initializer=_start_worker)
    try:
        yield executor
    except BrokenProcessPool as error:
        raise DatacheckError(
            "A worker process died, perhaps for want of memory. What was measured is kept: try again with --jobs 1."
        ) from error
    finally:
        executor.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Freeing one large block stops glibc from returning memory to the system, and taking it back, for every file."""
    import numpy as np

    np.empty(30_000_000, np.uint8)


@contextmanager
def tuned_for_numpy() -> Iterator[None]:
    keep_freed_memory()
    with _blas_libraries(len(sys.modules)).limit(limits=1):
        yield


@lru_cache(maxsize=1)
def _blas_libraries(modules_loaded: int) -> Any:
    """The search reads the list of every loaded library, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
