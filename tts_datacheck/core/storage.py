"""Reading and writing files without hanging on them or leaving half of one behind."""

import json
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TypeVar

import msgspec
import xxhash

from tts_datacheck.core import limits, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message, sentences

# O_NONBLOCK keeps a FIFO from blocking the open. Windows has no such flag, and no such files.
READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
PARTIAL_SUFFIX = ".datacheck-partial"
Stamp = tuple[int, int] | None  # a file's size and date, or None for no file
_IN_USE = (5, 32)  # Windows: access denied, and sharing violation
_PAUSES = (0.05, 0.15, 0.3, 0.5, 1)


def open_regular(path: str | Path) -> BinaryIO:
    """Open an ordinary file. Anything else raises OSError at once."""
    try:
        descriptor = os.open(path, READ_FLAGS)
    except PermissionError:
        if os.path.isdir(path):  # which Windows refuses to open at all
            raise OSError(0, "it is a folder", str(path)) from None
        raise
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode):
        os.close(descriptor)
        raise OSError(0, "it is a folder" if stat.S_ISDIR(mode) else "it is not an ordinary file", str(path))
    return os.fdopen(descriptor, "rb")


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    try:
        with open_regular(path) as file:
            if os.fstat(file.fileno()).st_size > limit:
                problem = "The {what} {path} is over the limit of {limit} MiB. Is it the right file?"
                raise DatacheckError(problem, what=as_message(what), path=words.shown(path), limit=limit // limits.MIB)
            return file.read()
    except (OSError, ValueError) as error:
        cannot = Message(
            "Cannot read the {what} {path}: {reason}.",
            what=as_message(what),
            path=words.shown(path),
            reason=reason(error),
        )
        raise DatacheckError(cannot) from error


def stamp(path: str | Path, follow_links: bool = True) -> Stamp:
    try:
        status = os.stat(path, follow_symlinks=follow_links)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def status(path: str | Path) -> str | None:
    """It changes even if the file is replaced by one of the same size and date, and also when it is only copied."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"


def digest(path: str | Path) -> str:
    found = xxhash.xxh3_128()
    with open_regular(path) as file:
        while block := file.read(2**20):
            found.update(block)
    return found.hexdigest()


def reason(error: Exception) -> Message:
    """Why something failed, as a clause. Ours are written so, and a library's is made into one."""
    text = getattr(error, "strerror", None) or (error.args[0] if len(error.args) == 1 else None)
    if isinstance(text, Message):
        return text
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return as_message(text[0].lower() + text[1:].rstrip("."))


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
        replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def replace(source: Path, destination: Path) -> None:
    """Windows cannot replace a file that is open. A virus scanner lets go of it soon, and Excel does not."""
    for pause in (*_PAUSES, None):
        try:
            os.replace(source, destination)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if pause is None:
                raise DatacheckError(
                    "{path} is open in another program, or is read-only. Close it, and try again.",
                    path=words.shown(destination),
                ) from error
            time.sleep(pause)


def require_free(path: Path) -> None:
    """Renaming a file to its own name needs the same rights as replacing it, and changes nothing."""
    if os.path.isfile(path):
        replace(path, path)


def write_bytes(path: Path, data: bytes, durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.write(data)


def put(path: Path, content: bytes | Path, durable: bool = False) -> None:
    """Write these bytes, or a copy of this file."""
    if isinstance(content, bytes):
        write_bytes(path, content, durable)
        return
    with open_regular(content) as source, replacing(path, durable) as file:
        shutil.copyfileobj(source, file)


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """JSON that later releases must be able to open. A field that is added needs a default."""

    WHAT: ClassVar[str]
    ADVICE: ClassVar[str]  # for when the file is damaged
    NEWEST: ClassVar[int] = 1  # the last version that this release can open
    version: int = 1


class _Versioned(msgspec.Struct):
    version: int


AnyRecord = TypeVar("AnyRecord", bound=Record)


def write_record(path: Path, record: Record) -> None:
    write_bytes(path, encode_record(record), durable=True)


def encode_record(record: Record) -> bytes:
    return json.dumps({"version": record.version} | fields_of(record), indent=1).encode()


def fields_of(value: object, name_path: Callable[[Path], str] = os.fspath) -> dict[str, Any]:
    """A message is stored as its English text."""
    fields: dict[str, Any] = msgspec.to_builtins(
        value, enc_hook=lambda item: name_path(item) if isinstance(item, Path) else str(item)
    )
    return fields


def write_fields(path: Path, fields: dict[str, Any]) -> None:
    """Without indenting, which is too slow for a file that is written at every key."""
    write_bytes(path, json.dumps(fields).encode(), durable=True)


def read_record(path: Path, kind: type[AnyRecord]) -> AnyRecord:
    return convert_fields(path, read_fields(path, kind), kind)


def read_fields(path: Path, kind: type[Record]) -> object:
    with _naming_damage(path, kind):
        # msgspec's own parser refuses the lone surrogates that stand for a file name which is not UTF-8.
        fields = json.loads(read_bytes(path, kind.WHAT, limits.STORED_BYTES))
        if msgspec.convert(fields, _Versioned).version > kind.NEWEST:
            raise DatacheckError("{path} was written by a newer datacheck. Upgrade to open it.", path=words.shown(path))
        return fields


def convert_fields(
    path: Path, fields: object, kind: type[AnyRecord], to_path: Callable[[str], Path] = Path
) -> AnyRecord:
    with _naming_damage(path, kind):
        return msgspec.convert(fields, kind, dec_hook=lambda wanted, value: to_path(value) if wanted is Path else value)


@contextmanager
def _naming_damage(path: Path, kind: type[Record]) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        what, cause = as_message(kind.WHAT), words.shortened(reason(error), 200)
        damaged = Message(
            "{path} is damaged, or is not a {what} ({cause}).", path=words.shown(path), what=what, cause=cause
        )
        raise DatacheckError(sentences(damaged, kind.ADVICE)) from None


def user_cache() -> Path:
    """For what is the same whatever the set, and can be made again."""
    from platformdirs import user_cache_path

    return user_cache_path("datacheck", appauthor=False)
