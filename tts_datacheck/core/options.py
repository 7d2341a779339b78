"""What the user can ask for. The command line, the app and Python all take their options from here.

It is free of heavy imports, so that `--help` can use it.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from tts_datacheck.core import limits, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import as_message

DEFAULT_OUT = Path("datacheck-out")
# What --apply leaves with the set.
COPIES_FOLDER, BACKUPS_FOLDER = "datacheck-audio", "datacheck-backups"
OWN_OUTPUT = ".datacheck-output"  # an empty file in each folder that holds a project
PLATFORMS = ("windows", "linux", "macos")
THIS_PLATFORM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
AnyOptions = TypeVar("AnyOptions", bound="Options")


class Kind(Enum):
    TEXT = "text"
    PATH = "a path"
    PATHS = "paths"
    INTEGER = "a whole number"
    NUMBER = "a number"
    INTEGERS = "whole numbers"
    NAMES = "names"
    SETTINGS = "settings"
    SWITCH = "yes or no"


class Scope(Enum):
    """How long a value holds, once it is given."""

    RUN = auto()  # it says how one run goes about its work
    SET = auto()  # until another set is named
    TRAINER = auto()  # also for the trainer's other sets


@dataclass(frozen=True)
class Option:
    kind: Kind
    label: str  # in the app
    help: str
    metavar: str = ""
    otherwise: str = ""  # what happens without it
    least: float | None = None
    most: float | None = None
    choices: tuple[str, ...] = ()
    scope: Scope = Scope.TRAINER
    flags: tuple[str, ...] = ()  # if not its name

    def field(self, default: object = None) -> Any:
        if self.kind is Kind.SETTINGS:
            return field(default_factory=dict, hash=False, metadata={"option": self})
        empty = {Kind.SWITCH: False, Kind.NAMES: (), Kind.PATHS: ()}.get(self.kind)
        return field(default=empty if default is None else default, metadata={"option": self})

    def flag(self, name: str) -> str:
        return self.flags[0] if self.flags else f"--{name.replace('_', '-')}"

    def read(self, text: str, called: str) -> object:
        """The value of what was typed. `called` is the option's name where it was typed."""
        parts = text.replace(",", " ").strip("[] ").split()
        try:
            match self.kind:
                case Kind.INTEGER:
                    return int(text)
                case Kind.NUMBER:
                    return float(text)
                case Kind.INTEGERS:
                    return tuple(map(int, parts))
        except ValueError:
            kind, text = as_message(self.kind.value), words.shortened(text)
            raise DatacheckError(
                "{option} takes {kind}, and not {text}.", option=as_message(called), kind=kind, text=text
            ) from None
        if self.kind is Kind.SETTINGS:
            return parse_settings(filter(str.strip, text.splitlines()))
        return {Kind.NAMES: tuple(parts), Kind.SWITCH: True}.get(self.kind, text.strip())

    def convert(self, value: Any) -> object:
        """From what a caller in Python may give."""
        match self.kind:
            case Kind.PATH:
                return Path(value)
            case Kind.PATHS:
                return (Path(value),) if isinstance(value, str | os.PathLike) else tuple(map(Path, value))
            case Kind.INTEGERS | Kind.NAMES:
                return (value,) if isinstance(value, str) else tuple(map(_plain, value))
            case Kind.SETTINGS:
                return {key: _plain(item) for key, item in value.items()}
            case Kind.SWITCH:
                return bool(value)
            case Kind.INTEGER | Kind.NUMBER if type(value) is not int:  # the record would refuse another type
                return self.read(str(value), self.label)
            case Kind.TEXT:
                return str(value)
        return value

    def check(self, value: Any, flag: str) -> None:
        if self.choices and value not in self.choices:
            raise DatacheckError("{flag} must be one of {choices}.", flag=flag, choices=", ".join(self.choices))
        if self.least is not None and self.most is not None and not self.least <= value <= self.most:
            least, most = self.least, self.most
            raise DatacheckError(
                "{flag} takes {least} to {most}, not {value}.", flag=flag, least=least, most=most, value=value
            )
        if self.least is not None and not self.least <= value < limits.CONFIG_NUMBER:
            raise DatacheckError(
                "{flag} must be {least} or more, not {value}.", flag=flag, least=self.least, value=value
            )


