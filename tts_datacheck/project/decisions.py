"""What the user decides about a row, and the file in which a report hands that over."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import xxhash

from tts_datacheck.core import storage

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class RowKey(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row of the user's own set. It is known by its clip and its text, so the list may be reordered meanwhile."""

    path: str
    text: str | None = None
    split: str | None = None
    occurrence: int = 0  # among rows that are alike in all three
    piece: str | None = None  # one of those that a repair cuts it into
    sound: str | None = None  # a digest, by which a clip is found under another name
    seconds: float | None = None
    offset: float | None = None  # into the recording, if `prepare` cut it. `sound` is then the recording's
    recording: str | None = None  # its name without the extension, which stays when it is exported again
    is_scripted: bool = False  # the text is from the user's script, and no draft
    twins: int = 0  # how many other rows were alike

    @property
    def name(self) -> tuple[str, str | None, str | None, int, str | None]:
        return self.path, self.text, self.split, self.occurrence, self.piece


class SplitPoint(msgspec.Struct, frozen=True):
    at: Seconds
    text: str | None = None  # of the piece that starts here


class Decision(RowKey, frozen=True):
    mark: Literal["keep", "drop"] | None = None
    new_text: str | None = None  # with splits, of the first piece
    start: Seconds | None = None
    end: Seconds | None = None
    splits: tuple[SplitPoint, ...] = ()
    joins: RowKey | None = None  # the clip to whose end this one is added
    new_speaker: str | None = None
    new_language: str | None = None
    new_split: Literal["train", "validation"] | None = None

    def __post_init__(self) -> None:
        # JSON can hold half of a character, and a list cannot.
        texts = (self.path, self.text, self.new_text, self.new_speaker, self.joins.path if self.joins else None)
        "".join(filter(None, (*texts, *(split.text for split in self.splits)))).encode()

    @property
    def key(self) -> RowKey:
        return RowKey(*(getattr(self, name) for name in RowKey.__struct_fields__))

    @property
    def choices(self) -> dict[str, Any]:
        return {name: value for name in CHOICES if (value := getattr(self, name)) not in (None, ())}

    @property
    def cuts(self) -> bool:
        return bool(self.start or self.end or self.splits or self.joins)


CHOICES = Decision.__struct_fields__[len(RowKey.__struct_fields__) :]


def make_decision(key: RowKey, choices: dict[str, Any]) -> Decision:
    return Decision(*msgspec.structs.astuple(key), **choices)


@dataclass(frozen=True)
class Patch:
    """One change of mind. What it does not name stays, so two pages can decide different things about one row."""

    decision: Decision
    cleared: tuple[str, ...] = ()  # the choices that are taken back
    id: str | None = None  # by which it is taken once, however often it is given

    @classmethod
    def of(cls, key: RowKey, values: dict[str, Any]) -> "Patch":
        """From a page, in which an empty value takes a choice back."""
        decision = msgspec.convert(msgspec.to_builtins(key) | values, Decision)
        return cls(decision, tuple(name for name in values if name not in decision.choices))

    @classmethod
    def taking_back(cls, decision: Decision) -> "Patch":
        return cls(make_decision(decision.key, {}), tuple(decision.choices))

    @property
    def digest(self) -> str:
        return xxhash.xxh64_hexdigest(msgspec.json.encode(self.decision))

    def onto(self, choices: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in choices.items() if name not in self.cleared} | self.decision.choices


class SavedDecision(Decision, frozen=True):
    round: int = 0  # it was made on the rows as the earlier rounds left them
    cleared: tuple[str, ...] = ()
    id: str | None = None


class DecisionsFile(storage.Record, frozen=True):
    """Version 2 has cuts, and version 3 pieces and ids. An earlier release would skip them, and write a wrong set."""

    WHAT = "decisions file"
    ADVICE = "Save one from the report."
    NEWEST = 3
    rows: list[SavedDecision]


def read_patches(path: Path) -> list[Patch]:
    rows = sorted(storage.read_record(path, DecisionsFile).rows, key=lambda row: row.round)
    return [Patch(make_decision(row.key, row.choices), row.cleared, row.id) for row in rows]


def tidy(text: str) -> str:
    return re.sub(r"\s*[|\t\r\n][\s|]*", " ", text).strip()
