"""Code that numba compiles on first use and then keeps: our loops over samples, and parts of librosa."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from platform import node
from typing import Any, TypeVar, cast

import xxhash

from tts_datacheck.core import storage
from tts_datacheck.core.translation import localised

Function = TypeVar("Function", bound=Callable[..., Any])
IN_ORDER = frozenset({"contract"})  # for a recursion, which is slower once its terms are reordered
IN_ANY_ORDER = IN_ORDER | {"reassoc", "nsz"}  # lets a sum use vector instructions. NaN still spreads
_WITH_LOOPS = (
    "audio.loudness",
    "audio.passing_hum",
    "measure.audio.hum",
    "measure.audio.levels",
    "measure.audio.spectrum",
)
_done: set[str] = set()


def compiled(
    signature: str, arithmetic: frozenset[str] = frozenset(), *, releases_gil: bool = True
) -> Callable[[Function], Function]:
    """Compiles at import. For a short loop, releasing the GIL costs more than it saves.

    With one signature, runs that compile at once all store the same, and numba replaces its files whole.
    It notices only a change to the function's own file, so that must use no constant or function of another.
    """
    import numba
    from numba.core import event

    options: dict[str, Any] = {"nogil": releases_gil, "fastmath": set(arithmetic) or False, "error_model": "numpy"}

    def make(function: Function) -> Function:
        with event.install_timer("numba:compile", lambda seconds: _announce()):
            try:
                return cast(Function, numba.njit(signature, cache=True, **options)(function))
            except Exception:  # no folder can be written to, or the cache is damaged
                with contextlib.suppress(Exception):
                    numba.njit(cache=True)(function).recompile()  # empties it, for the next run to fill
                return cast(Function, numba.njit(signature, **options)(function))

    return make


@cache
def _announce() -> None:
    logging.getLogger("tts_datacheck").warning(localised("Compiling the sound checks. This takes a few seconds, once."))


def compile_once() -> None:
    """Here, so that workers need not each do it. A mark spares later runs the half second of loading numba."""
    sources = [storage.status(Path(__file__).parents[1] / f"{name.replace('.', '/')}.py") for name in _WITH_LOOPS]
    install = (__file__, sources, sys.version, metadata.version("numba"), node(), os.environ.get("NUMBA_CACHE_DIR"))
    mark = storage.user_cache() / f"compiled-{xxhash.xxh3_64_hexdigest(ascii(install).encode())}"
    if not os.path.exists(mark):
        for name in _WITH_LOOPS:
            import_module(f"tts_datacheck.{name}")
        with contextlib.suppress(OSError):
            storage.write_bytes(mark, b"")


@contextlib.contextmanager
def alone_at_first(work: str) -> Iterator[None]:
    """Keep other processes and threads waiting, until this process has done this kind of librosa's `work` once.

    Its functions have many signatures, and two processes that compile those at once can corrupt the cache for good.
    """
    with contextlib.ExitStack() as stack:
        if work not in _done:
            from filelock import FileLock

            with contextlib.suppress(OSError):  # the lock may be another user's
                stack.enter_context(FileLock(os.path.join(tempfile.gettempdir(), "datacheck-librosa.lock")))
        yield
        _done.add(work)
