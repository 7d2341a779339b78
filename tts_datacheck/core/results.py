"""The values that pass between the stages. All are frozen."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.options import FixOptions

SCHEMA_VERSION = 1
TRAIN = "train"
VALIDATION = "validation"

Effect = Literal["crash", "damage", "drop", "advice"]
Severity = Literal["error", "warning", "note"]
Verdict = Literal["crash", "damaged", "ok"]
Wording = str | Callable[[pl.DataFrame], str]


@dataclass(frozen=True)
class Edit:
    """A value for one config key, such as `data.hop_length`. No edit takes a key away."""

    key: tuple[str, ...]
    value: object = None

    @classmethod
    def of(cls, key: str, value: object) -> "Edit":
        return cls(tuple(key.split(".")), value)

    @property
    def name(self) -> str:
        return ".".join(self.key)

    @property
    def advice(self) -> Message:
        return Message("Set {key} to {value}.", key=self.name, value=self.value)


@dataclass(frozen=True)
class Check:
    """A rule with its arguments filled in. It says what is true of rows, and knows no trainer.

    `where` picks rows. If it is a bool, or `whole` is set, the check is about the set or its config instead.
    Wording that is a function is given the rows that were picked.
    """

    summary: Wording
    advice: Wording
    where: pl.Expr | bool = True
    whole: bool = False
    detail: pl.Expr | None = None
    excerpt: pl.Expr | None = None  # in place of a detail: the user's own text, which is never translated
    badness: pl.Expr | None = None
    file: Path | None = None
    lines: tuple[int, ...] = ()
    edits: tuple[Edit, ...] = ()
    general: str = ""  # the fault without this set's values, where the rule's own description is too broad
    general_advice: str = ""  # likewise
    particulars: Wording = ""  # they follow the summary, except where a row's own detail does
    keys: tuple[str, ...] = ()  # of the config, where one rule covers many
    rule: str = ""

    def saying(self, summary: Wording = "", advice: Wording = "") -> "Check":
        """In a trainer's own words, where the rule's do not fit."""
        return replace(self, summary=summary or self.summary, advice=advice or self.advice)

    def when(self, where: pl.Expr | bool) -> "Check":
        """With a trainer's own test in the place of the rule's. `only` narrows the rule's."""
        return replace(self, where=where)

    def on_lines(self, lines: Iterable[int]) -> "Check":
        """For a file whose lines are no rows. It holds if there are any."""
        numbers = tuple(lines)
        return replace(self, where=bool(numbers), lines=numbers)

    def cured_by(self, *edits: Edit) -> "Check":
        return replace(self, edits=edits)


@dataclass(frozen=True)
class Crash:
    """An exception as a trainer raises it. `when` is the template of a whole sentence.

    For `explain`, the patterns match its message, the `function` or `file.py:function` that raises it, and that
    function's line of code. Without any, it is too common an exception to tell anything from.
    """

    exception: str
    when: str = "The trainer stops with {exception}."
    says: str = ""
    inside: str = ""
    code: str = ""


@dataclass(frozen=True)
class Gate:
    """What one trainer does with the rows that a check picks."""

    check: Check
    effect: Effect
    then: str = ""
    raises: Crash | None = None
    severity: Severity = "warning"
    fate: str = "filtered"

    def in_file(self, path: Path) -> "Gate":
        """For another file than the list that is walked."""
        return replace(self, check=replace(self.check, file=path))


@dataclass(frozen=True)
class Finding:
    """One fault: what is wrong, where, what the trainer will do, and what to do next."""

    rule: str
    effect: Effect
    severity: Severity
    split: str | None
    file: str | None
    lines: tuple[int, ...]
    raises: str | None
    message: str
    advice: str
    # Internal: row, line, path and detail of each row, worst first.
    hits: pl.DataFrame = field(default_factory=pl.DataFrame, compare=False, repr=False)
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    # Internal: a real fault, in rows that do not reach the model as things stand.
    unreached: bool = field(default=False, repr=False)
    # What is wrong, without the count of rows or what the trainer then does.
    summary: str = field(default="", repr=False)
    headline: str = field(default="", repr=False)  # the summary without its particulars
    keys: tuple[str, ...] = field(default=(), repr=False)
    # It would be a fault for the modelled trainer, but this looks like a fork. No repair acts on it.
    unconfirmed: bool = field(default=False, repr=False)
    has_excerpts: bool = field(default=False, repr=False)  # as its details

    @property
    def row_ids(self) -> list[int]:
        return self.hits["row"].to_list() if self.hits.height else []

    @property
    def is_fault(self) -> bool:
        return self.effect != "advice" or self.unreached

    def rank(self) -> tuple[int, int]:
        """The worst sorts first."""
        return get_args(Severity).index(self.severity), get_args(Effect).index(self.effect)

    def to_json(self) -> dict[str, Any]:
        names = ("rule", "effect", "severity", "split", "file", "lines", "raises", "message", "advice")
        examples = self.hits.head(5).select("line", "path", "detail").to_dicts() if self.hits.height else []
        return {name: getattr(self, name) for name in names} | {"lines": list(self.lines), "examples": examples}


