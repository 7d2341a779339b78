"""What the engine takes from its caller, and never from the process: a folder, a callback for progress, and a stop."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from tts_datacheck.core.errors import DatacheckError


class CancelledError(DatacheckError):
    """The caller asked for the work to stop."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far one stage is. Its last report has `done` equal to `total`."""

    label: str
    done: int
    total: int
    unit: str = "files"


@dataclass(frozen=True, kw_only=True)
class Workspace:
    cwd: Path = field(default_factory=Path.cwd)  # what relative paths count from, in arguments and in messages
    on_progress: Callable[[Progress], None] = lambda progress: None
    cancelled: Callable[[], bool] = lambda: False
    keeps_planned_clips: bool = field(default=False, repr=False)  # internal: a repair is likely to follow a dry run

    def stop_if_cancelled(self) -> None:
        if self.cancelled():
            raise CancelledError("Stopped. What was measured is kept, so the next run carries on from here.")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Paths are worded in many places, so the folder holds for this thread instead of being passed to each."""
        token = _FOLDER.set(Path(os.path.abspath(self.cwd)))
        try:
            yield
        finally:
            _FOLDER.reset(token)


_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)


def working_folder() -> Path:
    return _FOLDER.get() or Path.cwd()


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(working_folder() / path))
