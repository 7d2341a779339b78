"""The language that a text plainly is: by its script, or else by py3langid. Where it is not plain, there is none."""

from collections import Counter
from functools import cache
from typing import Any

import polars as pl

from tts_datacheck.rules.text import HAN, HANGUL, KANA, are_phonemes, share_of

MOST = 0.8  # of the rows, for a language to be the set's
_SURE = 0.8  # under this, py3langid mistakes neighbours for each other; docs/known.md has the figures
_SCRIPT_SHARE = 0.3
_LONGEST_KANJI_ROW = 11  # Japanese seldom goes on for longer without kana
_CANTONESE = "[嘅咗喺唔哋嘢冇佢啲]"
_ENGLISH = r"(?i)\b(the|and|that|this|with|you|your|have|from|they|were|what|which|would)\b"
_POOLED_WORDS = 400
_HAN_ONLY, _ALPHABET = "han", "alphabet"
_TEXT = pl.col("text")


def commonest_language(texts: pl.Series) -> str | None:
    """Quick, as it reads the rows of one script together."""
    return prevailing(_by_script(texts)["language"])


def language_of_each(texts: pl.Series) -> pl.Series:
    """A row that says little is in the language of the others, unless the set mixes languages of its script."""
    rows = _by_script(texts)
    usual = rows.filter(script=_ALPHABET)["language"]
    is_english = _TEXT.str.contains(_ENGLISH) & (pl.col("language") == "en")
    unread = rows.filter((pl.col("script") == _ALPHABET) & ~is_english.fill_null(False))["text"].unique()
    sure = {} if are_phonemes(rows) else {text: _identified(text) for text in unread}
    own = (
        pl.when(is_english).then("language").otherwise(_TEXT.replace_strict(sure, default=None, return_dtype=pl.String))
    )
    is_mixed = (own != pl.col("language")).sum() > (1 - MOST) / 2 * len(usual)
    is_unknown = is_mixed & (pl.col("script") == _ALPHABET)
    return rows.select(pl.coalesce(own, pl.when(~is_unknown).then("language")).alias("language")).to_series()


def prevailing(languages: pl.Series) -> str | None:
    counts = Counter(languages).most_common(1)
    return counts[0][0] if counts and counts[0][1] >= MOST * len(languages) else None


def _by_script(texts: pl.Series) -> pl.DataFrame:
    """Each row's script, and the language of that script's rows as a whole."""
    is_east_asian = share_of(HAN + KANA + HANGUL) >= _SCRIPT_SHARE
    script = pl.coalesce(
        pl.when(is_east_asian & _TEXT.str.contains(f"[{HANGUL}]")).then(pl.lit("ko")),
        pl.when(is_east_asian & _TEXT.str.contains(f"[{KANA}]")).then(pl.lit("ja")),
        pl.when(is_east_asian).then(pl.lit(_HAN_ONLY)),
        pl.when(_TEXT.str.contains(r"\p{L}")).then(pl.lit(_ALPHABET)),
    )
    rows = texts.cast(pl.String).to_frame("text").with_columns(script=script)
    han = _TEXT.replace_strict(_han_languages(rows), default=None, return_dtype=pl.String)
    pooled = pl.lit(_pooled_language(rows.filter(script=_ALPHABET)), pl.String)
    script = pl.col("script")
    language = pl.when(script == _HAN_ONLY).then(han).when(script == _ALPHABET).then(pooled).otherwise(script)
    rows = rows.with_columns(language=language)
    usual = pl.lit(prevailing(rows.filter(script.is_not_null())["language"]), pl.String)
    return rows.with_columns(language=pl.when(script.is_null()).then(usual).otherwise("language"))


def _han_languages(rows: pl.DataFrame) -> dict[str, str | None]:
    """Characters without kana are Chinese, or a short line of a Japanese set."""
    texts, with_kana = rows.filter(script=_HAN_ONLY)["text"], rows.filter(script="ja").height
    chinese = "yue" if 3 * texts.str.contains(_CANTONESE).sum() > len(texts) else "zh"
    if 10 * with_kana < len(texts) and _cannot_be_japanese("".join(texts.head(_POOLED_WORDS))):
        return dict.fromkeys(texts, chinese)
    otherwise = "ja" if with_kana > 2 * len(texts) else None
    return {text: chinese if _cannot_be_japanese(text) else otherwise for text in texts}


def _cannot_be_japanese(text: str) -> bool:
    letters = "".join(filter(str.isalpha, text))
    return len(letters) > _LONGEST_KANJI_ROW or b"?" in letters.encode("cp932", "replace")


def _pooled_language(rows: pl.DataFrame) -> str | None:
    if rows.is_empty() or are_phonemes(rows):
        return None
    texts = rows["text"]
    if 2 * texts.str.contains(_ENGLISH).sum() > len(texts):  # which spares most scans half a second for the model
        return "en"
    spread = texts.gather_every(len(texts) // _POOLED_WORDS + 1)
    return _identified(" ".join(list(dict.fromkeys(" ".join(spread).lower().split()))[:_POOLED_WORDS]))


def _identified(text: str) -> str | None:
    language, confidence = _identifier().classify(text)
    return str(language) if confidence >= _SURE and language != "zxx" else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
