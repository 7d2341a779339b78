"""Long work runs in a thread of the server, so it outlives the page that started it."""

import itertools
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.workspace import Progress


@dataclass
class Job:
    title: str
    step: str = "check"  # whose page shows how it ended
    changes_files: bool = False  # the user's own
    number: int = field(default_factory=itertools.count(1).__next__)
    progress: Progress | None = None
    failure: tuple[str, ...] = ()  # a sentence, and perhaps a list below it
    cancelled: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)

    def start(self, work: Callable[[], None]) -> None:
        threading.Thread(target=self._run, args=(work,)).start()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:  # Polars' panics are not Exceptions
            self.failure = in_sentences(error)
        finally:
            self.finished.set()

    def report(self, progress: Progress) -> None:
        self.progress = progress


def in_sentences(error: BaseException) -> tuple[str, ...]:
    if isinstance(error, DatacheckError):
        return error.lines if isinstance(error, ListingError) else (str(error),)
    if isinstance(error, OSError):
        return (f"Cannot use {error.filename or 'a file'}: {storage.reason(error)}.",)
    if isinstance(error, MemoryError):
        return ("Ran out of memory. Close other programs, and try again.",)
    if os.environ.get("DATACHECK_DEBUG"):
        logging.error("A bug", exc_info=error)
    return (
        f"This is a bug in datacheck ({words.shortened(f'{type(error).__name__}: {error}', 300)}). Please report it.",
    )
