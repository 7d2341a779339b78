"""One code for each language, from the many ways in which lists, trainers and people write it."""

import re
from collections.abc import Sequence
from functools import cache
from gettext import NullTranslations

from tts_datacheck.core.messages import Message

QUESTION = "Which language is spoken? The transcripts do not show it. Name it with --language, as in --language de."
USUAL_CODE = re.compile(r"(?i)(en|zh|ja|jp|ko|kr|yue|de|fr|es|it|pt|ru)([-_]\w\w)?")
# Most lists name one of these, and then need not wait for Babel's tables.
_USUAL = ("de", "en", "es", "fr", "ja", "ko", "yue", "zh")
# Trainers write some languages as their countries. Whisper has one Norwegian, and older codes for two languages.
_ALIASES = {
    "cn": "zh",
    "cmn": "zh",
    "mandarin": "zh",
    "mandarin chinese": "zh",
    "jp": "ja",
    "kr": "ko",
    "sp": "es",
    "한국어": "ko",
}
_ALIASES |= {"nb": "no", "nob": "no", "no": "no", "tl": "tl", "fil": "tl", "jw": "jw", "jv": "jw"}
_LATIN_AMERICA = "ar bo cl co cr cu do ec gt hn mx ni pa pe pr py sv us uy ve"
# For a region that a trainer has no word of its own for.
_NEAREST = {f"es-{region}": "es-419" for region in _LATIN_AMERICA.split()} | {"en-ca": "en-us", "en-ph": "en-us"}
_TRADITIONAL = ("hant", "traditional", "tw", "taiwan", "hk", "mo")
_NAMED_IN = ("ja", "zh", "en")


@cache
def code(label: str) -> str | None:
    """`JP`, `en-us`, `ZH_MIX_EN`, `deu` and `Korean` are all understood. None for what is no language."""
    spelt = label.strip().lower().removeprefix("all_").replace("_", "-")
    if re.match(r"zh(-hant)?-(yue|hk|mo)\b", spelt):
        return "yue"
    first = re.split(r"[-(,]", spelt)[0].strip()
    return first if first in _USUAL else _ALIASES.get(first) or _codes().get(first)


def code_in_list(label: str) -> str | None:
    """Almost any three letters, such as `sad`, are some small language's code. In a list they seldom mean it."""
    language = code(label)
    return language if language and (len(language) == 2 or language in _USUAL) else None


class _Name(Message):
    """Babel has it in every language."""

    def translated(self, catalogue: NullTranslations) -> str:
        return _names(catalogue.info().get("language", "en")).get(str(self.values["key"]), self)


def is_traditional(label: str | None) -> bool:
    """Whether it asks for Chinese in Traditional characters, as `zh-TW` and `zh-Hant` do."""
    parts = set(re.findall("[a-z]+", (label or "").lower()))
    return not parts.isdisjoint(_TRADITIONAL) and "hans" not in parts and code(label or "") == "zh"


def name(language: str) -> str:
    key = {"tl": "fil", "jw": "jv"}.get(language, language)
    if key in _names("en"):
        return _Name("{name}", name=_names("en")[key], key=key)
    return Message('the language "{language}"', language=language)


def offered() -> list[str]:
    """For a user to choose from: all that have a code of two letters, and Cantonese."""
    return sorted({"yue", "tl", *(code(key) or key for key in _names("en") if len(key) == 2)})


def among(label: str, known: Sequence[str]) -> str | None:
    """A trainer's own word for this language: with the label's region if it has that, and else its first."""
    language, spelt = code(label), label.strip().lower().replace("_", "-")
    own = {word.lower().replace("_", "-"): word for word in reversed(known)}
    if "-" in spelt and (regional := own.get(spelt) or own.get(_NEAREST.get(spelt, "")) or own.get(language or "")):
        return regional
    return next((word for word in known if language and code(word) == language), None)


@cache
def _names(locale: str) -> dict[str, str]:
    from babel import Locale

    return {key: value for key, value in Locale.parse(locale).languages.items() if "_" not in key}


@cache
def _codes() -> dict[str, str]:
    from babel.core import get_global

    by_name = {value.lower(): key for locale in _NAMED_IN for key, value in _names(locale).items()}
    longer = {key: value.partition("_")[0] for key, value in get_global("language_aliases").items()}
    found = by_name | {key: key for key in _names("en")} | longer
    return {key: _ALIASES.get(value, value) for key, value in found.items() if value not in ("und", "mul", "zxx")}
