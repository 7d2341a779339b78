"""The failures that no trainer's gates describe. Each entry has the fields of `KnownError`.

Those of one trainer are in its `errors_file`, and the others in errors/*.toml.
A pattern may be a list of alternatives. An entry without a summary or advice has that of the entry before it.
"""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cache
from importlib import resources
from typing import Any, Literal

import msgspec

from tts_datacheck.trainers import TRAINERS

# The first that fits an exception explains it, so what is known of one trainer comes before what holds for all.
_FIRST = ("unmodelled", "printed")  # a file that is broken or absent is the cause of what a trainer prints next
_SHARED = ("preparation", "training", "text", "machine", "launching", "loading", "others")
_LAST_RESORT = ("general", "by-place")
_PATTERNS = ("pattern", "within", "outside", "innermost", "goes_on", "after", "not_after")


class PrintedLine(Enum):
    """What a line tells that a program prints outside any exception."""

    FAILURE = "failure"  # why the run or a step fails
    WARNING = "warning"  # a fault that the trainer goes on from, so it explains no exception
    ECHO = "echo"  # only that something failed before, or was stopped


class KnownError(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`pattern` is looked for in "Exception: message", or, for a `sign`, anywhere in the log."""

    id: str  # a rule's name, if a scan can find the fault
    kind: Literal["data", "config", "machine", "command", "training"]
    pattern: str
    summary: str
    advice: str
    certain: bool = True
    sign: PrintedLine | None = None
    within: str = ""  # some frame must match this, as "path:function code"
    outside: str = ""  # and none this
    innermost: str = ""  # the last frame in the trainer's own code must match this
    goes_on: str = ""  # the message, or the lines after it, must match this too
    after: str = ""  # the lines before it must match this
    not_after: str = ""  # and not this
    confirmed_by: tuple[str, ...] = ()  # rules besides `id` under which a scan reports this failure
    # For the failures that `doctor` foresees.
    raises: str | None = None
    since: tuple[str, int, int] | None = None  # the package and version from which it fails
    may_pass: bool = False  # a run can get by without meeting it
    patched: bool = False  # `doctor` writes the advice as a patch

    def may_follow(self, prelude: str) -> bool:
        return bool(re.search(self.after, prelude)) and not (self.not_after and re.search(self.not_after, prelude))


@cache
def known_errors() -> tuple[KnownError, ...]:
    files = dict.fromkeys(trainer.errors_file for trainer in TRAINERS.values() if trainer.errors_file)
    own = (msgspec.toml.decode(file.read_bytes()) for file in files)
    tables = (*map(read_data, _FIRST), *own, *map(read_data, _SHARED))
    return tuple(error for table in tables for error in _errors_in(table))


@cache
def likely_errors() -> tuple[KnownError, ...]:
    """For an exception in a speech trainer's log that nothing else explains."""
    return tuple(error for name in _LAST_RESORT for error in _errors_in(read_data(name)))


@cache
def machine_error(name: str) -> KnownError:
    return next(error for error in _errors_in(read_data("machine")) if error.id == name)


def shared_pattern(name: str) -> str:
    return expand(read_data("shared")[name])


def _errors_in(table: Any) -> Iterator[KnownError]:
    wording: dict[str, str] = {}
    for entry in table["error"]:
        wording |= {key: entry[key] for key in ("summary", "advice") if key in entry}
        patterns = {key: expand(entry[key]) for key in _PATTERNS if key in entry}
        yield msgspec.convert(entry | wording | patterns, KnownError)


def expand(written: str | list[str]) -> str:
    """One pattern, with the shared parts that it names."""
    pattern = written if isinstance(written, str) else "|".join(written)
    return re.sub("<<([a-z ]+)>>", lambda part: shared_pattern(part[1]), pattern)


@cache
def read_data(name: str) -> Any:
    return msgspec.toml.decode((resources.files("tts_datacheck.diagnose") / "errors" / f"{name}.toml").read_bytes())
