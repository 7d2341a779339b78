"""Writes a transcript's numbers as they were spoken: "1462" may be a year, a count or four digits.

Whisper's own spelling of a number is poor, as it has learnt to write digits. So the language's readings of the number
are each scored on the clip. Its spelling serves only for what has no such list, as "5km" and "3/4".
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from babel import localedata
from babel.units import format_unit

from tts_datacheck.audio.decode import Samples
from tts_datacheck.rules.text import NOT_READ_OUT
from tts_datacheck.speech import spelling
from tts_datacheck.speech.probes import LONGEST_SECONDS
from tts_datacheck.speech.recogniser import Batch, Recogniser
from tts_datacheck.speech.transcript_check import strip_typography

_SIGNS = "$€£¥%‰°#№+"
_SPACED_LETTER = r"[^\W\d\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
# With all that clings to it, so that no part of "A4" or "3/4" is rewritten alone.
_NUMBER = re.compile(
    rf"{NOT_READ_OUT}|(?P<number>(?:[{_SIGNS}]|{_SPACED_LETTER})*\d"
    rf"(?:[.,:/\xa0\u202f]?\d| 000\b|{_SPACED_LETTER}| ?[%‰°€]|[{_SIGNS}])*)"
)
_WHOLE = re.compile(r"(\d{1,12}|\d{1,3}(?:[.,\xa0\u202f ]\d{3}){1,3})(st|nd|rd|th|s|e|er|re|ème|º|ª)?")
_DECIMAL = re.compile(r"\d{1,9}[.,]\d{1,4}")
_PRICE_OR_TIME = re.compile(r"\d+[.,:]\d\d?")  # also "three fifty", "one and a half" or "half past ten"
_ORDINALS_END_IN_A_STOP = ("cs", "da", "de", "fi", "hu", "no", "pl", "tr")
_MONEY = {"$": "dollar", "£": "pound", "€": "euro"}
_MOST_READINGS, _MOST_NUMBERS = 24, 8
_MARGIN = 1.0  # by which the best reading must lead one that sounds otherwise
_OPEN, _CLOSE = "⟦", "⟧"


def has_numbers(text: str) -> bool:
    return any(found["number"] for found in _NUMBER.finditer(text))


def mark_as_spoken(recogniser: Recogniser, clip: Samples, text: str, language: str) -> str:
    """The text with the words for its numbers in ⟦ ⟧. A number that is in doubt stays as it is."""
    found = [item for item in _NUMBER.finditer(text) if item["number"]][:_MOST_NUMBERS]
    listener = _Listener(Batch(recogniser, [clip], LONGEST_SECONDS), text, language)
    for item in reversed(found):
        before, after = text[: item.start()], text[item.end() :]
        if words := listener.choose(before, item[0], after):
            text = _put(before, words, after, language)
    return text


def unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def _put(before: str, words: str, after: str, language: str) -> str:
    if not spelling.word_gap(language):
        before, after = before.rstrip(" "), after.lstrip(" ")
    if words.endswith("."):  # the stop was the ordinal's
        words, after = words[:-1], after[1:]
    starts_sentence = re.search(r"(^|[.!?]\s)\W*$", before) and not (before + after).islower()
    return f"{before}{_OPEN}{words[0].upper() + words[1:] if starts_sentence else words}{_CLOSE}{after}"


class _Listener:
    def __init__(self, clip: Batch, text: str, language: str) -> None:
        self.clip, self.text, self.language = clip, text, language

    @cached_property
    def with_digits(self) -> str:
        return self.clip.transcribe([self.language], digits=True)[0].text

    @cached_property
    def in_words(self) -> str:
        return self.clip.transcribe([self.language], digits=False)[0].text

    def choose(self, before: str, number: str, after: str) -> str | None:
        may_be_ordinal = self.language in _ORDINALS_END_IN_A_STOP and bool(re.match(r"\. \w", after))
        readings = list_readings(number, self.language, may_be_ordinal)
        if not readings or (number[0] in _MONEY and re.match(" [bm]illion", after)):  # the unit comes after that
            return self._as_heard(number)
        if _PRICE_OR_TIME.fullmatch(number) and not _has_any(self.in_words, readings):
            return self._as_heard(number)
        if not self._is_said(number, readings):
            return None
        sentences = [unmarked(_put(before, words, after, self.language)) for words in readings]
        bare = [strip_typography(re.sub(NOT_READ_OUT, " ", sentence)) for sentence in sentences]
        ranked = sorted(zip(map(sum, self.clip.scores(bare, self.language)), readings, strict=True), reverse=True)
        return ranked[0][1] if len(ranked) == 1 or ranked[0][0] - ranked[1][0] >= _MARGIN else None

    def _is_said(self, number: str, readings: list[str]) -> bool:
        """The best reading of a number that was never spoken would only hide the slip."""
        digits = re.sub(r"\D", "", number)
        runs = re.findall(r"\d+", self.with_digits) + re.findall(
            r"\d+", re.sub(r"(?<=\d)[.,\s-](?=\d)", "", self.with_digits)
        )
        return digits in runs or _has_any(self.with_digits, readings) or _has_any(self.in_words, readings)

    def _as_heard(self, number: str) -> str | None:
        """The words in its place, if they hold a reading of each of its parts."""
        for difference in spelling.differences(self.text, self.in_words):
            if [token.letters for token in difference.given] == [spelling.letters(number)] and difference.heard:
                heard = self.in_words[difference.heard[0].start : difference.heard[-1].end].strip('.,;:!?"')
                parts = (list_readings(part, self.language) for part in re.findall(r"[1-9]\d*", number))
                if not has_numbers(heard) and all(_has_any(heard, readings) for readings in parts):
                    return heard
        return None


def _has_any(heard: str, readings: list[str]) -> bool:
    return any(spelling.letters(words) in spelling.letters(heard) for words in readings)


def list_readings(number: str, language: str, may_be_ordinal: bool = False) -> list[str]:
    """No two that sound alike. An ordinal that takes the place of the stop after it ends in one."""
    engine = _engine(language)
    readings: dict[str, str] = {}
    for words in _read(engine, number, language, may_be_ordinal) if engine else ():
        if not re.search(r"[\d%]", words):
            readings.setdefault(spelling.letters(words), words)
    return list(readings.values())[:_MOST_READINGS]


def _read(engine: Any, number: str, language: str, may_be_ordinal: bool) -> Iterator[str]:
    if _DECIMAL.fullmatch(number):
        yield from _by_rules(engine, number.replace(",", "."), "cardinal")
    yield from _read_with_sign(engine, number, language)
    if not (whole := _WHOLE.fullmatch(number)):
        return
    digits, ending = re.sub(r"\D", "", whole[1]), whole[2]
    if ending == "s":
        decades = _by_rules(engine, digits, "numbering-year") if language == "en" and digits.endswith("0") else ()
        yield from (re.sub("y$", "ie", words) + "s" for words in decades)
    elif ending:
        yield from _by_rules(engine, digits, "ordinal")
    else:
        yield from (f"{words}." for words in _by_rules(engine, digits, "ordinal") if may_be_ordinal)
        yield from _read_plain(engine, digits, language)


def _read_with_sign(engine: Any, number: str, language: str) -> Iterator[str]:
    if number.endswith("%") and localedata.exists(language):
        counts = list_readings(number[:-1].strip(), language)
        yield from (format_unit(words, "concentr-percent", locale=language) for words in counts)
    elif language == "en" and re.fullmatch(r"[$£€][\d,]+", number):
        unit = _MONEY[number[0]] + ("" if number[1:] == "1" else "s")
        yield from (f"{words} {unit}" for words in list_readings(number[1:], language))
    elif language == "en" and (clock := re.fullmatch(r"(\d\d?):([1-5]\d)", number)):
        yield " ".join(engine.format_number(int(part)).text for part in clock.groups())


def _read_plain(engine: Any, digits: str, language: str) -> Iterator[str]:
    def in_parts(parts: list[str]) -> str:
        return spelling.word_gap(language).join(engine.format_number(int(part)).text for part in parts)

    if not (len(digits) > 1 and int(digits[0]) == 0):
        counts = list(_by_rules(engine, digits, "numbering", "cardinal"))
        yield from counts
        if language == "en":
            yield from (f"a {words[4:]}" for words in counts if re.match("one (hundred|thousand|million)", words))
            yield from _by_rules(engine, digits, "ordinal") if int(digits) <= 31 else ()  # "May 5"
            if len(digits) in (3, 4) and int(digits[-2]):
                yield in_parts([digits[:-2], digits[-2:]])
    if len(digits) > 2 or int(digits[0]) == 0:
        yield in_parts(list(digits))
        yield in_parts(list(digits)).replace("zero", "oh")


def _by_rules(engine: Any, number: str, *kinds: str) -> Iterator[str]:
    from unicode_rbnf.engine import RbnfError

    starts = tuple(f"spellout-{kind}" for kind in kinds)
    for name, rules in engine.rulesets.items():
        if name.startswith(starts) and not rules.is_private and "financial" not in name:
            with suppress(RbnfError, ArithmeticError):
                yield engine.format_number(number, ruleset_names=[name]).text.replace(",", "")


@cache
def _engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
