"""The language that a text plainly is: by its script, or else by py3langid. Where it is not plain, there is none."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import polars as pl

from tts_datacheck.rules.text import ENGLISH, HAN, HANGUL, KANA, are_phonemes, share_of

Known = dict[str, str | None]  # what the model said of each text. It takes half a second to load
MOST = 0.8  # of the rows, for a language to be the set's
_SURE = 0.8  # under this, py3langid mistakes neighbours for each other; docs/results.md has the figures
_SCRIPT_SHARE = 0.3
_MOST_KANJI = 30  # Japanese does not go on for longer without kana
_CANTONESE = "[嘅咗喺唔哋嘢冇佢啲]"
_CHINESE_WORDS = re.compile("[的是我你他她們這嗎呢吧很]")
_POOLED_WORDS = 400
_HAN_ONLY, _ALPHABET = "han", "alphabet"
_TEXT, _SCRIPT = pl.col("text"), pl.col("script")


def commonest_language(texts: pl.Series) -> str | None:
    """Quick, as it reads the rows of one script together."""
    return prevailing(_by_script(texts)["language"])


def language_of_each(texts: pl.Series, known: Known | None = None) -> pl.Series:
    """A row that says little is in the language of the others, unless the set mixes languages of its script."""
    rows = _by_script(texts)
    if are_phonemes(rows):
        return rows["language"]
    is_spelt, usual = _SCRIPT == _ALPHABET, pl.col("language")
    rows = rows.with_columns(own=pl.when(is_spelt & _TEXT.str.contains(ENGLISH) & (usual == "en")).then(usual))
    rows = _with_identified(rows, partial(_recall, {} if known is None else known))
    is_mixed = rows.select((pl.col("own") != usual).sum() > (1 - MOST) / 2 * is_spelt.sum()).item()
    found = frozenset(rows["own"].drop_nulls())
    if is_mixed or (len(found) > 1 and rows.select((is_spelt & usual.is_null()).any()).item()):
        rows = _with_identified(rows, partial(_choose, among=found)).with_columns(
            language=pl.when(~is_spelt).then(usual)
        )
    return rows.select(pl.coalesce("own", usual)).to_series()


def _with_identified(rows: pl.DataFrame, identify: Callable[[str], str | None]) -> pl.DataFrame:
    unread = rows.filter(pl.col("own").is_null(), script=_ALPHABET)["text"].unique()
    found = {text: identify(text) for text in unread}
    return rows.with_columns(own=pl.coalesce("own", _TEXT.replace_strict(found, default=None, return_dtype=pl.String)))


def _recall(known: Known, text: str) -> str | None:
    if text not in known:
        known[text] = _identify(text)
    return known[text]


def _choose(text: str, among: frozenset[str]) -> str | None:
    """The likeliest language is enough, if the set is known to have it and its other languages are far behind."""
    (best, odds), *others = _identifier().rank(text)
    rivals = sum(value for language, value in others if language in among)
    return str(best) if best in among and odds * (1 - _SURE) > _SURE * rivals else None


def east_asian_languages(texts: pl.Series) -> pl.Series:
    """By the script alone. Null for any other text."""
    return _with_scripts(texts)["language"]


def prevailing(languages: pl.Series) -> str | None:
    counts = Counter(languages).most_common(1)
    return counts[0][0] if counts and counts[0][1] >= MOST * len(languages) else None


def _by_script(texts: pl.Series) -> pl.DataFrame:
    """Each row's script, and the language of that script's rows as a whole."""
    rows = _with_scripts(texts)
    pooled = pl.lit(_pooled_language(rows.filter(script=_ALPHABET)), pl.String)
    rows = rows.with_columns(language=pl.when(_SCRIPT == _ALPHABET).then(pooled).otherwise("language"))
    usual = pl.lit(prevailing(rows.filter(_SCRIPT.is_not_null())["language"]), pl.String)
    return rows.with_columns(language=pl.when(_SCRIPT.is_null()).then(usual).otherwise("language"))


def _with_scripts(texts: pl.Series) -> pl.DataFrame:
    is_east_asian = share_of(HAN + KANA + HANGUL) >= _SCRIPT_SHARE
    script = pl.coalesce(
        pl.when(is_east_asian & _TEXT.str.contains(f"[{HANGUL}]")).then(pl.lit("ko")),
        pl.when(is_east_asian & _TEXT.str.contains(f"[{KANA}]")).then(pl.lit("ja")),
        pl.when(is_east_asian).then(pl.lit(_HAN_ONLY)),
        pl.when(_TEXT.str.contains(r"\p{L}")).then(pl.lit(_ALPHABET)),
    )
    rows = texts.cast(pl.String).to_frame("text").with_columns(script=script)
    han = _TEXT.replace_strict(_han_languages(rows), default=None, return_dtype=pl.String)
    return rows.with_columns(language=pl.when(_SCRIPT == _HAN_ONLY).then(han).when(_SCRIPT != _ALPHABET).then(_SCRIPT))


def _han_languages(rows: pl.DataFrame) -> dict[str, str | None]:
    """Characters without kana are Chinese, or a short line of a Japanese set."""
    texts, with_kana = rows.filter(script=_HAN_ONLY)["text"], rows.filter(script="ja").height
    chinese = "yue" if 3 * texts.str.contains(_CANTONESE).sum() > len(texts) else "zh"
    plain = {text for text in texts.head(_POOLED_WORDS) if _is_chinese(text)}
    if 10 * with_kana < len(texts) and (plain or texts.str.count_matches(f"[{HAN}]").sum() > _MOST_KANJI):
        return dict.fromkeys(texts, chinese)
    plain = set(filter(_is_chinese, texts))
    otherwise = "ja" if with_kana > 2 * len(plain) else None
    return {text: chinese if text in plain else otherwise for text in texts}


def _is_chinese(text: str) -> bool:
    """It has a character that Japanese lacks, or the small words that Japanese would write in kana."""
    is_lacking = any(letter.isalpha() and not _is_japanese(letter) for letter in text)
    return is_lacking or len(_CHINESE_WORDS.findall(text)) > 1


@cache
def _is_japanese(letter: str) -> bool:
    """Each of the two character sets has some of the names' characters that the other lacks."""
    return any(letter.encode(page, "ignore") for page in ("euc_jis_2004", "cp932"))


def _pooled_language(rows: pl.DataFrame) -> str | None:
    if rows.is_empty() or are_phonemes(rows):
        return None
    texts = rows["text"]
    if 2 * texts.str.contains(ENGLISH).sum() > len(texts):  # which spares most scans half a second for the model
        return "en"
    spread = texts.gather_every(len(texts) // _POOLED_WORDS + 1)
    return _identify(" ".join(list(dict.fromkeys(" ".join(spread).lower().split()))[:_POOLED_WORDS]))


def _identify(text: str) -> str | None:
    language, confidence = _identifier().classify(text)
    return str(language) if confidence >= _SURE and language != "zxx" else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
