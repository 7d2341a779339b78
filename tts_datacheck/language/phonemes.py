"""How a trainer's list of phonemes is made from words, and which sounds a language has."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

import polars as pl

from tts_datacheck.core import languages, storage
from tts_datacheck.core.results import Edit
from tts_datacheck.language.espeak import AMERICAN, Reading
from tts_datacheck.measure.memo import Memo, make_key
from tts_datacheck.measure.runner import Prober

# eSpeak writes no capitals, and the stock tables have them all. So they can stand for the marks that those lack.
_STAND_INS = dict(
    zip("\u0303\u032a\u031d\u031e\u030a\u0325\u0308\u032f\u0329^1234567", "NDRLVVXYSJABCEFGH", strict=True)
)
_STAND_INS |= {"ᵐ": "m", "ⁿ": "n", "ᵑ": "ŋ", "ᵝ": "β", "ε": "ɛ", "ɚ": "ə˞"}
_UNNAMED = {"de": ("??", "ʊɐ"), "da": ("?", "ʔ")}  # eSpeak 1.51 has no IPA for the vowel of "durch", or the stød
_UNSPOKEN = "-()[]{}#_\u0361"
_AFFRICATES = {"tʃ": "ʧ", "dʒ": "ʤ"}
_SOUND = r"[\p{Ll}\p{Lo}]"  # a model learns each character by itself, and marks are no sounds
_LEAST_NAMES = 3  # a sound that fewer of them have is a foreign one


class Need(Enum):
    """When a trainer's rows have to be phonemes."""

    ALWAYS = "its pretrained parts read nothing else"
    AS_SET_UP = "it learns letters as readily, but its settings say that the rows are phonemes"
    FOR_INFERENCE = "its cleaner will give the model phonemes, so a repair may have to make them"
    AS_OTHER_ROWS = "a list of letters may be meant"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What a trainer's inference does to a text. Its voice is the one that its stock code has."""

    reading: Reading = field(default_factory=lambda: Reading(AMERICAN))
    prepare_english: Callable[[str], str] = str
    prepare: Callable[[str], str] = str  # any other language
    finish: Callable[[str], str] = str
    implied: str | None = None  # the language that the user's settings suggest
    edits: Callable[[str], tuple[Edit, ...]] = lambda voice: ()  # which make the trainer read that voice's phonemes


def name_all_sounds(phonemes: pl.Series, voice: str) -> tuple[pl.Series, dict[str, str]]:
    """A question mark inside a word would train as punctuation. Returns what was replaced too."""
    mark, sound = _UNNAMED.get(languages.code(voice) or "", ("", ""))
    inside = rf"{re.escape(mark)}(\p{{L}})"
    if not (mark and phonemes.str.contains(inside).any()):
        return phonemes, {}
    return phonemes.str.replace_all(inside, f"{sound}$1"), {mark: sound}


def find_stand_ins(phonemes: pl.Series, table: frozenset[str]) -> dict[str, str]:
    """For the symbols that the table lacks. One without a stand-in stays, and is then a fault of its row."""
    lacking = sorted(set(phonemes.str.join().item()) - table)
    found = {
        symbol: "".join(_stand_in(part, table) for part in unicodedata.normalize("NFD", symbol)) for symbol in lacking
    }
    return {symbol: other for symbol, other in found.items() if set(other) <= table}


def _stand_in(symbol: str, table: frozenset[str]) -> str:
    if symbol in table:
        return symbol
    return "" if symbol in _UNSPOKEN else _STAND_INS.get(symbol, symbol)


def find_rare_sounds(phonemes: pl.Series, voice: str, most_rows: int, prober: Prober) -> dict[str, str]:
    """Each with a word that has it."""
    bare = phonemes.str.normalize("NFD").str.replace_many(_AFFRICATES)
    return {
        sound: word
        for sound, word in _find_sounds(voice, prober).items()
        if bare.str.contains(unicodedata.normalize("NFD", sound)[0], literal=True).sum() <= most_rows
    }


def _find_sounds(voice: str, prober: Prober) -> dict[str, str]:
    """The common sounds of the voice's language, each with a word that has it. Empty if eSpeak is not at hand.

    They come from what the language calls countries, languages and months, as Babel has those for nearly any.
    """
    memo, key = Memo(prober, "sounds-1", storage.user_cache()), make_key(voice)
    if (known := memo.get(key)) is not None:
        return dict(known)
    names = pl.Series("word", _list_names(languages.code(voice) or ""), pl.String)
    sounds = (
        Reading(voice, foreign_words="remove-utterance")
        .recall(names, prober)
        .str.replace_many(_AFFRICATES)
        .str.extract_all(_SOUND)
        .list.unique()
    )
    table = pl.DataFrame({"word": names, "sound": sounds}).explode("sound").drop_nulls()
    common = table.filter(pl.len().over("sound") >= _LEAST_NAMES).unique("sound", keep="first").sort("sound")
    found = dict(common["sound", "word"].rows())
    memo.add({key: found} if found else {})
    return found


def _list_names(language: str) -> list[str]:
    """The plainest first."""
    from babel import Locale, localedata

    if not localedata.exists(language):
        return []
    locale = Locale(language)
    groups = (locale.months["format"]["wide"], locale.days["format"]["wide"], locale.territories)
    names = [name for group in groups for name in group.values()]
    names += [name for code, name in locale.languages.items() if len(code) == 2]
    return list(dict.fromkeys(word for name in names for word in re.split(r"[\s()]+", name) if not word.isupper()))
