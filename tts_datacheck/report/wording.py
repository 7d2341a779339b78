"""Our words on a page, in the reader's language: for its templates, and for its scripts."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator

import polars as pl
from markupsafe import Markup, escape

from tts_datacheck.core import translation, words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Scan
from tts_datacheck.core.translation import localised
from tts_datacheck.report import summary

_IN_A_SCRIPT = re.compile(r'\bt\(("(?:[^"\\]|\\.)*")')
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"  # as in common.js, which also knows the stand-ins
_STAND_IN = 987_650_000
_MOST_WORDINGS = 2000  # each costs time and space in every language


def say(template: str, /, **values: object) -> Markup:
    """A template's `_`. Unlike a `Message`, it can hold a link."""
    own = translation.catalogue(translation.language()).gettext(template)
    return escape(own).format(**{name: _shown(value) for name, value in values.items()})


def _shown(value: object) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return words.printable(localised(value) if isinstance(value, Message) else value)


def templates_in(script: str) -> list[str]:
    """What it passes to `t`."""
    return list(map(json.loads, _IN_A_SCRIPT.findall(script)))


def for_scripts(script: str, texts: Iterable[str] = ()) -> dict[str, str]:
    """By their English: a script's own templates, and the `texts` of ours that it is given."""
    if translation.language() == translation.ENGLISH:
        return {}
    catalogue = translation.catalogue(translation.language())
    return {text: localised(text) for text in texts} | {item: catalogue.gettext(item) for item in templates_in(script)}


def texts_of_review(scan: Scan, reasons: Iterable[str] = ()) -> Iterator[str]:
    """`reasons` are why a plan sets rows aside."""
    yield from filter(None, [scan.phonemiser])
    yield from (text for item in scan.findings for text in (item.message, summary.title_of(item.rule)))
    details = (item.hits["detail"] for item in scan.findings if item.hits.height and not item.has_excerpts)
    aside = scan.rows.select("^aside$").get_columns()
    yield from _wordings(pl.concat([pl.Series(list(reasons), dtype=pl.String), *aside, *details]))


def _wordings(details: pl.Series) -> Iterator[str]:
    """One text for all that differ only in their numbers. The page puts each row's own back for the stand-ins."""
    text = pl.col("text")
    table = details.drop_nulls().unique(maintain_order=True).to_frame("text")
    alike = table.group_by(wording=text.str.replace_all(_NUMBER, "0"), maintain_order=True).agg(text)
    for texts in alike["text"].head(_MOST_WORDINGS):
        yield texts[0] if len(texts) == 1 else _with_stand_ins(texts)


def _with_stand_ins(texts: pl.Series) -> str:
    """A number that all of them have may be a part of the sentence, and stays."""
    numbers, places = texts.str.extract_all(_NUMBER), itertools.count()

    def stand_in(found: re.Match[str]) -> str:
        place = next(places)
        return found[0] if numbers.list.get(place).n_unique() == 1 else str(_STAND_IN + place)

    return re.sub(_NUMBER, stand_in, texts[0])
