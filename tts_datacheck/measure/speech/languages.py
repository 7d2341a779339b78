"""Whisper's code for a language, from the many ways in which lists and people write one."""

import re

NAMES = {
    "ar": "Arabic",
    "cs": "Czech",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "hi": "Hindi",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "sv": "Swedish",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "vi": "Vietnamese",
    "yue": "Cantonese",
    "zh": "Chinese",
}
WELL_HEARD = ("de", "en", "es", "fr", "ja", "ko", "pt", "zh")  # the default model was measured in these
LEAST_ODDS = 0.6  # under this, a detected language is a guess; in doubt, Whisper tends to say English
_ALIASES = {name.lower(): code for code, name in NAMES.items()} | {
    "auto": "",
    "mix": "",
    "cmn": "zh",
    "cn": "zh",
    "eng": "en",
    "jp": "ja",
    "kr": "ko",
    "mandarin": "zh",
    "nb": "no",
    "sp": "es",
    "中文": "zh",
    "日本語": "ja",
    "한국어": "ko",
}


def code(language: str) -> str:
    """`JP`, `en-us`, `ZH_MIX_EN` and `Korean` are all understood. Whether a model knows the result is its to say."""
    first = re.split(r"[-_ ]", language.strip().lower().removeprefix("all_"))[0]
    return _ALIASES.get(first, first)


def name(language: str) -> str:
    return NAMES.get(language, f'the language "{language}"')
