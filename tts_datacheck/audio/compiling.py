"""librosa compiles itself on first use. Two processes that do so at once corrupt numba's cache, for good."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

_compiled: set[str] = set()


@contextlib.contextmanager
def alone_at_first(work: str) -> Iterator[None]:
    """Keep other processes and threads waiting, until this process has done this kind of `work` once."""
    with contextlib.ExitStack() as stack:
        if work not in _compiled:
            from filelock import FileLock

            with contextlib.suppress(OSError):  # the lock may be another user's
                stack.enter_context(FileLock(os.path.join(tempfile.gettempdir(), "datacheck-librosa.lock")))
        yield
        _compiled.add(work)
