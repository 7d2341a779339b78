"""What the guest reports, and the record that is put together from it."""

import json
import re
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message

_CLEAN_EXITS = ("0", "None")
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


class Error(msgspec.Struct, frozen=True):
    name: str
    message: str
    at: str = ""
    filename: str | None = None
    refusal: str | None = None  # set if the trial run's own guards caused it

    def as_clause(self) -> "Error":
        """Without the full stop that the trainer may have put."""
        return msgspec.structs.replace(self, message=self.message.rstrip().rstrip("."))

    def __str__(self) -> str:
        message = words.shortened(" ".join(self.message.split()), 300)
        error = f"{self.name}: {message}" if message else self.name
        return Message("{error} (at {place})", place=self.at, error=error) if self.at else error


class Event(msgspec.Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Started(Event, frozen=True):
    pass


class Read(Event, frozen=True):
    path: str


class Withheld(Event, frozen=True):
    action: str  # create, overwrite, change, remove or move
    path: str


class Refused(Event, frozen=True):
    what: str


class Loader(Event, frozen=True):
    code: str  # the innermost lines that made it


class Planned(Event, frozen=True):
    size: int | None = None
    distinct: int = 0  # items that reach a batch, without repeats
    planned: int = 0  # those of them that are to be loaded
    steps: int | None = None
    gpus: int = 1
    unreached: tuple[int, ...] = ()
    held: tuple[list[str], ...] = ()  # each item's strings
    spare: tuple[list[str], ...] = ()  # those of items that a random split put elsewhere


class Loading(Event, frozen=True):
    index: int


class Item(Event, frozen=True):
    index: int
    read: tuple[str, ...] = ()
    overwritten: tuple[str, ...] = ()
    output: tuple[int, int] = (0, 0)  # where in the log its prints lie
    error: Error | None = None
    flaw: Literal["hung", "nothing", "replaced", "not finite", "silent", "too loud"] | None = None
    is_by_chance: bool = False  # it raised, and then loaded when it was asked for again


class Fault(Event, frozen=True):
    stage: Literal["pickle", "sampler", "collate", "batch values"]
    error: Error | None = None  # None if it hung
    items: tuple[int, ...] = ()


class Walked(Event, frozen=True):
    pass


class Ending(Event, frozen=True):
    how: Literal["stopped", "raised", "quit", "unusable", "died"]
    stage: Literal["start", "model", "epoch"] = "start"  # after "start", it was let go on to show more loaders
    status: str = ""
    error: Error | None = None
    output: int | None = None

    @property
    def has_failed(self) -> bool:
        """The epoch without batches is the trial run's doing, so whatever comes of it says nothing."""
        return self.how != "stopped" and self.stage != "epoch" and self.status not in _CLEAN_EXITS


_Any = Started | Read | Withheld | Refused | Loader | Planned | Loading | Item | Fault | Walked | Ending


def decode_event(line: bytes) -> Event:
    """A file name that is not Unicode can be in no table, so its odd bytes are replaced."""
    text = _LONE_SURROGATE.sub(lambda match: match.group(1) or rb"\ufffd", line)
    event: Event = msgspec.convert(json.loads(text), _Any)
    return event


@dataclass
class SeenLoader:
    made: Loader
    plan: Planned = field(default_factory=Planned)
    items: dict[int, Item] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    loading: int | None = None
    is_walked: bool = False

    def note(self, event: Event) -> None:
        match event:
            case Planned():
                self.plan = event
            case Loading(index):
                self.loading = index
            case Item(index):
                self.loading = None
                if index not in self.items or event.error or event.flaw:
                    self.items[index] = event
            case Fault():
                self.faults.append(event)
            case Walked():
                self.is_walked = True


@dataclass
class Seen:
    has_started: bool = False
    read: list[str] = field(default_factory=list)  # outside the walks
    withheld: dict[Withheld, None] = field(default_factory=dict)
    refused: dict[str, None] = field(default_factory=dict)
    loaders: list[SeenLoader] = field(default_factory=list)
    ending: Ending = field(default_factory=lambda: Ending("died"))  # unless the guest reports another
    log: bytes = b""

    @property
    def walking(self) -> SeenLoader | None:
        return next((loader for loader in self.loaders[-1:] if not loader.is_walked), None)

    def printed(self, start: int = 0, end: int | None = None) -> str:
        return self.log[start:end].decode("utf-8", "replace").strip()

    @property
    def last_words(self) -> str:
        return words.shortened(self.printed(0, self.ending.output).rpartition("\n")[2].strip(), 300)

    def note(self, event: Event) -> None:
        match event:
            case Started():
                self.has_started = True
            case Read(path):
                self.read.append(path)
            case Withheld():
                self.withheld[event] = None
            case Refused(what):
                self.refused[what] = None
            case Loader():
                self.loaders.append(SeenLoader(event))
            case Ending():
                self.ending = event
            case _:
                self.loaders[-1].note(event)
