"""Reads a trainer's settings, noting where each came from and what the trainer would trip over."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tts_datacheck.config.keys import KeyDifferences, nearly
from tts_datacheck.config.read import MISSING
from tts_datacheck.core import limits
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Check, Crash, Edit, Gate, Origin, Setting
from tts_datacheck.formats.base import Context
from tts_datacheck.route.walk import AT_START, Step, crashes, may_crash, notes, warns
from tts_datacheck.rules import config as rules
from tts_datacheck.rules import lists
from tts_datacheck.trainers.base import RAW_STAGE, ResolvedSettings, Stage

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Declared = TypeVar("Declared", bound="DataclassInstance")
NO_ATTRIBUTE = Crash(
    "AttributeError",
    "The trainer stops with {exception} as soon as it needs the key.",
    says=r"'(Infer)?HParams' object has no attribute",
)
WRONG_TYPE = Crash(
    "TypeError",
    "The trainer stops with {exception} as soon as it uses the value.",
    says=r"'str' and '(int|float)'|'(int|float)' and 'str'|'(str|float)' object cannot be interpreted as an integer",
)
_ZERO = Crash("ZeroDivisionError", WRONG_TYPE.when, says="by zero", inside="_filter|_create_buckets")
_NEGATIVE = Crash("RuntimeError", WRONG_TYPE.when, says="negative dimension|expected hop_length > 0|expected 0 < n_fft")
BAD_NUMBERS = tuple(
    may_crash(rules.wrong_value, raises, "Each size and rate in the config must be a number over zero, without quotes")
    for raises in (WRONG_TYPE, _ZERO, _NEGATIVE)
)
# What forks call these. Where the usual key is absent, the value still says what the data should be like.
_OTHER_NAMES = {
    "data.sampling_rate": "data.sample_rate",
    "data.filter_length": "data.n_fft",
    "data.n_mel_channels": "data.n_mels",
    "data.mel_fmin": "data.f_min",
    "data.mel_fmax": "data.f_max",
}


def may_refuse(raises: Crash, key: str, must: str) -> Gate:
    """Declare what `SettingsReader.refuse` says only under some settings."""
    return may_crash(rules.wrong_value, raises, rules.describe_allowed(key, must), keys=(key,))


class SettingsReader:
    """Every getter returns a usable value, so that one scan can go on to show the other faults."""

    def __init__(self, context: Context, missing: Crash | None = NO_ATTRIBUTE) -> None:
        """`missing` is what the trainer raises for an absent key. It is None if every key has a default."""
        self.context, self.config = context, context.config
        self.missing = missing
        self.known: set[tuple[str, ...]] = set()
        self.settings: list[Setting] = []
        self.option_of_key: dict[str, str] = {}
        self._gates: list[Gate] = []
        self._absent: list[tuple[str, Any, Crash | None]] = []
        self._optional: list[str] = []

    def accept(self, *keys: str) -> None:
        """Keys of the trainer's own, which would otherwise look misplaced or misspelt."""
        self.known |= {tuple(key.split(".")) for key in keys}

    def script(self, likeliest: str, origin: str) -> str:
        """The script that --script names, or else the likeliest."""
        flag = self.context.options.script
        self.note("script", flag or likeliest, Origin.SCRIPT_FLAG if flag else origin)
        return flag or likeliest

    def note(self, name: str, value: object, origin: str) -> None:
        self.settings = [*(item for item in self.settings if item.name != name), Setting(name, value, origin)]

    def add(self, gate: Gate, key: str | tuple[str, ...] | None = None) -> None:
        """A gate about the config, placed at the line of `key`."""
        if self.config and key is not None and gate.check.where:
            line = self.config.line_of(tuple(key.split(".")) if isinstance(key, str) else key)
            gate = replace(gate, check=replace(gate.check, lines=(line,) if line else ()))
        self._gates.append(gate)

    def refuse(
        self,
        raises: Crash,
        key: str,
        value: object,
        must: str,
        wrong: bool = True,
        right: object = None,
        limit: int | None = None,
    ) -> None:
        """The trainer stops if this value is `wrong`. A repair sets the `right` one."""
        self.add(crashes(rules.wrong_value(key, value, must, wrong, right, limit), raises), key)

    def compare_list(self, key: str, named: str, scanned: Path, differs: bool = True) -> None:
        """Warn if what is scanned is not what the config names."""
        self.add(warns(lists.other_list(key, named, scanned, differs), "The trainer reads the config's."), key)

    def require(self, usual: Mapping[str, Any], raises: Crash | None = None) -> None:
        """Keys that must be there, though the prediction does not use them. `usual` has the shipped values."""
        for key, value in usual.items():
            found = self._fetch(key, value, raises or self.missing)
            if type(value) in (int, float) and isinstance(found, str):
                self.refuse(WRONG_TYPE, key, found, "a number", right=_number(found))

    def value(self, key: str, default: Any, required: bool = True, shown: bool = True) -> Any:
        found = self._fetch(key, default, self.missing if required else None)
        if shown:
            given = Origin.SET_FLAG if key in self.context.options.settings else Origin.CONFIG
            self.note(key, default if found is MISSING else found, Origin.DEFAULT if found is MISSING else given)
        return default if found is MISSING else found

    def peek(self, key: str, default: Any = None) -> Any:
        """An optional value that is not shown among the settings."""
        return self.value(key, default, required=False, shown=False)

    def text(self, key: str, default: str = "", required: bool = False) -> str:
        """For an optional name or path. One that looks like a number is still text to the trainer's command line."""
        value = self.value(key, default, required, shown=bool(default or self.context.given(key)))
        return default if value is None else str(value)

    def boolean(self, key: str, default: bool, required: bool = False) -> bool:
        value = self.value(key, default, required)
        if isinstance(value, str) and value.lower() in ("false", "true"):
            check = rules.wrong_value(key, value, "true or false, without quotes", right=value.lower() == "true")
            self.add(warns(check, "The trainer takes any text for true."), key)
        return bool(value)

    def number(
        self, key: str, default: float, required: bool = True, least: float = 1e-9, raises: Crash = WRONG_TYPE
    ) -> float:
        value = self.value(key, default, required)
        number = _number(value)
        if number is None or not least <= number < limits.CONFIG_NUMBER + 1:
            wrong = _ZERO if number == 0 else _NEGATIVE
            must = "a number above 0" if least > 0 else "a number, 0 or more"
            self.refuse(raises if number is None else wrong, key, value, must)
            self.note(key, default, Origin.UNUSABLE)
            return default
        if isinstance(value, str):
            self.refuse(raises, key, value, "a number, without quotes", right=number)
        return number

    def integer(self, key: str, default: int, required: bool = True, least: int = 1) -> int:
        number = self.number(key, default, required, least)
        if isinstance(number, float):
            right = int(number) if number.is_integer() else None
            self.refuse(WRONG_TYPE, key, number, "a whole number", right=right)
        return int(number)

    def limit(self, key: str, default: float) -> float:
        """An upper limit, which None or infinity lifts."""
        return math.inf if self.peek(key, default) in (math.inf, None) else self.number(key, default, required=False)

    def batch_size(self, key: str, default: int, required: bool = True) -> int:
        size, self.option_of_key[key] = self.integer(key, default, required), "batch_size"
        if self.context.options.batch_size:
            self.note(key, self.context.options.batch_size, Origin.BATCH_SIZE_FLAG)
        return self.context.options.batch_size or size

    def sample_rate(self, key: str, default: int) -> int:
        rate, self.option_of_key[key] = self.integer(key, default, required=False), "sample_rate"
        if self.context.options.sample_rate:
            self.note(key, self.context.options.sample_rate, Origin.SAMPLE_RATE_FLAG)
        return self.context.options.sample_rate or rate

    def gpus(self, configured: int | None = None) -> int:
        flag = self.context.options.gpus
        origin = Origin.CONFIG if configured else Origin.ASSUMED
        self.note("gpus", flag or configured or 1, Origin.GPUS_FLAG if flag else origin)
        return flag or configured or 1

    def from_flags(self) -> dict[str, object]:
        """The settings that --batch-size and --sample-rate gave, which a repair has to pass on to the trainer."""
        flags = (Origin.BATCH_SIZE_FLAG, Origin.SAMPLE_RATE_FLAG)
        return {item.name: item.value for item in self.settings if item.origin in flags}

    def table(self, key: str, required: bool = True) -> dict[str, int]:
        """Names with their numbers."""
        table = self.value(key, {}, required, shown=False)
        if isinstance(table, dict) and all(type(number) is int and abs(number) < 2**31 for number in table.values()):
            return {str(name): number for name, number in table.items()}
        if required:
            self.refuse(WRONG_TYPE, key, table, 'a table such as {"anna": 0}')
        return {}

    def fill(self, kind: type[Declared], **others: Any) -> Declared:
        """A dataclass whose fields are each a `setting`, or one of the `others`."""
        declared = (item for item in fields(kind) if "read" in item.metadata)
        return kind(**{item.name: item.metadata["read"](self) for item in declared}, **others)

    def _fetch(self, key: str, default: Any, raises: Crash | None) -> Any:
        self.accept(key)
        value = self.context.given(key, MISSING)
        if value is MISSING and self.config and key not in (absent[0] for absent in self._absent):
            self._absent.append((key, default, raises))
        elif raises is None:
            self._optional.append(key)
        if value is MISSING and self.config and key in _OTHER_NAMES:
            return self.config.get(_OTHER_NAMES[key], MISSING)
        return value

    def _key_differences(self) -> KeyDifferences:
        """Call this after `gates`, which takes some strays for the keys that were meant."""
        absent = (key for key, _, raises in self._absent if raises)
        return self.context.keys.key_differences(self.config.keys() if self.config else (), self.known, absent)

    def finish(self, *more: Step, stage: Stage = Stage.TRAINING) -> ResolvedSettings:
        """Call this last: only once every key is known can a stray one be told from the trainer's own."""
        gates = (*self._config_gates(), *more)
        settings = (RAW_STAGE, *self.settings) if stage is Stage.RAW else tuple(self.settings)
        keys = frozenset(map(".".join, self.known))
        return ResolvedSettings(settings, gates, self._key_differences(), keys, self.option_of_key)

    def _config_gates(self) -> tuple[Step, ...]:
        if self.config is None:
            return tuple(self._gates) if self.context.is_configured else ()
        lacking: dict[Crash, list[tuple[str, Any]]] = {}
        for key, default, raises in self._absent:
            if stray := self._misplaced(key) or self._misspelt(key):
                self._add_stray(stray, key, raises)
            elif raises:
                lacking.setdefault(raises, []).append((key, default))
        for raises, keys in lacking.items():
            edits = tuple(Edit.of(key, default) for key, default in keys if default is not MISSING)
            self.add(
                crashes(rules.missing_key(edits, tuple(key for key, default in keys if default is MISSING)), raises)
            )
        self._add_shadowed()
        return (*self._syntax_gates(), *self._gates)

    def _strays(self) -> Iterator[tuple[str, ...]]:
        """The config's keys that the trainer does not read."""
        assert self.config
        read = self.known | {known[:depth] for known in self.known for depth in range(1, len(known))}
        return (found for found in self.config.keys() if found not in read)  # noqa: SIM118

    def _misplaced(self, key: str) -> tuple[str, ...] | None:
        name = key.rpartition(".")[2]
        return next((found for found in self._strays() if found[-1] == name and found not in self.context.keys), None)

    def _misspelt(self, key: str) -> tuple[str, ...] | None:
        name, names = key.rpartition(".")[2], {known[-1] for known in self.known}
        near = (found for found in self._strays() if found[-1] not in names and nearly(found[-1], name))
        return next((found for found in near if found not in self.context.keys), None)

    def _add_stray(self, found: tuple[str, ...], key: str, raises: Crash | None) -> None:
        assert self.config
        self.known.add(found)
        rule = rules.misplaced_key if key.rpartition(".")[2] == found[-1] else rules.misspelt_key
        check = rule(found, key, self.config.get(found))
        self.add(crashes(check, raises) if raises else warns(check, "It keeps its default, and says nothing."), found)

    def _add_shadowed(self) -> None:
        """A key that is in its right place, and has another value in a wrong one."""
        assert self.config
        for key in dict.fromkeys(self._optional):
            found = self._misplaced(key) if self.config.has(key) else None
            if found and self.config.get(found) != self.config.get(key):
                check = rules.misplaced_key(found, key, self.config.get(key))
                advice = Message("Keep only {key}, with the value that you mean.", key=key)
                uses = Message("It uses {value}.", value=self.config.get(key))
                self.add(notes(replace(check, advice=advice, edits=()), uses), found)

    def _syntax_gates(self) -> list[Gate]:
        assert self.config
        gates = []
        for flaw in self.config.flaws:
            check: Check = replace(rules.config_syntax(flaw.what), lines=(flaw.line,))
            gates.append(crashes(check, Crash(flaw.raises, AT_START)) if flaw.raises else warns(check))
        return gates


def setting(
    key: str,
    default: object,
    read: Callable[[SettingsReader, str, Any], object] = SettingsReader.integer,
    shipped: object = None,
) -> Any:
    """A field for `SettingsReader.fill`. Without a config it is as `shipped`, if that is not the code's default."""

    def value(reader: SettingsReader) -> object:
        return read(reader, key, default if reader.config or shipped is None else shipped)

    return field(metadata={"read": value})


def _number(value: object) -> float | None:
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().lstrip("-").isdigit() else float(value)
        except ValueError:
            return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if isinstance(value, int) or math.isfinite(value) else None
