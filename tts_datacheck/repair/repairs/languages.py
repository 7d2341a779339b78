"""Spells each language as the trainer does."""

import re

import polars as pl

from tts_datacheck.core.results import Action
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.repair.repairs.symbols import WRONG_SYMBOLS
from tts_datacheck.rules import text

_LANGUAGES = (
    ("ZH", "CN", "CHINESE", "MANDARIN", "CMN", "ZHO"),
    ("JA", "JP", "JAPANESE", "JPN"),
    ("EN", "ENGLISH", "ENG"),
    ("KO", "KR", "KOREAN", "KOR"),
    ("YUE", "CANTONESE"),
    ("ES", "SPANISH"),
    ("FR", "FRENCH"),
)


@repair(
    cures={"Corrects the code's case and spelling, and else sets the row aside.": [text.unknown_language]},
    done={Action.CORRECT_LANGUAGE: counted("Corrected the language of {}", "row")},
    suspect=WRONG_SYMBOLS,
)
def correct_languages(draft: Draft) -> None:
    known = draft.setup.needs.languages
    if draft.is_fork or not known:
        return
    codes = draft.rows["language"].drop_nulls().unique()
    if spelt := {code: _language(code, known) for code in codes if code not in known}:
        value = pl.col("language").replace_strict(spelt, default=None, return_dtype=pl.String)
        draft.change("language", value, Action.CORRECT_LANGUAGE, "the trainer spells this language another way")


def _language(code: str, known: tuple[str, ...]) -> str | None:
    tidy = code.strip().upper()
    family = next((names for names in _LANGUAGES if re.split("[-_]", tidy)[0] in names), ())
    return next((name for name in (tidy, *family) if name in known), None)
