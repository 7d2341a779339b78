"""How Coqui's VITS turns a transcript into tokens: a cleaner, perhaps a phonemiser, and a set of characters."""

import string
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.language.espeak import AMERICAN, Reading
from tts_datacheck.rules import config, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui import releases
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages

_PUNCTUATION = "!'(),-.:;? "
_KEPT_MARKS = ';:,.!?¡¿—…"«»“”'  # by its phonemiser
PHONEMES = Path(__file__).with_name("phonemes.json")
_DISCARDS = "The trainer discards them, with one entry in its log for each."
_NO_CLEANER = Crash("AttributeError", AT_START, says=r"module 'TTS\.tts\.utils\.text\.cleaners' has no attribute")
_LISTED_CLEANERS = Crash("TypeError", AT_START, says="attribute name must be string", inside="init_from_config")
_NO_PHONEMISER = Crash("ValueError", AT_START, says="No phonemizer found for language")
_REPEATED = Crash("AssertionError", AT_START, says="There are duplicate characters in the character set")
_NO_CHARACTERS = Crash("TypeError", AT_START, says="'NoneType' object is not iterable", inside="_create_vocab")
_A_CLEANER, _A_LANGUAGE = "one cleaner's name, such as english_cleaners", "a language such as en-us or de"
_OTHER_LANGUAGES = {"ja-jp", "ko-kr", "zh-cn", "de-de", "es-es", "it-it", "cs-cz", "ru-ru"}  # than eSpeak's
_TWICE = "A symbol stands twice under characters"
# For a config with phonemes, or with characters of its own.
OTHER_GATES = (
    kit.may_refuse(_NO_PHONEMISER, "phoneme_language", _A_LANGUAGE),
    kit.may_refuse(_NO_CHARACTERS, "characters.characters", "a text, as must punctuations"),
    kit.may_crash(config.inconsistent_keys, _REPEATED, _TWICE),
)
# Bounds on the phonemes for one letter, and on the characters that one digit or abbreviation is spelt out with.
_FEWEST_PHONEMES, _MOST_PHONEMES, _MOST_SPELT_OUT = 0.7, 1.5, 15


@dataclass(frozen=True)
class _Cleaner:
    composes: bool = True
    lowers: bool = True
    plain_marks: bool = False  # brackets and quotes go, and dashes become spaces
    spells_numbers: bool = False  # in English
    spells_short_forms: bool = False
    language: str = ""

    def __call__(self, said: pl.Expr) -> pl.Expr:
        """A number is left as one letter."""
        said = said.str.normalize("NFC") if self.composes else said
        said = said.str.to_lowercase() if self.lowers else said
        said = said.str.replace_all(_NUMBER, "a") if self.spells_numbers else said
        if self.plain_marks:
            marks = {";": ",", ":": ",", "-": " "} | _OWN_MARKS.get(self.language, {})
            said = said.str.replace_many(marks).str.replace_all(r'[<>()\[\]"]', "")
        return said.str.replace_all(r"\s+", " ").str.strip_chars() if self.lowers or self.plain_marks else said

    @property
    def spelt_out(self) -> str:
        """A pattern for what it puts words of unknown length in place of. Such a row's count stays a range."""
        numbers = "[0-9£$¥]" if self.spells_numbers else None
        short_forms = _SHORT_FORMS.get(self.language) if self.spells_short_forms else None
        return "|".join(filter(None, (numbers, short_forms))) or r"[^\s\S]"


_NUMBER = r"[£$¥]?[0-9]+(?:[,.][0-9]+)*"
_OWN_MARKS = {
    **{language: {"&": f" {word} "} for language, word in (("en", "and"), ("fr", "et"), ("it", "e"), ("pt", "e"))},
    "ca": {"&": " i ", "-": "", "'": ""},
    "el": {";": ";"},
}
_SHORT_FORMS = {
    "en": r"(?i)\b(mrs?|drs?|st|co|jr|maj|gen|rev|lt|hon|sgt|capt|esq|ltd|col|ft)\.",
    "fr": r"(?i)\b[a-z]{1,4}\..",
    "it": r"(?i)\b[a-z]{1,5}\b",  # they need no full stop
}
_ENGLISH = _Cleaner(plain_marks=True, spells_numbers=True, spells_short_forms=True, language="en")
_CLEANERS = {
    **dict.fromkeys(("", "no_cleaners"), _Cleaner(composes=False, lowers=False)),
    **dict.fromkeys(("basic_cleaners", "transliteration_cleaners", "basic_german_cleaners"), _Cleaner()),
    "basic_turkish_cleaners": _Cleaner(),
    "english_cleaners": _ENGLISH,
    "phoneme_cleaners": replace(_ENGLISH, lowers=False),
    "multilingual_phoneme_cleaners": _Cleaner(lowers=False, plain_marks=True),
    "multilingual_cleaners": _Cleaner(plain_marks=True),
    "french_cleaners": _Cleaner(plain_marks=True, spells_short_forms=True, language="fr"),
    "portuguese_cleaners": _Cleaner(plain_marks=True, language="pt"),
}