class Origin(str, Enum):
    """Where a setting came from, as it is shown."""

    CONFIG = "config"
    DEFAULT = "trainer's default"
    UNUSABLE = "trainer's default, as the config's is unusable"
    ASSUMED = "assumed"
    CLIPS = "assumed, from the clips"
    COLUMNS = "the list's columns"
    COLUMNS_UNLESS_NAMED = "the list's columns; --script names another"
    KEYS = "the config's keys"
    KEYS_UNLESS_NAMED = "the config's keys; --script names another"
    SPEAKERS = "the corpus's speakers"
    BATCH_SIZE_FLAG = "--batch-size"
    BOUNDARIES_FLAG = "--boundaries"
    GPUS_FLAG = "--gpus"
    SCRIPT_FLAG = "--script"
    SET_FLAG = "--set"
    SAMPLE_RATE_FLAG = "--sample-rate"

    __str__ = str.__str__


@dataclass(frozen=True)
class Setting:
    """A value that the prediction rests on, and where it came from."""

    name: str
    value: object
    origin: Origin | str  # plain text is only ever shown, such as a place in the checkout


@dataclass(frozen=True)
class Bucket:
    low: int
    high: int
    rows: int
    repeats: int
    steps: int


@dataclass(frozen=True)
class Batching:
    """One epoch. `buckets` is None where the trainer has none; `waste` is the share of padding and repeats."""

    steps: int
    buckets: tuple[Bucket, ...] | None = None
    boundaries: tuple[int, ...] | None = None
    waste: float | None = None
    starts: bool = True
    rows: int | None = None  # how many train, where the trainer holds some out by itself


@dataclass(frozen=True)
class Training:
    """The training list, and what one epoch makes of it."""

    rows: int
    seconds: float
    rows_trained: int
    buckets: list[int] | None
    boundaries: list[int] | None
    steps_per_epoch: int | None


@dataclass(frozen=True)
class BatchFit:
    size: int
    rows: int
    suits: bool
    better_size: int | None  # None if it suits, or if the set is too small for any usual size


@dataclass(frozen=True)
class GoodSpeech:
    """The usable speech that has no flaw in its sound or its words."""

    seconds: float
    listed_seconds: float
    unjudged_seconds: float  # in clips that show no flaw, but are too short to show all
    savable_seconds: float  # more, with these options of a repair
    options: FixOptions
    listed_of_speakers: tuple[float, ...] = field(default=(), compare=False, repr=False)  # internal

    def to_json(self) -> dict[str, Any]:
        return {
            "minutes": round(self.seconds / 60, 3),
            "listed_minutes": round(self.listed_seconds / 60, 3),
            "unjudged_minutes": round(self.unjudged_seconds / 60, 3),
            "savable_minutes": round(self.savable_seconds / 60, 3),
            "options": list(self.options.as_flags()),
        }


@dataclass(frozen=True)
class Enough:
    """Each speaker's usable speech, beside what the trainer's own documentation asks for."""

    with_seconds: pl.DataFrame = field(compare=False, repr=False)  # internal: `speakers`, and the times unrounded
    documentation: str
    minutes_asked: float | None
    clips_asked: int | None
    batch: BatchFit | None
    start: str | None = None  # for a small set that starts from no checkpoint, the one that the trainer recommends
    good: GoodSpeech | None = None  # None if the sound was not measured

    @property
    def speakers(self) -> pl.DataFrame:
        """The least first."""
        return self.with_seconds.select("speaker", "minutes", "listed_minutes", "clips", "enough")

    def to_json(self) -> dict[str, Any]:
        batch, good = self.batch and dict(vars(self.batch)), self.good and self.good.to_json()
        own = {name: value for name, value in vars(self).items() if name != "with_seconds"}
        return {"speakers": self.speakers.to_dicts(), **own, "batch": batch, "good": good}


@dataclass(frozen=True)
class ReviewState:
    """What a page needs to carry a set's review on."""

    keys: pl.DataFrame = field(compare=False)  # by `id`, what each of the user's own rows is known by
    decisions: tuple[dict[str, Any], ...]
    taken: tuple[str, ...]  # the ids of saved decisions that are among them
    project: str
    converted_for: str | None = None  # the trainer that a bare `fix` would write for, if not the set's own


