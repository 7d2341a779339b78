"""Runs the trainer's code with a time limit. Windows has no alarm signal, so a thread does the work."""

from __future__ import annotations

import ctypes
import queue
import threading
from dataclasses import dataclass
from typing import Any, Callable

from .channel import describe_error
from .devices import making_tensors_on_cpu

_STACK_BYTES = 64 << 20  # so that endless recursion ends in RecursionError, as on a main thread


@dataclass(frozen=True)
class Attempt:
    value: Any = None
    error: dict[str, Any] | None = None
    hung: bool = False

    @property
    def failed(self) -> bool:
        return self.hung or self.error is not None


class _Abandoned(BaseException):
    """No `except Exception` in a loop of retries catches it."""


class Timeout:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._worker: _Worker | None = None

    def attempt(self, function: Callable[..., Any], *arguments: Any, times: float = 1) -> Attempt:
        worker = self._worker = self._worker or _Worker()
        worker.tasks.put(lambda: function(*arguments))
        try:
            return worker.attempts.get(timeout=self._seconds * times)
        except queue.Empty:
            # This ends a busy loop. A thread that waits in native code is left to wait.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(worker.ident or 0), ctypes.py_object(_Abandoned))
            self._worker = None
            return Attempt(hung=True)


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.tasks: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
        self.attempts: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
        usual = threading.stack_size(_STACK_BYTES)
        self.start()
        threading.stack_size(usual)

    def run(self) -> None:
        with making_tensors_on_cpu():
            while True:
                try:
                    self.attempts.put(Attempt(self.tasks.get()()))
                except _Abandoned:
                    return
                except BaseException as error:
                    self.attempts.put(Attempt(error=describe_error(error)))
