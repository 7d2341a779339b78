"""What the user asked for. Free of heavy imports, so that `--help` can use it."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from tts_datacheck.core import limits
from tts_datacheck.core.errors import DatacheckError

DEFAULT_OUT = Path("datacheck-out")
# What --apply leaves with the set.
COPIES_FOLDER, BACKUPS_FOLDER = "datacheck-audio", "datacheck-backups"
PLATFORMS = ("windows", "linux", "macos")
THIS_PLATFORM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
_PATHS = ("target", "config", "root", "val", "out", "decisions", "checkpoint")
_SEQUENCES = ("boundaries", "ignore", "drop", "columns")
Options = TypeVar("Options", bound="_Options")


@dataclass(frozen=True)
class _Options:
    @classmethod
    def of(cls: type[Options], values: Mapping[str, Any]) -> Options:
        """From a function's or a command's arguments, of which it takes its own."""
        given = {item.name: values[item.name] for item in fields(cls) if values.get(item.name) is not None}
        given |= {name: Path(given[name]) for name in _PATHS if name in given}
        given |= {
            name: (given[name],) if isinstance(given[name], str) else tuple(given[name])
            for name in _SEQUENCES
            if name in given
        }
        if str(given.get("language")).lower() in ("", "auto", "mix"):
            del given["language"]
        if "settings" in given:
            given["settings"] = {key: _plain(value) for key, value in given["settings"].items()}
        return cls(**given)


@dataclass(frozen=True)
class ScanOptions(_Options):
    """The flags that `scan` and `fix` share. None means: work it out."""

    target: Path | None = None
    config: Path | None = None
    trainer: str | None = None
    script: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict, hash=False)  # --set, by the trainer's own names
    root: Path | None = None
    val: Path | None = None
    min_val: int | None = None
    gpus: int | None = None
    batch_size: int | None = None
    sample_rate: int | None = None
    boundaries: tuple[int, ...] | None = None
    platform: str | None = None
    encoding: str | None = None
    ignore: tuple[str, ...] = ()
    quick: bool = False
    pitch: bool = False
    jobs: int | None = None
    scheduler: str | None = None
    cache: bool = True
    out: Path | None = None
    checkpoint: Path | None = None
    listen: bool = False
    language: str | None = None
    model: str | None = None  # the recogniser's name, or its folder
    columns: tuple[str, ...] = ()  # of a table, in the place of a header
    one_speaker: bool = False  # whatever a corpus's folders or labels say

    def __post_init__(self) -> None:
        for name, least in (("gpus", 1), ("batch_size", 1), ("jobs", 1), ("min_val", 0)):
            value = getattr(self, name)
            if value is not None and not least <= value < limits.CONFIG_NUMBER:
                raise DatacheckError(f"--{name.replace('_', '-')} must be {least} or more, not {value}.")
        if self.sample_rate is not None and not 4000 <= self.sample_rate <= 192_000:
            raise DatacheckError(f"--sample-rate takes 4000 to 192000 Hz, such as 48000, not {self.sample_rate}.")
        if self.boundaries is not None and not are_boundaries(self.boundaries):
            raise DatacheckError("--boundaries takes two or more rising whole numbers, such as 32,300,400.")
        if self.platform not in (None, *PLATFORMS):
            raise DatacheckError(f"--platform must be one of {', '.join(PLATFORMS)}.")
        if self.quick and (flag := "--pitch" if self.pitch else "--listen" if self.listen else None):
            raise DatacheckError(f"{flag} has to decode the audio, which --quick skips. Leave one of them out.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise DatacheckError(f"Unknown --encoding {self.encoding}. Try gbk, cp932, cp949 or cp1251.") from None


@dataclass(frozen=True)
class FixOptions(_Options):
    """The flags of `fix` alone."""

    speaker: str | None = None  # the only one whose rows are kept
    rebucket: bool = False
    max_frames: int | None = None
    dry_run: bool = False
    apply: bool = False
    decisions: Path | None = None
    trim_silence: bool = False
    normalize_loudness: float | None = None
    split_long: bool = False
    dedupe: bool = False
    resplit: bool = False
    drop: tuple[str, ...] = ()
    allow_large_drop: bool = False
    seed: int = 1234
    to: str | None = None  # the trainer to convert for
    unshift: bool = False
    relink: bool = False

    def __post_init__(self) -> None:
        if self.max_frames is not None and not (self.rebucket and 0 < self.max_frames < limits.CONFIG_NUMBER):
            raise DatacheckError("--max-frames takes a positive number, and goes with --rebucket.")
        if self.to and self.apply:
            raise DatacheckError("--to makes a new set and leaves yours as it is, so leave out --apply.")
        if self.normalize_loudness is not None and not -60 <= self.normalize_loudness <= -5:
            raise DatacheckError("--normalize-loudness takes LUFS between -60 and -5, such as -23.")


def parse_settings(assignments: Iterable[str]) -> dict[str, object]:
    """Each is KEY=VALUE. A key may keep the dashes or pluses that it has in the trainer's own command."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        key = key.strip().lstrip("-+")
        if not equals or not all(key.split(".")) or key.count(".") >= limits.CONFIG_DEPTH:
            raise DatacheckError(f"--set takes KEY=VALUE, such as data.batch_size=8, and not {assignment}.")
        settings[key] = _setting_value(text.strip())
    return settings


def _setting_value(text: str) -> object:
    constants = {"true": True, "false": False, "null": None, "none": None}
    try:
        return constants[text.lower()] if text.lower() in constants else json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def setting_text(value: object) -> str:
    """As it is typed after `--set KEY=`."""
    return value if isinstance(value, str) and _setting_value(value) == value else json.dumps(value, ensure_ascii=False)


def _plain(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def are_boundaries(value: object) -> bool:
    if not isinstance(value, list | tuple) or not 2 <= len(value) <= 10_000:
        return False
    whole = all(type(item) is int and 0 <= item < limits.CONFIG_NUMBER for item in value)
    return whole and all(low < high for low, high in pairwise(value))
