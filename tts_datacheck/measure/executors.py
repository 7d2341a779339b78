"""Mapping a function over many items, in batches, on any `Executor`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_batch(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [function(item) for item in batch]


def map_batches(
    executor: Executor,
    function: Callable[[Item], Result],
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
                running[executor.submit(run_batch, function, batch)] = batch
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


def keep_freed_memory() -> None:
    """Freeing one large block stops glibc from returning memory to the system, and taking it back, for every file."""
    import numpy as np

    np.empty(30_000_000, np.uint8)


@contextmanager
def tuned_for_numpy() -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    keep_freed_memory()
    with threadpool_limits(1, "blas"):
        yield


@contextmanager
def progress(label: str, total: int, wanted: bool) -> Iterator[Callable[[int], Any]]:
    if not wanted:
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=" files", leave=False, delay=0.3, disable=None) as bar:
        yield bar.update
