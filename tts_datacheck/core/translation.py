"""Which language the user reads, and our words in it. JSON, lists and records stay English."""

import locale
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import NullTranslations
from pathlib import Path

from tts_datacheck.core.catalogue import Catalogue
from tts_datacheck.core.messages import translate

ENGLISH = "en"
LANGUAGES = {ENGLISH: "English", "zh_CN": "简体中文", "ja": "日本語"}
SAMPLES = {ENGLISH: "", "zh_CN": "训练", "ja": "学習します"}  # which the code page of no other language has
FOLDER = Path(__file__).parents[1] / "locale"
_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # in gettext's order
_IN_USE: ContextVar[str | None] = ContextVar("language", default=None)


def negotiate(preferred: Iterable[str]) -> str | None:
    """The first that we have, whatever its region. Traditional Chinese is nearer to Simplified than to English."""
    ours = {code[:2]: code for code in LANGUAGES}
    asked = (re.split(r"[^a-z]", name.strip().lower())[0] for name in preferred)
    return next((ours[language] for language in asked if language in ours), None)


def chosen_language() -> str | None:
    return negotiate([os.environ.get("DATACHECK_LANG", "")])


def _system_languages() -> list[str]:
    if named := next(filter(None, map(os.environ.get, _VARIABLES)), None):
        return named.split(":")
    if sys.platform == "win32":
        import ctypes

        return [locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")]
    return []


def language() -> str:
    return _IN_USE.get() or chosen_language() or negotiate(_system_languages()) or ENGLISH


@contextmanager
def using(code: str) -> Iterator[None]:
    """For this thread, as each request to the app may have its own."""
    token = _IN_USE.set(code)
    try:
        yield
    finally:
        _IN_USE.reset(token)


@cache
def catalogue(code: str) -> NullTranslations:
    if code == ENGLISH:
        return NullTranslations()
    with (FOLDER / f"{code}.mo").open("rb") as file:
        return Catalogue(file)


def localised(text: str) -> str:
    """Words of ours, in the user's language."""
    return text if not text or (code := language()) == ENGLISH else translate(text, catalogue(code))
