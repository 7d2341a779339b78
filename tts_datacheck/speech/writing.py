"""Chinese and Japanese as people write them. Whisper mixes the two Chinese scripts, and often leaves out marks."""

import re
from collections.abc import Callable
from functools import cache

_FULL_WIDTH = {
    "zh": str.maketrans(",﹐.?!:;()", "，，。？！：；（）"),
    "ja": str.maketrans(",﹐.?!:;()", "、、。？！：；（）"),
}
LANGUAGES = tuple(_FULL_WIDTH)
# Shown a sentence with marks, Whisper writes marks too.
HINTS = {"zh": "以下是普通话的句子。", "ja": "はい、以下は日本語の文です。"}
_HAN = "[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_LETTER = f"(?:{_HAN}|[\u3005\u3041-\u30fa\u30fc])"  # or kana
_BRACKETS = "⟦⟧"  # around the words in which a transcript differs
_PRONOUNS = str.maketrans("妳牠", "你它")  # OpenCC leaves these Traditional forms
# It leaves 著 too, which is 着 except where it is read zhù. Its table for Taiwan would spoil 原著 and 土著.
_PARTICLE = re.compile(
    "(?<![显原土名卓巨专遗昭编译所])(?<!(?<![讨谈议争])论)(?<!(?<![配结混符迎])合)著(?![名称作述者录]|书立)"
)
# Not the marks of "3.5", "1,000", "12:30", "U.S." or "example.com".
_MARK = re.compile(r" *([﹐?!;()，、。？！]|(?<!\d)[,:]|[,:](?!\d)|(?<!\.[A-Z])\.(?![A-Za-z0-9])) *")
_PAUSE = re.compile(f"({_LETTER}⟧?) +(?=[{_BRACKETS}]*{_LETTER})")
_OPEN_END = re.compile(rf"[^\W_][{_BRACKETS}]*$")


def write(heard: str, language: str, is_traditional: bool = False) -> str:
    """With full-width marks and a closing one, and Chinese in one script. Other languages stay as they are."""
    if language not in LANGUAGES or not re.search(_LETTER, heard):
        return heard
    text = _punctuate(heard, language)
    return _in_script(text, is_traditional) if language == "zh" else text


def count_traditional(text: str) -> int:
    """Its characters that only Taiwan's character set has, less those that only the mainland's has.

    Converting would not tell: 台 and 里 have Traditional forms, and are at home in Traditional text too.
    """
    han = "".join(re.findall(_HAN, text))
    traditional, simplified = (len(han.encode(charset, "ignore")) // 2 for charset in ("big5", "gb2312"))
    return traditional - simplified


def _punctuate(text: str, language: str) -> str:
    """Where Whisper writes no marks, it shows a pause by a space."""
    marks = _FULL_WIDTH[language]
    text = _PAUSE.sub(r"\1,", re.sub(r"\.{3,}", "……", text))
    text = _MARK.sub(lambda found: found[1].translate(marks), text)
    return f"{text}。" if _OPEN_END.search(text) else text


def _in_script(text: str, is_traditional: bool) -> str:
    """A character's form depends on its word, which a bracket may part."""
    simplified = _simplify(re.sub(f"[{_BRACKETS}]", "", text))
    converted = iter(_converter("s2tw")(simplified) if is_traditional else simplified)
    return "".join(sign if sign in _BRACKETS else next(converted, "") for sign in text) + "".join(converted)


def _simplify(text: str) -> str:
    simplified = _converter("t2s")(text).translate(_PRONOUNS)
    was_simplified = simplified == text and count_traditional(text) < 0  # so its 著 is meant
    return simplified if was_simplified else _PARTICLE.sub("着", simplified)


@cache
def _converter(way: str) -> Callable[[str], str]:
    """These ways change characters only, and never one word for another."""
    from opencc import OpenCC

    # Those dictionaries give forms so rare that fonts and the trainers' vocabularies lack them.
    convert: Callable[[str], str] = OpenCC(way, include_tofu_risk_dictionaries=False).convert
    return convert