def _plain(value: Any) -> object:
    """JSON holds no path, and nothing of numpy's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class Options:
    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {item.name: item.metadata["option"] for item in fields(cls)}

    @classmethod
    def of(cls: type[AnyOptions], values: Mapping[str, Any]) -> AnyOptions:
        """From a function's or a command's arguments, of which it takes its own."""
        given = {
            name: item.convert(values[name]) for name, item in cls.declared().items() if values.get(name) is not None
        }
        if str(given.get("language")).lower() in ("", "auto", "mix"):
            del given["language"]
        return cls(**given)

    def __post_init__(self) -> None:
        for name, option in self.declared().items():
            if getattr(self, name) is not None:
                option.check(getattr(self, name), option.flag(name))

    def as_flags(self) -> Iterator[str]:
        """As they are typed, without those that have their default."""
        defaults = type(self)()
        for name, option in self.declared().items():
            if (value := getattr(self, name)) != getattr(defaults, name):
                yield from _as_typed(option, option.flag(name), value)


def _as_typed(option: Option, flag: str, value: Any) -> list[str]:
    match option.kind:
        case Kind.SWITCH:
            return [flag if value else flag.replace("--", "--no-")]
        case Kind.SETTINGS:
            return [part for key, item in value.items() for part in (flag, f"{key}={setting_text(item)}")]
        case Kind.PATHS:
            return [part for path in value for part in (flag, words.shown(path))]
        case Kind.INTEGERS | Kind.NAMES:
            return [flag, ",".join(map(str, value))]
    return [flag, words.shown(value) if option.kind is Kind.PATH else str(value)]


@dataclass(frozen=True)
class ScanOptions(Options):
    """What describes a dataset and its trainer. None means: work it out."""

    target: Path | None = Option(Kind.PATH, "Dataset", "A list or a folder.", scope=Scope.SET).field()
    merge: tuple[Path, ...] = Option(
        Kind.PATHS, "Merged with", "A further set to merge with it. There may be several.", "TARGET", scope=Scope.SET
    ).field()
    config: Path | None = Option(
        Kind.PATH, "Config file", "The config that you give the trainer.", "FILE", flags=("--config", "-c")
    ).field()
    trainer: str | None = Option(Kind.TEXT, "Trainer", "The program that will train.", "NAME", "detected").field()
    trainer_version: str | None = Option(
        Kind.TEXT, "Trainer's version", "The trainer's release, such as 0.27.5.", "VERSION", "detected, or the newest"
    ).field()
    script: str | None = Option(
        Kind.TEXT, "Training script", "The training script, such as train_ms.py.", "NAME", "detected"
    ).field()
    settings: Mapping[str, object] = Option(
        Kind.SETTINGS,
        "Trainer's own settings",
        "A setting by the trainer's own name, such as data.batch_size=8. There may be several.",
        "KEY=VALUE",
        flags=("--set",),
    ).field()
    root: Path | None = Option(
        Kind.PATH, "Trainer's folder", "The folder in which the trainer starts, usually its checkout.", "DIR"
    ).field()
    val: Path | None = Option(
        Kind.PATH, "Validation list", "The validation list, if not the config's.", "FILE", scope=Scope.SET
    ).field()
    min_val: int | None = Option(
        Kind.INTEGER, "Fewest validation rows", "How many validation rows you want at least.", least=0
    ).field()
    gpus: int | None = Option(
        Kind.INTEGER, "Number of GPUs", "How many GPUs will train.", otherwise="1", least=1
    ).field()
    batch_size: int | None = Option(Kind.INTEGER, "Batch size", "The batch size, if not the config's.", least=1).field()
    sample_rate: int | None = Option(
        Kind.INTEGER, "Sample rate", "The rate in Hz, where no config gives it.", "HZ", least=4000, most=192_000
    ).field()
    boundaries: tuple[int, ...] | None = Option(
        Kind.INTEGERS, "Bucket boundaries", "The buckets' boundaries, such as 32,300,400.", "32,300,..."
    ).field()
    platform: str | None = Option(
        Kind.TEXT, "System that trains", "The system that will train, if not this one.", choices=PLATFORMS
    ).field()
    encoding: str | None = Option(
        Kind.TEXT,
        "Text encoding",
        "The code page of files that are not UTF-8, such as gbk.",
        "NAME",
        "detected",
        scope=Scope.SET,
    ).field()
    ignore: tuple[str, ...] = Option(
        Kind.NAMES, "Rules to leave out", "Leave out these rules, such as clipping.", "RULE"
    ).field()
    quick: bool = Option(Kind.SWITCH, "Quick", "Read only the files' headers.", scope=Scope.RUN).field()
    pitch: bool = Option(Kind.SWITCH, "Measure pitch", "Measure each speaker's pitch range.", scope=Scope.RUN).field()
    jobs: int | None = Option(
        Kind.INTEGER,
        "Files at once",
        "How many files to read at once.",
        "N",
        "one for each core",
        least=1,
        scope=Scope.RUN,
    ).field()
    scheduler: str | None = Option(
        Kind.TEXT, "Cluster", "Measure and convert on this Dask cluster.", "ADDRESS", scope=Scope.RUN
    ).field()
    cache: bool = Option(Kind.SWITCH, "Cache", "Keep no measurements for the next run.", scope=Scope.RUN).field(True)
    out: Path | None = Option(
        Kind.PATH, DEFAULT_OUT.name, "Where datacheck writes.", "DIR", DEFAULT_OUT.name, scope=Scope.RUN
    ).field()
    checkpoint: Path | None = Option(
        Kind.PATH, "Model to start from", "The weights to start from.", "FILE", "the trainer's choice"
    ).field()
    listen: bool = Option(
        Kind.SWITCH,
        "Listen to the clips",
        "Check the words, the voice and the room too. It is slower, and downloads a model once.",
    ).field()
    language: str | None = Option(
        Kind.TEXT,
        "Language",
        "The language spoken. For Mandarin in Traditional characters, give zh-Hant.",
        "en|zh|...",
        "detected",
        scope=Scope.SET,
    ).field()
    model: str | None = Option(
        Kind.TEXT, "Speech model", "The Whisper model, such as small, or its folder.", "NAME_OR_FOLDER"
    ).field()
    device: str | None = Option(
        Kind.TEXT,
        "Listen on",
        "Where the speech model runs. cuda is an NVIDIA GPU.",
        otherwise="cpu",
        choices=("cpu", "cuda"),
    ).field()
    columns: tuple[str, ...] = Option(
        Kind.NAMES,
        "Columns",
        "What each column of a table holds: path, text, speaker, language or other.",
        "path,text,...",
        scope=Scope.SET,
    ).field()
    one_speaker: bool = Option(
        Kind.SWITCH, "All one person", "A new set is one person's, whatever its folders or labels.", scope=Scope.SET
    ).field()
    speaker_level: int | None = Option(
        Kind.INTEGER,
        "Level of the speakers' folders",
        "Which subfolders are people: 1 for those in the set's folder, 2 for those inside them.",
        "N",
        "detected",
        least=1,
        scope=Scope.SET,
    ).field()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.boundaries is not None and not are_boundaries(self.boundaries):
            raise DatacheckError("--boundaries takes two or more rising whole numbers, such as 32,300,400.")
        if self.one_speaker and self.speaker_level:
            raise DatacheckError(
                "--speaker-level names several speakers, but --one-speaker says that there is one. Give only one of"
                " the two."
            )
        if self.quick and (self.pitch or self.listen):
            flag = "--pitch" if self.pitch else "--listen"
            raise DatacheckError(
                "{flag} has to decode the audio, which --quick skips. Leave one of them out.", flag=flag
            )
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise DatacheckError(
                "Unknown --encoding {encoding}. Try gbk, cp932, cp949 or cp1251.", encoding=self.encoding
            ) from None


@dataclass(frozen=True)
class FixOptions(Options):
    """What a repair is to do, beyond curing faults."""

    speaker: str | None = Option(Kind.TEXT, "Only this speaker", "Keep only this speaker's rows.", "NAME").field()
    rebucket: bool = Option(
        Kind.SWITCH, "Fit the buckets to my clips", "Find bucket boundaries that fit your clips' lengths."
    ).field()
    max_frames: int | None = Option(
        Kind.INTEGER,
        "Longest clip, in frames",
        "Let longer clips into the new buckets. They need more GPU memory.",
        least=1,
    ).field()
    dry_run: bool = Option(
        Kind.SWITCH, "Plan", "Show the plan and the disk space that it needs.", scope=Scope.RUN
    ).field()
    apply: bool = Option(
        Kind.SWITCH,
        "Put it in place",
        "Put the repair in place, after a backup. `datacheck undo` restores it.",
        scope=Scope.RUN,
    ).field()
    decisions: Path | None = Option(
        Kind.PATH, "Decisions", "Apply the marks and corrections saved from the report.", "FILE", scope=Scope.RUN
    ).field()
    clean: bool = Option(
        Kind.SWITCH, "Clean the sound", "Take hum, offset, rumble and light clipping out of the clips that have them."
    ).field()
    best: float | None = Option(
        Kind.NUMBER, "Keep the best minutes", "Keep each speaker's best so many minutes.", "MINUTES", least=0.01
    ).field()
    trim_silence: bool = Option(Kind.SWITCH, "Trim silence", "Trim silence from the ends of clips.").field()
    normalize_loudness: float | None = Option(
        Kind.NUMBER, "Loudness", "Bring clips to this loudness, such as -23.", "LUFS", least=-60, most=-5
    ).field()
    split_long: bool = Option(
        Kind.SWITCH, "Cut long clips", "Cut clips over 15 s, or the trainer's limit, at pauses."
    ).field()
    dedupe: bool = Option(Kind.SWITCH, "Remove duplicates", "Keep one of the rows that have the same audio.").field()
    resplit: bool = Option(
        Kind.SWITCH, "Draw a new validation set", "Draw a new validation set, by speaker and with no leak."
    ).field()
    drop: tuple[str, ...] = Option(
        Kind.NAMES, "Drop these", "Set aside the rows that these rules flag.", "RULE"
    ).field()
    where: str | None = Option(
        Kind.TEXT,
        "Keep only rows where",
        'Keep the rows that meet this SQL condition on the columns of --export, such as "seconds < 12 and snr > 25".',
        "CONDITION",
    ).field()
    allow_large_drop: bool = Option(
        Kind.SWITCH, "Allow most rows to go", "Allow more than half of the rows to be set aside.", scope=Scope.RUN
    ).field()
    seed: int = Option(Kind.INTEGER, "Seed", "For drawing validation rows.", otherwise="1234").field(1234)
    to: str | None = Option(
        Kind.TEXT,
        "Convert for another trainer",
        "Convert the set for this trainer. `generic` writes a NeMo manifest, and `huggingface` Parquet.",
        "TRAINER",
    ).field()
    unshift: bool = Option(
        Kind.SWITCH, "Unshift", "With --listen: move a run of shifted transcripts back to their clips."
    ).field()
    relink: bool = Option(
        Kind.SWITCH,
        "Take the likely clips",
        "Also take a lone file of a missing clip's name in another folder, and the matches of unlisted-audio.",
    ).field()
    pack: Path | None = Option(
        Kind.PATH,
        "Pack it for another machine",
        "Also write one archive that trains wherever it is unpacked, as on Colab.",
        "FILE.zip",
        scope=Scope.RUN,
    ).field()
    reset: bool = Option(
        Kind.SWITCH, "Forget my options", "Forget the options of earlier runs. Your decisions stay.", scope=Scope.RUN
    ).field()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.to and self.apply:
            raise DatacheckError("--to makes a new set and leaves yours as it is, so leave out --apply.")


@dataclass(frozen=True)
class ReportOptions(Options):
    audio: bool = Option(Kind.SWITCH, "Audio", "Make a report without sound, which is safe to share.").field(True)
    export: Path | None = Option(
        Kind.PATH, "Export", "Write every row with its measurements, as .csv or .parquet.", "FILE"
    ).field()
    strict: bool = Option(Kind.SWITCH, "Strict", "Exit with 1 on warnings too.").field()
    verbose: bool = Option(
        Kind.SWITCH, "Verbose", "Also show the notes, the buckets, and all that was assumed.", flags=("--verbose", "-v")
    ).field()


def parse_settings(assignments: Iterable[str]) -> dict[str, object]:
    """Each is KEY=VALUE. A key may keep the dashes or pluses that it has in the trainer's own command."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        key = key.strip().lstrip("-+")
        if not equals or not all(key.split(".")) or key.count(".") >= limits.CONFIG_DEPTH:
            raise DatacheckError(
                "--set takes KEY=VALUE, such as data.batch_size=8, and not {assignment}.", assignment=assignment
            )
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


def are_boundaries(value: object) -> bool:
    if not isinstance(value, list | tuple) or not 2 <= len(value) <= 10_000:
        return False
    whole = all(type(item) is int and 0 <= item < limits.CONFIG_NUMBER for item in value)
    return whole and all(low < high for low, high in pairwise(value))