@dataclass(frozen=True)
class Characters:
    cleaner_name: str
    cleaner: _Cleaner | None  # None for one that is not modelled
    vocabulary: tuple[str, ...] | None  # in the order of the ids; None for a class that is not modelled
    blank: int | None  # the id between the others, if there is one
    has_blanks: bool
    ends: int  # tokens for the start and the end
    uses_phonemes: bool
    is_stock: bool
    voice: str | None = None  # of eSpeak NG, if that makes the phonemes

    @classmethod
    def read(cls, reader: kit.SettingsReader, usual_cleaner: str, language: str) -> "Characters":
        name = reader.text("text_cleaner", usual_cleaner)
        is_list = isinstance(reader.context.given("text_cleaner"), list)
        cleaner, others = _CLEANERS.get(name), ("chinese_mandarin_cleaners", "lowercase", "collapse_whitespace")
        if releases.cleans_by_language(reader.context):
            cleaner = cleaner and replace(cleaner, language=language.partition("-")[0])
        exists = name in (*_CLEANERS, *others, *releases.later_cleaners(reader.context))
        reader.refuse(_NO_CLEANER, "text_cleaner", name, _A_CLEANER, not exists and not is_list)
        reader.refuse(_LISTED_CLEANERS, "text_cleaner", name, _A_CLEANER, not exists and is_list)
        uses_phonemes, has_blanks = reader.boolean("use_phonemes", False), reader.boolean("add_blank", True)
        is_stock = not isinstance(reader.peek("characters"), dict)
        vocabulary, blank = _stock(uses_phonemes) if is_stock else _read_vocabulary(reader, uses_phonemes)
        reader.note(
            "symbols",
            Message("{count} symbols", count=len(vocabulary or ())),
            kit.Origin.DEFAULT if is_stock else kit.Origin.CONFIG,
        )
        if uses_phonemes:
            _check_phonemiser(reader, vocabulary)
        return cls(
            cleaner_name=name,
            cleaner=cleaner,
            vocabulary=vocabulary,
            blank=vocabulary.index(blank) if has_blanks and vocabulary and blank in vocabulary else None,
            has_blanks=has_blanks,
            ends=2 if reader.boolean("enable_eos_bos_chars", False) else 0,
            uses_phonemes=uses_phonemes,
            is_stock=is_stock,
            voice=_espeak_voice(reader) if uses_phonemes else None,
        )

    @property
    def symbols(self) -> kit.Symbols:
        is_known = self.cleaner is not None and self.vocabulary is not None and not self.uses_phonemes
        return kit.Symbols(frozenset(self.vocabulary or ()), "the config's characters", checked=is_known)

    @property
    def cleaned(self) -> pl.Expr:
        said = kit.TEXT_AS_READ.fill_null("")
        if self.cleaner_name == "basic_turkish_cleaners":
            said = said.str.replace_all("I", "\u0131")
        return self.cleaner(said) if self.cleaner else said

    def measure(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`tokens` is the least that a row can have, and `most_tokens` the most. Mostly they are equal."""
        rows = self.symbols.by_character(rows, self.cleaned)
        least = most = pl.col("tokens")
        spelt_out = [self.cleaner.spelt_out] if self.cleaner else []
        spelt_out += [r"[0-9&£$¥]|(?i)\b[a-z]{1,4}\."] if self.uses_phonemes else []
        if spelt_out:
            most = most + _MOST_SPELT_OUT * kit.TEXT_AS_READ.fill_null("").str.count_matches("|".join(spelt_out))
        if self.uses_phonemes:
            least, most = self.cleaned.str.count_matches(r"[\w ]") * _FEWEST_PHONEMES, most * _MOST_PHONEMES
        return rows.with_columns(tokens=self._with_extras(least), most_tokens=self._with_extras(most))

    def count_phonemes(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        """Closes that range, where eSpeak is at hand and the trainer's cache has not."""
        if not (self.voice and self.cleaner and self.vocabulary):
            return rows
        rows = rows.with_columns(
            phonemes=Reading(self.voice, _KEPT_MARKS).recall(rows.select(self.cleaned).to_series(), prober)
        )
        known = pl.col("phonemes").str.extract_all("(?s).").list.eval(pl.element().is_in(self.vocabulary)).list.sum()
        is_open = (pl.col("tokens") != pl.col("most_tokens")) & ~kit.TEXT_AS_READ.str.contains(self.cleaner.spelt_out)
        counted = pl.when(is_open).then(self._with_extras(known))
        return rows.with_columns(pl.coalesce(counted, name).alias(name) for name in ("tokens", "most_tokens"))

    def _with_extras(self, count: pl.Expr) -> pl.Expr:
        count = count.cast(pl.Int32)
        return (2 * count + 1 if self.has_blanks else count) + self.ends

    def steps(self, is_new_set: bool) -> Iterator[Step]:
        if not (self.uses_phonemes or self.symbols.checked):
            yield kit.unchecked("The characters, as the config's cleaner or characters_class is not modelled")
        lost, *harmless = self.symbols.skipping_steps(_DISCARDS)
        yield self._with_own_letters(is_new_set) if self.is_stock and self.symbols.checked else lost
        yield from harmless

    def _with_own_letters(self, is_new_set: bool) -> Callable[[kit.Walk], None]:
        """The default set is English. Where it does not suit the corpus, it is the set that is wrong."""

        def step(state: kit.Walk) -> None:
            check = self.symbols.unknown()
            lacking = pl.concat_list(text.ANY_SYMBOLS.column, text.SOUND_MARKS.column)
            found = state.rows.select(lacking.explode().drop_nulls().unique()).to_series()
            letters = sorted(symbol for symbol in found if unicodedata.category(symbol)[0] in "LM")
            share = state.rows.filter(kit.USED).select(lacking.list.join("").str.contains(r"\p{L}").mean()).item()
            if letters and state.split == kit.TRAIN and (is_new_set or (share or 0) > 0.25):
                values = {"characters": string.ascii_letters + "".join(letters), "punctuations": _PUNCTUATION}
                values |= {"pad": "<PAD>", "eos": "<EOS>", "bos": "<BOS>", "blank": "<BLNK>"}
                advice = "Add the letters to the config's characters, as `datacheck fix` does. Spell out the rest."
                check = replace(check, advice=advice, edits=(kit.Edit.of("characters", values),))
            state.meet(damages(check, sentences(_DISCARDS, "So text and audio no longer match.")))

        return step


def _stock(uses_phonemes: bool) -> tuple[tuple[str, ...], str]:
    letters = kit.stock_symbols(PHONEMES) if uses_phonemes else string.ascii_letters
    return ("<PAD>", "<EOS>", "<BOS>", "<BLNK>", *sorted(letters), *_PUNCTUATION), "<BLNK>"


def _read_vocabulary(reader: kit.SettingsReader, uses_phonemes: bool) -> tuple[tuple[str, ...] | None, str]:
    """The vocabulary, and its blank."""

    def given(name: str, default: str = "") -> str:
        value = reader.context.given(f"characters.{name}", default)
        return value.encode(errors="replace").decode() if isinstance(value, str) else ""

    kind = given("characters_class").rpartition(".")[2] or ("IPAPhonemes" if uses_phonemes else "Graphemes")
    if kind == "VitsCharacters":
        marks = (given("pad", "<PAD>"), *given("punctuations"))
        return (*marks, *given("characters"), *given("phonemes"), "<BLNK>"), "<BLNK>"
    if kind not in ("IPAPhonemes", "Graphemes"):
        return None, ""
    source = "phonemes" if kind == "IPAPhonemes" and given("phonemes") else "characters"
    for name, usual in ((source, None), ("punctuations", _PUNCTUATION)):
        is_null = reader.context.given(f"characters.{name}") is None
        check = config.wrong_value(f"characters.{name}", None, "a text", is_null, usual)
        reader.add(crashes(check, _NO_CHARACTERS), "characters")
    is_unique = reader.context.given("characters.is_unique", True)
    letters = list(dict.fromkeys(given(source)) if is_unique else given(source))
    letters = sorted(letters) if reader.context.given("characters.is_sorted", True) else letters
    marks = tuple(filter(None, (given("pad", "<PAD>"), given("eos"), given("bos"), given("blank"))))
    vocabulary = (*marks, *letters, *given("punctuations"))
    is_repeated = bool(is_unique) and len(set(vocabulary)) < len(vocabulary)
    check = config.inconsistent_keys(_TWICE, "Take it out of the letters or the punctuations.", is_repeated)
    reader.add(crashes(check, _REPEATED), "characters")
    return vocabulary, given("blank")


def _espeak_voice(reader: kit.SettingsReader) -> str | None:
    """Unless another phonemiser is named, eSpeak reads each of its languages but these."""
    language, phonemiser = reader.text("phoneme_language"), reader.text("phonemizer")
    is_default = not phonemiser and language not in (*_OTHER_LANGUAGES, "be", "bn")
    if not (language and (is_default or phonemiser == "espeak")):
        return None
    return {"en": AMERICAN, "zh-cn": "cmn"}.get(language, language)


def _check_phonemiser(reader: kit.SettingsReader, vocabulary: tuple[str, ...] | None) -> None:
    language, phonemiser = reader.text("phoneme_language"), reader.text("phonemizer")
    known = kit.stock_symbols(kit.ESPEAK_VOICES) | _OTHER_LANGUAGES
    plain = (language or reader.context.options.language or "").lower().replace("_", "-")
    right = next((name for name in (plain, plain.partition("-")[0]) if name in known), None)
    is_wrong = not phonemiser and language not in known and not (language == plain and right)
    reader.refuse(_NO_PHONEMISER, "phoneme_language", language, _A_LANGUAGE, is_wrong, right)
    lacks_ipa = vocabulary is not None and language != "ko-kr" and not set(vocabulary) & set("əɛɔŋʃ")
    summary = "use_phonemes is true, but the config's characters hold no phonetic symbols"
    check = config.inconsistent_keys(
        summary, "Remove characters from the config, or set use_phonemes false.", lacks_ipa, keys=("use_phonemes",)
    )
    reader.add(damages(check, "The trainer discards most of each text."), "characters")
