"""The job that comes in, and the events that go out."""

from __future__ import annotations

import json
import os
import sys
import sysconfig
import threading
import traceback
from dataclasses import dataclass
from typing import Any

from . import landlock

_OWN_FOLDER = os.path.dirname(os.path.abspath(__file__))
_STANDARD_LIBRARY = os.path.normcase(sysconfig.get_paths()["stdlib"])
_LONGEST_MESSAGE = 500
_OFFLINE = ("OfflineModeIsEnabled", "LocalEntryNotFoundError")  # Hugging Face's, once it is told not to download


@dataclass(frozen=True)
class TrialJob:
    command: list[str]  # as it follows `python`, or the name of an installed program and its arguments
    events: str
    scratch: str
    gpus: int
    limit: int | None  # items to load from each loader
    patience: float  # seconds for one item


class Channel:
    """One line of JSON an event, written at once, so that what was seen survives a crash of the interpreter."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115 - it lives as long as the process
        self._lock = threading.RLock()

    def send(self, event: str, **facts: Any) -> None:
        with self._lock:
            self._file.write(json.dumps({"event": event, **facts}).encode() + b"\n")


class RefusedError(PermissionError):
    """The trial run's own doing, and so no fault of the trainer or its data."""

    def __init__(self, what: str) -> None:
        super().__init__(f"A trial run does not {what}")


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, a package or the trial run, and not to the user's project."""
    return (
        "site-packages" in path
        or "dist-packages" in path
        or os.path.normcase(path).startswith((_STANDARD_LIBRARY, "<"))
        or is_own(path)
    )


def is_own(path: str) -> bool:
    return path.startswith(_OWN_FOLDER)


def describe_error(error: BaseException) -> dict[str, Any]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_own(frame.filename)]
    last = ([frame for frame in frames if not is_installed(frame.filename)] or frames)[-1:]
    filename = getattr(error, "filename", None)
    return {
        "name": type(error).__name__,
        "message": str(error)[:_LONGEST_MESSAGE],
        "at": "".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in last),
        "filename": os.path.abspath(filename) if filename and isinstance(filename, (str, os.PathLike)) else None,
        "refusal": _refusal_behind(error),
    }


def _refusal_behind(error: BaseException | None) -> str | None:
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, RefusedError):
            return str(error)
        if type(error).__name__ in _OFFLINE:
            return str(RefusedError("use the network"))
        if _is_denied_write(error):
            return str(RefusedError("let native code write a file"))
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _is_denied_write(error: BaseException) -> bool:
    """The kernel says no more than "Permission denied". A file that cannot be read is the user's own fault."""
    filename = getattr(error, "filename", None)
    is_unreadable = isinstance(filename, str) and os.path.exists(filename) and not os.access(filename, os.R_OK)
    return landlock.is_in_force() and "Permission denied" in str(error) and not is_unreadable


def output_size() -> int:
    """Both streams go to one file, so two sizes mark what was printed between them, even by native code."""
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    return os.fstat(1).st_size
