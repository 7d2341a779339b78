"""Our words on a page, in the reader's language: for its templates, and for its scripts."""

import json
import re
from collections.abc import Iterable, Iterator

import polars as pl
from markupsafe import Markup, escape

from tts_datacheck.core import translation, words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Scan
from tts_datacheck.core.translation import said
from tts_datacheck.report import summary

_IN_A_SCRIPT = re.compile(r'\bt\(("(?:[^"\\]|\\.)*")')
_MOST_DETAILS = 300  # of one finding, the worst first. Each costs time and space in every language


def say(template: str, /, **values: object) -> Markup:
    """A template's `_`. Unlike a `Message`, it can hold a link."""
    own = translation.catalogue(translation.language()).gettext(template)
    return escape(own).format(**{name: _shown(value) for name, value in values.items()})


def _shown(value: object) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return words.printable(said(value) if isinstance(value, Message) else value)


def templates_in(script: str) -> list[str]:
    """What it passes to `t`."""
    return list(map(json.loads, _IN_A_SCRIPT.findall(script)))


def for_scripts(script: str, texts: Iterable[str] = ()) -> dict[str, str]:
    """By their English: a script's own templates, and the `texts` of ours that it is given."""
    if translation.language() == translation.ENGLISH:
        return {}
    catalogue = translation.catalogue(translation.language())
    return {text: said(text) for text in texts} | {item: catalogue.gettext(item) for item in templates_in(script)}


def texts_of_review(scan: Scan, reasons: Iterable[str] = ()) -> Iterator[str]:
    """`reasons` are why a plan sets rows aside."""
    yield from _distinct(pl.Series(list(reasons), dtype=pl.String))
    yield from filter(None, [scan.phonemiser])
    for finding in scan.findings:
        yield from (finding.message, summary.title_of(finding.rule))
        yield from _distinct(finding.hits["detail"]) if finding.hits.height and not finding.has_excerpts else ()
    yield from _distinct(scan.rows["aside"]) if "aside" in scan.rows else ()


def _distinct(texts: pl.Series) -> pl.Series:
    return texts.drop_nulls().unique(maintain_order=True).head(_MOST_DETAILS)
