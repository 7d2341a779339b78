"""A gettext catalogue that also knows a message whose values are already filled in.

Most messages keep their template until they are shown. But a row's detail is made by Polars, and a to-do is read
back from a record, so those arrive as English text.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from gettext import GNUTranslations
from string import Formatter
from typing import IO, NamedTuple

_BREAK = re.compile(r"\n|(?<=[.?]) |[,;] | and ")
_WORD = re.compile("[A-Za-z]+")
_QUOTATION = re.compile(r'"[^"]*"')
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]+[,.:]?(?!\S)")
_TELLING_LETTERS = 6
_NUMBER = r"[-+]?\d[\d.,]*"
_MOST_BREAKS, _LONGEST = 40, 2000


class Field(NamedTuple):
    before: str
    name: str | None  # None after the last. Those of `pl.format` are numbered from 0
    spec: str


class _Reading(NamedTuple):
    letters: int  # of the English that were found in the catalogue
    text: str
    is_quoted: bool = False

    @property
    def is_accounted_for(self) -> bool:
        """Whether it is ours, or else plainly a value: a quotation, a number, a path or a key."""
        return bool(self.letters or self.is_quoted or not _PLAIN_WORD.search(_QUOTATION.sub("", self.text)))


def fields_of(template: str) -> list[Field]:
    numbers = map(str, itertools.count())
    parsed = Formatter().parse(template)
    return [Field(text, next(numbers) if name == "" else name, spec or "") for text, name, spec, _ in parsed]


class Catalogue(GNUTranslations):
    _catalog: dict[str | tuple[str, int], str]

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._read = lru_cache(20_000)(self._read_anew)

    def gettext(self, message: str) -> str:
        is_filled_in = message not in self._catalog and "{" not in message and len(message) <= _LONGEST
        return self._read(message).text if is_filled_in else super().gettext(message)

    def ngettext(self, one: str, many: str, count: int) -> str:
        """Chinese and Japanese have no plural."""
        return super().gettext(one if count == 1 else many)

    def _read_anew(self, text: str) -> _Reading:
        """Of all ways to read it, the one that leaves the least in English."""
        if text and text in self._catalog:
            return _Reading(_count_letters(text), self._catalog[text])
        readings = (_Reading(0, text), *self._by_templates(text), *self._in_parts(text))
        return max(readings, key=lambda reading: reading.letters)

    def _in_parts(self, text: str) -> Iterator[_Reading]:
        """A sentence that is not ours stays whole, though it may hold a word of ours between two commas."""
        breaks = list(_BREAK.finditer(_QUOTATION.sub(lambda found: "_" * len(found[0]), text)))
        for found in breaks if len(breaks) <= _MOST_BREAKS else ():
            first, rest = self._read(text[: found.start()]), self._read(text[found.end() :])
            if found[0].isspace() or (first.is_accounted_for and rest.is_accounted_for):
                is_closed = first.text.endswith(("。", "？")) and found[0] == " "
                gap = "" if is_closed else self._catalog.get(found[0], found[0])
                yield _Reading(first.letters + rest.letters, first.text + gap + rest.text)

    def _by_templates(self, text: str) -> Iterator[_Reading]:
        for word in dict.fromkeys((*_WORD.findall(text), "")):
            for template, fields in self._templates.get(word, ()):
                if all(field.before in text for field in fields) and (found := re.fullmatch(_pattern(fields), text)):
                    yield from self._fill(template, fields, found.groups())

    def _fill(self, template: str, fields: list[Field], texts: tuple[str, ...]) -> Iterator[_Reading]:
        named = (field for field in fields if field.name)
        values = {field.name: self._read_value(field, text) for field, text in zip(named, texts, strict=True)}
        own = sum(_count_letters(field.before) for field in fields)
        if _is_credible(own, [*values.values()]):
            parts = fields_of(self._catalog[template])
            text = "".join(part.before + (values[part.name].text if part.name else "") for part in parts)
            yield _Reading(own + sum(item.letters for item in values.values()), text)

    def _read_value(self, field: Field, text: str) -> _Reading:
        """A single word or a quotation is likely to be the user's own."""
        if field.before.endswith('"'):
            return _Reading(0, text, is_quoted=True)
        return self._read(text) if " " in text else _Reading(0, text)

    @cached_property
    def _templates(self) -> dict[str, list[tuple[str, list[Field]]]]:
        """By their longest word."""
        index = defaultdict(list)
        for template in (key for key in self._catalog if isinstance(key, str) and re.search("{[\\w}]", key)):
            fields = fields_of(template)
            if fixed := " ".join(field.before for field in fields if field.before):
                index[max(_WORD.findall(fixed), key=len, default="")].append((template, fields))
        return index


def _is_credible(letters: int, values: list[_Reading]) -> bool:
    """A template of few `letters` fits anyone's prose. One with only "is" or "to" must start with a number."""
    if 0 < letters <= 2:
        return bool(re.match(_NUMBER, values[0].text)) and all(item.is_accounted_for for item in values)
    return letters >= _TELLING_LETTERS or all(item.is_accounted_for for item in values)


def _pattern(fields: list[Field]) -> str:
    def value(field: Field) -> str:
        return f"({_NUMBER if field.spec else '.+?'})" if field.name else ""

    return "".join(re.escape(field.before) + value(field) for field in fields)


def _count_letters(text: str) -> int:
    return sum(map(len, _WORD.findall(text)))
