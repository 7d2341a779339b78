"""A gettext catalogue that also knows a message whose values are already filled in.

Most messages keep their template until they are shown. But a row's detail is made by Polars, and a to-do is read
back from a record, so those arrive as English text. A value in it changes only if all of that value is ours.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from gettext import GNUTranslations
from string import Formatter
from typing import IO, NamedTuple

_SENTENCE_END, _SEPARATOR = re.compile(r"\n|(?<=[.?]) "), re.compile(r"\n|(?<=[.?]) |[,;] | and ")
_WORD = re.compile("[A-Za-z]+")
_NUMBER = r"[-+]?\d+(?:[.,]\d+)*"
_PLAINLY_A_VALUE = re.compile(f'{_NUMBER}|"[^"]*"')
_PROSE = re.compile(r" |^[a-z]+$")
_TELLING_LETTERS = 6  # a template with fewer, such as "{} of {}", fits anyone's text
_MOST_BREAKS, _LONGEST = 40, 2000


class Field(NamedTuple):
    before: str
    name: str | None  # None after the last. Those of `pl.format` are numbered from 0
    spec: str


class _Reading(NamedTuple):
    letters: int  # of the English that were found in the catalogue
    text: str


_Read = Callable[[str], _Reading | None]


def fields_of(template: str) -> list[Field]:
    numbers = map(str, itertools.count())
    parsed = Formatter().parse(template)
    return [Field(text, next(numbers) if name == "" else name, spec or "") for text, name, spec, _ in parsed]


class Catalogue(GNUTranslations):
    _catalog: dict[str | tuple[str, int], str]

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._read, self._read_if_ours = lru_cache(20_000)(self._any_text), lru_cache(20_000)(self._only_ours)

    def gettext(self, message: str) -> str:
        is_filled_in = message not in self._catalog and len(message) <= _LONGEST
        return self._read(message).text if is_filled_in else super().gettext(message)

    def ngettext(self, one: str, many: str, count: int) -> str:
        """Chinese and Japanese have no plural."""
        return super().gettext(one if count == 1 else many)

    def _only_ours(self, text: str) -> _Reading | None:
        """An entry, a template that is surely meant, or a list of those."""
        if text and text in self._catalog:
            return _Reading(_count_letters(text), self._catalog[text])
        if _PLAINLY_A_VALUE.fullmatch(text):
            return _Reading(0, text)
        listed = self._in_parts(text, _SEPARATOR, self._read_if_ours)
        return _best((*listed, *self._by_templates(text, self._choose_strictly)))

    def _any_text(self, text: str) -> _Reading:
        """Between our sentences there may be a command, and before one a path."""
        whole = self._read_if_ours(text) or _best(self._by_templates(text, self._choose_loosely))
        best = _best((*self._in_parts(text, _SENTENCE_END, self._read), *filter(None, [whole])))
        return best if best and best.letters else _Reading(0, text)

    def _choose_strictly(self, letters: int) -> _Read:
        return self._read_value if letters >= _TELLING_LETTERS else self._read_if_ours

    def _choose_loosely(self, letters: int) -> _Read:
        return self._read_if_a_name if letters else self._read_value

    def _read_if_a_name(self, text: str) -> _Reading | None:
        return self._read_if_ours(text) or (None if _PROSE.search(text) else _Reading(0, text))

    def _read_value(self, text: str) -> _Reading:
        """A single word is likely to be the user's own."""
        return (self._read_if_ours(text) if " " in text else None) or _Reading(0, text)

    def _in_parts(self, text: str, separator: re.Pattern[str], read: _Read) -> Iterator[_Reading]:
        unquoted = re.sub(r'"[^"]*"', lambda found: "_" * len(found[0]), text)
        breaks = list(separator.finditer(unquoted))
        for found in breaks if len(breaks) <= _MOST_BREAKS else ():
            if (first := read(text[: found.start()])) and (rest := read(text[found.end() :])):
                is_closed = first.text.endswith(("。", "？")) and found[0] == " "
                gap = "" if is_closed else self._catalog.get(found[0], found[0])
                yield _Reading(first.letters + rest.letters, first.text + gap + rest.text)

    def _by_templates(self, text: str, choose: Callable[[int], _Read]) -> Iterator[_Reading]:
        """`choose` says how to read the values of a template with so many letters."""
        for word in dict.fromkeys((*_WORD.findall(text), "")):
            for template, fields in self._templates.get(word, ()):
                if all(field.before in text for field in fields) and (found := re.fullmatch(_pattern(fields), text)):
                    yield from self._fill(template, fields, found.groups(), choose)

    def _fill(
        self, template: str, fields: list[Field], texts: tuple[str, ...], choose: Callable[[int], _Read]
    ) -> Iterator[_Reading]:
        letters, values = sum(_count_letters(field.before) for field in fields), {}
        for field, text in zip((field for field in fields if field.name), texts, strict=True):
            is_quoted = field.before.endswith('"')
            value = _Reading(0, text) if is_quoted else choose(letters)(text)
            if not value or (text.count('"') % 2 and not is_quoted):  # it would end inside a quotation
                return
            values[field.name] = value
        parts = fields_of(self._catalog[template])
        filled = "".join(part.before + (values[part.name].text if part.name else "") for part in parts)
        inner = sum(item.letters for item in values.values())
        # A few letters around a sentence of ours may be part of a name that it starts with, and count against it.
        yield _Reading(inner - 1 if inner and 0 < letters < _TELLING_LETTERS else inner + letters, filled)

    @cached_property
    def _templates(self) -> dict[str, list[tuple[str, list[Field]]]]:
        """By their longest word."""
        index = defaultdict(list)
        for template in (key for key in self._catalog if isinstance(key, str) and re.search("{[\\w}]", key)):
            fields = fields_of(template)
            if fixed := " ".join(field.before for field in fields if field.before):
                index[max(_WORD.findall(fixed), key=len, default="")].append((template, fields))
        return index


def _best(readings: Iterable[_Reading]) -> _Reading | None:
    """The one that leaves the least in English."""
    return max(readings, key=lambda reading: reading.letters, default=None)


def _pattern(fields: list[Field]) -> str:
    def value(field: Field) -> str:
        return f"({_NUMBER if field.spec else '.+?'})" if field.name else ""

    return "".join(re.escape(field.before) + value(field) for field in fields)


def _count_letters(text: str) -> int:
    return sum(map(len, _WORD.findall(text)))
