"""Keeps the trainer in this process, since the guards would not follow it into another."""

from __future__ import annotations

import concurrent.futures
import multiprocessing.context
import multiprocessing.dummy
import multiprocessing.pool
import multiprocessing.process
import threading
from typing import Any, Callable


class _Manager:
    """Within one process, plain containers are shared already."""

    def __getattr__(self, name: str) -> Any:
        return getattr(multiprocessing.dummy, name)

    def __enter__(self) -> _Manager:
        return self

    def __exit__(self, *details: object) -> None:
        pass


def _pool(processes: int | None = None, initializer: Any = None, initargs: Any = (), *rest: Any, **_: Any) -> Any:
    return multiprocessing.pool.ThreadPool(1, initializer, initargs)


class _Executor(concurrent.futures.ThreadPoolExecutor):
    def __init__(
        self, max_workers: Any = None, mp_context: Any = None, initializer: Any = None, initargs: Any = (), **_: Any
    ) -> None:
        super().__init__(1, initializer=initializer, initargs=initargs)


def keep_in_one_process(run_rank: Callable[[Callable[[], None]], None]) -> None:
    """`run_rank` is given the body of each process that the trainer starts and waits for."""

    def start(process: Any) -> None:
        if process.daemon:  # a helper, which may never return
            threading.Thread(target=process.run, daemon=True).start()
        else:
            run_rank(process.run)

    process: Any = multiprocessing.process.BaseProcess
    process.start = start
    process.join = process.terminate = process.kill = lambda *arguments, **options: None
    process.exitcode = 0
    for name, stand_in in (("Pool", _pool), ("Manager", _Manager)):
        setattr(multiprocessing.context.BaseContext, name, staticmethod(stand_in))
        setattr(multiprocessing, name, stand_in)
    vars(concurrent.futures)["ProcessPoolExecutor"] = _Executor
