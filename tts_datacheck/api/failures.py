"""Whatever stops the work, in words for the user."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.messages import Message


@contextmanager
def explained() -> Iterator[None]:
    """A full disk or a closed folder can strike anywhere, and always means the same to the user."""
    try:
        yield
    except OSError as error:
        raise DatacheckError(_of_a_file(error)) from error


def _of_a_file(error: OSError) -> str:
    is_named = isinstance(error.filename, str | bytes | Path)
    file = words.shown(os.fsdecode(error.filename)) if is_named else Message("a file")
    return Message(
        "Cannot use {file}: {reason}. Check the free space and permissions, or choose another --out.",
        file=file,
        reason=storage.reason(error),
    )


def describe_failure(error: BaseException) -> tuple[str, ...]:
    """A sentence, and perhaps a list below it."""
    if isinstance(error, DatacheckError):
        return error.lines if isinstance(error, ListingError) else (error.message,)
    if isinstance(error, OSError):
        return (_of_a_file(error),)
    if isinstance(error, MemoryError):
        return ("Ran out of memory. Close other programs, or try --jobs 1.",)
    if os.environ.get("DATACHECK_DEBUG"):
        logging.error("A bug", exc_info=error)
    bug = words.shortened(f"{type(error).__name__}: {error}", 300)
    return (
        Message("This is a bug in datacheck ({bug}). Please report it; DATACHECK_DEBUG=1 shows the details.", bug=bug),
    )