class VersionOrigin(str, Enum):
    GIVEN = "--trainer-version"
    CHECKOUT = "the checkout"
    PYTHON = "the trainer's Python"
    ASSUMED = "assumed"

    __str__ = str.__str__


@dataclass(frozen=True)
class Version:
    """The trainer's: a release, a branch or a commit."""

    name: str
    origin: VersionOrigin
    is_compared: bool

    def is_before(self, release: str) -> bool:
        """A branch or a commit is taken to be later than any release."""
        own, other = (re.match(r"\d{1,9}(\.\d{1,9})+|\d{1,6}$", name) for name in (self.name, release))
        if not (own and other):
            return bool(own)
        return [*map(int, f"{own[0]}.0.0".split("."))][:3] < [*map(int, f"{other[0]}.0.0".split("."))][:3]


@dataclass(frozen=True)
class Scan:
    """What the trainer will do with a dataset."""

    trainer: str
    training: Training
    findings: tuple[Finding, ...]
    not_checked: tuple[str, ...]
    settings: tuple[Setting, ...]
    rows: pl.DataFrame = field(compare=False, repr=False)
    # Internal, for the reports.
    title: str = field(repr=False)
    files: Mapping[str, Path] = field(repr=False)
    batching: Batching | None = field(repr=False)
    stock_boundaries: tuple[int, ...] = field(repr=False)  # before the sampler prunes any
    frame_seconds: float | None = field(repr=False)
    remarks: tuple[str, ...] = field(repr=False)
    root: Path = field(repr=False)
    speakers: pl.DataFrame = field(compare=False, repr=False)
    before_training: bool = field(default=False, repr=False)  # no trainer was named, or preprocessing is still to run
    phonemiser: str | None = field(default=None, repr=False)  # the step that makes the texts, if they are phonemes
    can_cut: bool = field(default=False, repr=False)  # no feature was made from the clips, so a repair may cut them
    # Why the trainer looks like a fork of the modelled one. A repair then leaves config and columns alone.
    fork_signs: tuple[str, ...] = ()
    # The trainer is modelled, its settings were given, nothing points to a fork, and every row could be judged.
    certain: bool = False
    version: Version | None = None  # None if no trainer was named
    enough: Enough | None = field(default=None, repr=False)  # None only between the steps of a repair
    candidates: "tuple[Scan, ...]" = field(default=(), repr=False)  # by each trainer that the list could be for
    review: ReviewState | None = field(default=None, repr=False)
    thresholds: Mapping[str, float] = field(default_factory=dict, repr=False)
    ignored: tuple[str, ...] = field(default=(), repr=False)
    starts_anywhere: bool = field(default=False, repr=False)  # the trainer is an installed package

    @property
    def verdict(self) -> Verdict:
        effects = {finding.effect for finding in self.findings}
        return "crash" if "crash" in effects else "damaged" if effects & {"drop", "damage"} else "ok"

    def scripts_in(self, command: tuple[str, ...]) -> list[str]:
        """Those that it runs from the trainer's own folder."""
        if self.starts_anywhere:
            return []
        if command[1:2] == ("-m",):
            return [f"{command[2].replace('.', '/')}.py"]
        return [part for part in command if part.endswith((".py", ".sh")) and not os.path.isabs(part)]

    def folder_for(self, command: tuple[str, ...]) -> Path | None:
        """Where the command starts. None if its script is not in the folder that the set's paths count from."""
        return self.root if all(os.path.isfile(self.root / name) for name in self.scripts_in(command)[:1]) else None

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA_VERSION,
            "trainer": self.trainer,
            "version": self.version and self.version.name,
            "verdict": self.verdict,
            "certain": self.certain,
            "fork_signs": list(self.fork_signs),
            "training": dict(vars(self.training)),
            "findings": [finding.to_json() for finding in self.findings],
            "not_checked": list(self.not_checked),
            "remarks": list(self.remarks),
            "settings": [dict(vars(setting)) for setting in self.settings],
            "speakers": self.speakers.to_dicts(),
            "enough": self.enough and self.enough.to_json(),
            "candidates": [scan.to_json() for scan in self.candidates],
        }


class Action(str, Enum):
    """The kinds of change, as changes.csv and the JSON name them."""

    REWRITE = "rewrite"
    REMOVE_LINE = "remove-line"
    REPAIR_LINE = "mend-line"
    EDIT_CONFIG = "edit-config"
    EDIT_COMMAND = "edit-command"
    RELINK = "relink"
    COMPLETE_PATH = "complete-path"
    REPLACE_SYMBOL = "replace-symbol"
    CORRECT_LANGUAGE = "correct-language"
    CORRECT_SPEAKER = "correct-speaker"
    RENUMBER_SPEAKER = "renumber-speaker"
    CORRECT_TEXT = "correct-text"
    MAKE_PHONEMES = "make-phonemes"
    MOVE_TEXT = "move-text"
    CORRECT_KEY = "correct-key"
    SET_REFERENCE = "set-reference"
    CONVERT = "convert"
    CLEAN = "clean"
    CONVERT_SET = "convert-set"
    CUT = "cut"
    EXTRACT = "extract"
    MOVE = "move"
    SET_ASIDE = "set-aside"
    REBUCKET = "rebucket"
    NO_BUCKETS = "no-buckets"

    __str__ = str.__str__


