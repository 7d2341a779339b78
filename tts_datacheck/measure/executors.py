"""Mapping a function over many items, in batches, on any `Executor`."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice, starmap
from pkgutil import resolve_name
from typing import Any, TypeVar

from tts_datacheck.core.errors import DatacheckError

SECONDS_BETWEEN_SIGNALS = 0.5  # during a wait without a time limit, Windows would not deliver Ctrl-C
_SHORTEST_WAIT_SECONDS = 0.005  # a shorter one may be another program's turn on the core
_WORKER_VARIABLES = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    "PYTHONSAFEPATH": "1",  # or a logging.py of the user's, in the current folder, would be run
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # or it would take a long clip for a leak, and warn
}
Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [function(item) for item in batch]


def for_each_row(name: str, batch: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Call "module:function", importing it only now: --quick never needs numpy, and a rescan never needs numba."""
    return list(starmap(resolve_name(name), batch))


def for_batch(name: str, batch: Sequence[tuple[Any, ...]], **options: object) -> list[Any]:
    return list(resolve_name(name)(batch, **options))


def despite_waits(run: Callable[[Sequence[Item]], list[Result]], count: int, batch: Sequence[Item]) -> list[Result]:
    """In growing parts. Once two in a row have mostly waited for the storage, `count` threads share the rest."""
    results, waits = list[Result](), 0
    while len(results) < len(batch) and waits < 2:
        wall, cpu = time.perf_counter(), time.thread_time()
        results += run(batch[len(results) : 2 * len(results) + 1])
        computed = time.thread_time() - cpu
        waits = waits + 1 if time.perf_counter() - wall - computed > max(computed, _SHORTEST_WAIT_SECONDS) else 0
    if rest := batch[len(results) :]:
        with threads(count) as executor:
            results += [own for (own,) in executor.map(run, ([item] for item in rest))]
    return results


def result_of(future: Future[Result]) -> Result:
    while not wait([future], SECONDS_BETWEEN_SIGNALS).done:
        pass
    return future.result()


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
            done = wait(running, timeout=SECONDS_BETWEEN_SIGNALS, return_when=FIRST_COMPLETED).done
            if not done:
                when_idle()
            for future in done:
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    """Decoding and the compiled loops release the GIL."""
    executor = ThreadPoolExecutor(count)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def would_run_users_code() -> bool:
    """Python 3.10 knows no PYTHONSAFEPATH, so a worker starts with the current folder first on its path."""
    if sys.version_info >= (3, 11):
        return False
    imported = {*sys.stdlib_module_names, "loky", "cloudpickle", "psutil", "tblib"}
    return any(os.path.isfile(f"{name}{end}") for name in imported for end in (".py", ".pyc", "/__init__.py"))


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Between two compiled loops a clip needs the GIL, so threads use two cores badly, and more cores no better.

    loky's workers do not import the caller's script again, so that needs no `__main__` guard.
    """
    from loky import BrokenProcessPool, ProcessPoolExecutor

    # Windows can wait on 60 processes at most.
    executor = ProcessPoolExecutor(
        min(count, 60), initializer=_start_worker, initargs=(os.getpid(),), env=_WORKER_VARIABLES
    )
    try:
        yield executor
    except BrokenProcessPool as error:
        raise DatacheckError(
            "A worker process died, perhaps for want of memory. What was measured is kept: try again with --jobs 1."
        ) from error
    finally:
        executor.shutdown()


def _start_worker(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    atexit.register(os._exit, 0)  # unloading numba would keep the parent waiting
    gc.set_threshold(100_000)
    keep_freed_memory()


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SECONDS_BETWEEN_SIGNALS)
    os._exit(1)


def keep_freed_memory() -> None:
    """Freeing one large block stops glibc from returning memory to the system, and taking it back, for every file."""
    bytes(30_000_000)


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


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """In order. The items are made on the caller's thread, and only a few ahead."""
    ahead: deque[Future[Result]] = deque()
    with threads(count) as executor:
        for item in items:
            ahead.append(executor.submit(function, item))
            if len(ahead) > count:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
