"""Sentences with their values, so that each interface can word them in the user's language.

A sentence without values is a plain string, and is its own key in a catalogue. A value is a name, a number, a list,
a noun phrase or a whole clause, and never the rest of a sentence: write each variant of a sentence in full.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass, replace
from functools import reduce
from gettext import NullTranslations
from string import Formatter
from typing import Any, TypeVar, cast

Result = TypeVar("Result")
WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uff60"  # Chinese and Japanese, as a range of a pattern
_NEEDLESS_SPACE = f"(?<=[。！？：]) (?=\\S)|(?<=[{WIDE}]) (?=[{WIDE}])"


class Message(str):
    """It is its English text, as JSON and the written files have it.

    A value is never translated unless it is a `Message` too, since it may be the user's own text.
    """

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> "Message":
        message = super().__new__(cls, template.format(**values))
        message.template, message.values = template, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, object]]:
        return (self.template,), dict(self.values)

    def translated(self, catalogue: NullTranslations) -> str:
        text = ""
        for own, name, spec, _ in Formatter().parse(self._form(catalogue)):
            text = _continued(text, own, format(_value(self.values[name], catalogue), spec or "") if name else "")
        return text

    def _form(self, catalogue: NullTranslations) -> str:
        return catalogue.gettext(self.template)


class Plural(Message):
    """A sentence whose form depends on its `count`."""

    forms: tuple[str, str]
    number: int

    def __new__(cls, one: str, many: str, /, count: int, **values: object) -> "Plural":
        template, values = one if count == 1 else many, values | {"count": count}
        message = str.__new__(cls, template.format(**values))
        message.template, message.values, message.forms, message.number = template, values, (one, many), count
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, object]]:
        return self.forms, dict(self.values)

    def _form(self, catalogue: NullTranslations) -> str:
        return catalogue.ngettext(*self.forms, self.number)


class Joined(Message):
    """Values with a separator between them, which a language may have its own of."""

    parts: tuple[object, ...]

    def __new__(cls, separator: str, parts: Iterable[object], /) -> "Joined":
        parts = tuple(parts)
        message = str.__new__(cls, separator.join(map(str, parts)))
        message.template, message.values, message.parts = separator, {}, parts
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, object]]:
        return (self.template, self.parts), {}

    def translated(self, catalogue: NullTranslations) -> str:
        separator, texts = self._form(catalogue), [str(_value(part, catalogue)) for part in self.parts]
        return reduce(lambda text, part: _continued(text, separator, part), texts) if texts else ""


class _Fixed(Message):
    """Text without values, whose braces are only braces."""

    def __new__(cls, text: str, /) -> "_Fixed":
        message = str.__new__(cls, text)
        message.template, message.values = text, {}
        return message

    def translated(self, catalogue: NullTranslations) -> str:
        return self._form(catalogue)


class Detail(_Fixed):
    """A row's detail, as Polars worded it. It is a value too, since it may be a symbol or a name."""

    def __new__(cls, text: str, /) -> "Detail":
        detail = str.__new__(cls, text)
        detail.template, detail.values = text, {"text": text}
        return detail

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, object]]:
        return (self.template,), {}


class Caveat(Message):
    """A remark that only says how far a result holds. The terminal gives its `brief` words, unless it is verbose."""

    brief: str

    @classmethod
    def of(cls, text: str, brief: str = "") -> "Caveat":
        caveat = cls("{text}", text=as_message(text))
        caveat.brief = brief
        return caveat


class Assumption(Caveat):
    """Its brief words are the thing that was assumed."""


class Omission(Caveat):
    """Its brief words are the thing that was not checked."""


def sentences(*parts: str | None) -> Message:
    """Whole sentences of ours, one after the other. Empty ones are left out."""
    return phrases(" ", parts)


def phrases(separator: str, parts: Iterable[str | None]) -> Message:
    """A list of our own words, where `Joined` lists the user's. Empty ones are left out."""
    return Joined(separator, (as_message(part) for part in parts if part))


def as_sentence(text: str) -> Message:
    """Add the full stop to a summary, or to another text that is written without one."""
    return Message("{text}.", text=as_message(text))


def as_message(text: str) -> Message:
    """For a fixed sentence of ours that becomes a value of another."""
    return text if isinstance(text, Message) else _Fixed(text)


def translate(text: str, catalogue: NullTranslations) -> str:
    return as_message(text).translated(catalogue)


def values_in(text: str) -> Iterator[object]:
    """The names and numbers that a message speaks of, whatever its wording."""
    message = as_message(text)
    for value in message.parts if isinstance(message, Joined) else message.values.values():
        yield from values_in(value) if isinstance(value, Message) else [value]


def in_english(result: Result) -> Result:
    """With plain strings for the messages in it, as YAML and other libraries refuse a subclass of `str`."""
    item: Any = result
    if isinstance(item, Message):
        item = str(item)
    elif type(item) in (tuple, list):
        item = type(item)(map(in_english, item))
    elif type(item) is dict:
        item = {key: in_english(value) for key, value in item.items()}
    elif is_dataclass(item) and not isinstance(item, type):
        item = replace(item, **in_english(vars(item)))
    return cast(Result, item)


def _continued(text: str, own: str, value: str) -> str:
    """Chinese and Japanese have no space between words. Only our `own` lose one, as a value may be a user's path."""
    before, after = text[-1:], value[:1]
    joint = before + own + after
    return text + (joint if joint.isascii() else re.sub(_NEEDLESS_SPACE, "", joint))[len(before) :] + value[1:]


def _value(value: object, catalogue: NullTranslations) -> object:
    return value.translated(catalogue) if isinstance(value, Message) else value