@dataclass(frozen=True)
class Change:
    """One thing that `fix` did, and why. `file` and `line` are those of the input."""

    action: Action
    reason: str
    file: str | None = None
    line: int | None = None
    before: str | None = None
    after: str | None = None
    row_id: int | None = field(default=None, repr=False, compare=False)  # internal

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "row_id"}


@dataclass(frozen=True)
class CuttingDoubts:
    """What `prepare` knows against a set, and a scan of its clips does not."""

    awaiting_review: int  # the clips that it held back
    talks: tuple[str, ...]  # the recordings of which several people seem to be in the set


@dataclass(frozen=True)
class Fix:
    """A repair: what was written, and the scans before and after."""

    target: Path
    config: Path | None
    boundaries: list[int] | None
    patch: Path | None
    changes: tuple[Change, ...]
    before: Scan
    after: Scan
    validation: Path | None
    set_aside: Path | None
    todo: tuple[str, ...]
    disk_bytes: int
    dry_run: bool = False
    applied: bool = False
    settings: Mapping[str, object] = field(default_factory=dict)  # to scan `target` with, as --set takes them
    changed: tuple[Path, ...] = ()  # what --apply wrote or removed
    options: tuple[str, ...] = ()  # those in force, as flags
    pack: Path | None = None  # the archive
    # With --best, each speaker's clips in order: id, speaker, rank, line, path, seconds, margin, is_kept and reason.
    ranking: pl.DataFrame | None = field(default=None, compare=False, repr=False)
    # Internal, for the reports.
    cutting: CuttingDoubts | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)  # those of `todo` that ask for nothing
    train_command: tuple[str, ...] = field(default=(), repr=False)
    train_steps: tuple[tuple[str, ...], ...] = field(default=(), repr=False)  # they run once, before it
    rows_set_aside: int = field(default=0, repr=False)
    patched_script: Path | None = field(default=None, repr=False)
    failed_conversions: int = field(default=0, repr=False)  # `todo` names each clip, and why
    script_edit: str | None = field(default=None, repr=False)  # the item of `todo` that asks for one

    @property
    def clips_kept(self) -> int | None:
        """Of those that were cut from recordings."""
        return None

    @property
    def tasks(self) -> list[str]:
        return [item for item in self.todo if item not in self.notes]

    @property
    def command(self) -> tuple[str, ...] | None:
        """That trains on the written set, unless it would crash."""
        return self.train_command if self.train_command and self.after.verdict != "crash" else None

    @property
    def steps(self) -> tuple[tuple[str, ...], ...]:
        return self.train_steps if self.command else ()

    @property
    def cwd(self) -> Path | None:
        return self.after.folder_for(self.command) if self.command else None

    def to_json(self) -> dict[str, Any]:
        names = ("target", "config", "patch", "validation", "set_aside", "pack")
        paths = {name: getattr(self, name) for name in names}
        return {
            "schema": SCHEMA_VERSION,
            **{name: words.shown(path) if path else None for name, path in paths.items()},
            "boundaries": self.boundaries,
            "changes": [change.to_json() for change in self.changes],
            "ranking": None if self.ranking is None else self.ranking.drop("id").to_dicts(),
            "todo": list(self.todo),
            "disk_bytes": self.disk_bytes,
            "dry_run": self.dry_run,
            "applied": self.applied,
            "changed": [words.shown(path) for path in self.changed],
            "settings": dict(self.settings),
            "options": list(self.options),
            "steps": list(map(list, self.steps)),
            "command": list(self.command) if self.command else None,
            "cwd": str(self.cwd) if self.cwd else None,
            "after": self.after.to_json(),
        }


def named_by(findings: Iterable[Finding]) -> pl.Expr:
    """True for the rows that any of the findings is about."""
    ids = [finding.hits["row"] for finding in findings if finding.hits.height]
    return pl.col("row").is_in(pl.concat(ids).implode()) if ids else pl.lit(False)


def worded(wording: Wording, rows: pl.DataFrame | None = None) -> Message:
    """What a check says of these rows, if it turns on any."""
    return as_message(wording if isinstance(wording, str) else wording(pl.DataFrame() if rows is None else rows))
