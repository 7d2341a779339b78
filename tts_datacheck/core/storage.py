"""Reading and writing files without hanging on them or leaving half of one behind."""

import json
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tts_datacheck.core import limits, words
from tts_datacheck.core.errors import DatacheckError

# O_NONBLOCK keeps a FIFO from blocking the open. Windows has no such flag, and no such files.
READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
PARTIAL_SUFFIX = ".datacheck-partial"


def open_regular(path: str | Path) -> BinaryIO:
    """Open an ordinary file. Anything else raises OSError at once."""
    descriptor = os.open(path, READ_FLAGS)
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode):
        os.close(descriptor)
        raise OSError(0, "it is a folder" if stat.S_ISDIR(mode) else "it is not an ordinary file", str(path))
    return os.fdopen(descriptor, "rb")


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    try:
        with open_regular(path) as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise DatacheckError(
                    f"The {what} {words.shown(path)} is over the limit of {limit // limits.MIB} MiB. "
                    "Is it the right file?"
                )
            return file.read()
    except (OSError, ValueError) as error:
        raise DatacheckError(f"Cannot read the {what} {words.shown(path)}: {reason(error)}.") from error


def reason(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[0].lower() + text[1:].rstrip(".")


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename: readers see all or nothing, and a link is replaced, not followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.write(data)


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    """Store JSON that later releases must be able to open."""
    write_bytes(path, json.dumps({"version": version, **record}, indent=1).encode(), durable=True)


def read_record(path: Path, what: str, version: int) -> dict[str, Any]:
    data = read_bytes(path, what, limits.STORED_BYTES)
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or not isinstance(record.get("version"), int):
        raise DatacheckError(f"{words.shown(path)} is damaged, or is not a {what}.")
    if record["version"] > version:
        raise DatacheckError(f"{words.shown(path)} was written by a newer datacheck. Upgrade to open it.")
    return record
