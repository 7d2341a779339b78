"""Long work runs in a thread of the server, so it outlives the page that started it."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from tts_datacheck.api import Progress, describe_failure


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
            self.failure = describe_failure(error)
        finally:
            self.finished.set()

    def report(self, progress: Progress) -> None:
        self.progress = progress
