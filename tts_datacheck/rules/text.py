"""Transcripts, symbols, tones and languages."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import languages, words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import Thresholds, rule
from tts_datacheck.rules.wording import advise_rerun, quote, with_details

_LENGTH = pl.col("text_length")
_TOKENS = pl.col("tokens")
_CHARACTERS = pl.format("{} characters", _LENGTH)
_CHECK = "Check that each transcript belongs to its clip, and that the clip is whole."
# What sounds the same, best first. Digits and brackets have no equivalent: they are said, or not.
_EQUIVALENTS = {
    "‘’‚‛ʼ´`′'": ("'", ""),
    '“”„‟«»″「」『』"': ('"', ""),
    "–―": ("—", "-"),
    "‐‑": ("-",),
    "。｡": (".",),
    "、､": (",",),
    "\u200b\u2060\ufeff\xad\u200e\u200f": ("",),
}
_SOUND_OR_QUOTE = "ʼ´`′″"
# Any of these shows that a row was phonemised. The report tests a correction with the same two patterns.
PHONETIC = "[\u0250-\u02bb\u02bd-\u02ff\u1d00-\u1dbfæðŋθ↑↓→]"
SPELT_OUT = r"(?:\p{L}\P{L}*){6}"
ONLY_IN_IPA = "[ˈˌːɪʊɹɾʃʌɑɐɚɜʁɕʂɯ↑↓→]"  # and not ə, ɛ or ŋ, with which some languages are spelt
IS_SPELLING = ~pl.col("text").str.contains(PHONETIC) & pl.col("text").str.contains(SPELT_OUT)
_PHONEME_SAMPLE = 2000
HAN, KANA, HANGUL = r"\p{Han}", r"\p{Hiragana}\p{Katakana}", r"\p{Hangul}"
# Besides Latin letters, which turn up in any language. One that is not here may be written in several scripts.
_SCRIPTS = {"zh": HAN, "yue": HAN, "ja": HAN + KANA, "ko": HANGUL, "ru": r"\p{Cyrillic}"}
_SCRIPTS |= dict.fromkeys(("cs", "de", "en", "es", "fr", "hu", "it", "nl", "pl", "pt", "tr"), "")
_IS_LATIN = ~pl.col("text").str.contains(r"[\p{L}--[\p{Latin}\p{Common}]]")
ENGLISH = r"(?i)\b(the|and|that|this|with|your|have|from|they|were|what|which|would)\b"
NOT_READ_OUT = r"\[[^\]]*\]|<[^>]*>|【[^】]*】|\{[^}]*\}"  # [laughs], <breath>, [ZH] and {NAME}
_MARKUP = (
    r"\$?\{[^{}]*\}",  # placeholders
    r"%(\d\$)?[sd]\b",
    r"</?[\p{L}|][^<>]*>",
    r"&(#\d+|#x[[:xdigit:]]+|[a-z]{2,6});",
    r"\\[nrtN]",
    r"\[[^\[\]]{1,40}\]",  # [laughs]
    r"\*+\p{L}[^*]{0,40}\*+",
    "[♪♫]+",
)
# What trainers take on purpose: a language's tag, eSpeak's own phonemes, and ARPAbet.
_MEANT = (
    r"\[(?i:zh|ja|jp|en|ko|kr|yue|sa|th|sh|gd|de|fr|es|it|pt|ru|[a-z]{2}-[a-z]{2})\]"
    r"|\[\[.*?\]\]|\{[A-Z]{1,2}[012]?( [A-Z]{1,2}[012]?)+\}"
)
# Syllables of pinyin or Jyutping with their tones, and ARPAbet's vowels with their stress.
_TONE_DIGITS = (
    r"\b(?:(?:[b-df-hj-np-tw-z]{0,2}(?:[aeiouüv]{1,3}|i[r0]|E)(?:ng?|[mptkr])?|ng|m)[1-6])+\b"
    r"|\b[AEIOU][AEHORWY][012]\b"
)
_LETTERS_IN_A_SYLLABLE = 3
_OTHER_SCRIPT_SHARE = 0.4


def are_phonemes(rows: pl.DataFrame) -> bool:
    return bool((rows.select(pl.col("text").head(_PHONEME_SAMPLE).str.contains(ONLY_IN_IPA).mean()).item() or 0) > 0.5)


def share_of(letters: str) -> pl.Expr:
    """How much of each text is in this class of letters. A character that is a whole syllable weighs more."""

    def weight(chosen: str) -> pl.Expr:
        syllables = pl.col("text").str.count_matches(f"[[{chosen}]&&[{HAN}{KANA}{HANGUL}]]")
        return pl.col("text").str.count_matches(f"[{chosen}]") + (_LETTERS_IN_A_SYLLABLE - 1) * syllables

    return (weight(letters) / weight(r"\p{L}")).fill_nan(0)


def is_in_another_script(label: pl.Expr, labels: Iterable[str]) -> pl.Expr:
    """Whether the text cannot be in the language that `label`, one of `labels`, names."""
    known = {name: languages.code(name) or "" for name in labels}
    mismatches = [(label == name) & _is_not_in(_SCRIPTS[code]) for name, code in known.items() if code in _SCRIPTS]
    return pl.any_horizontal(pl.lit(False), *mismatches)


def _is_not_in(script: str) -> pl.Expr:
    """Latin letters alone prove nothing, as they may spell pinyin or a brand. English words do."""
    is_other = share_of(rf"\p{{L}}--[\p{{Latin}}\p{{Common}}{script}]") > _OTHER_SCRIPT_SHARE
    return is_other | (_IS_LATIN & pl.col("text").str.contains(ENGLISH)) if script else is_other


@dataclass(frozen=True)
class SymbolKind:
    """Symbols that a trainer lacks, by what it costs to leave them out."""

    column: str
    summary: str
    advice: str


ANY_SYMBOLS = SymbolKind(
    "unknown_symbols", "Texts hold symbols that the trainer lacks", "Spell them out, or add them to {table}: {symbols}."
)
SOUND_MARKS = SymbolKind(
    "unknown_sound_marks",
    "Texts hold marks of pronunciation that the trainer lacks",
    "Keep the rows, and add the symbols to {table}: {symbols}.",
)
SILENT_MARKS = SymbolKind(
    "unknown_silent_marks",
    "Texts hold punctuation that the trainer lacks",
    "Nothing has to change. To keep it, add it to {table}: {symbols}.",
)


def is_spoken(symbol: str) -> bool:
    """U+FFFD stands where a letter was lost."""
    category = unicodedata.category(symbol)
    is_sign = category == "Sc" or unicodedata.normalize("NFKC", symbol) in "%&+=@°×‰\ufffd"
    return is_sign or (category[0] in "LN" and category != "Lm")


def parts_words(symbol: str) -> bool:
    return symbol.isspace() or unicodedata.category(symbol) == "Pd"


def phonetic_replacement(symbol: str, table: frozenset[str]) -> str | None:
    """Among phonemes, any mark may be a sound: ` is retroflex, and ʼ ejective. None is dropped or joined to another."""
    if symbol.isspace() or unicodedata.category(symbol) == "Cf":
        return replacement(symbol, table)
    plain = replacement(symbol, table - {" "})
    return plain if plain and symbol not in _SOUND_OR_QUOTE else None


def replacement(symbol: str, table: frozenset[str]) -> str | None:
    """What a repair may write for a character that the table lacks. None if that would change what is said."""
    candidates = [plain for group, options in _EQUIVALENTS.items() if symbol in group for plain in options]
    # Full-width forms, ligatures and composed letters are spellings of the same thing. "²" and "ʰ" are not.
    if not unicodedata.decomposition(symbol).startswith(("<super>", "<sub>", "<fraction>", "<circle>", "<square>")):
        candidates += [unicodedata.normalize(form, symbol) for form in ("NFKC", "NFKD")]
    if parts_words(symbol):
        candidates.append(" ")
    return next((plain for plain in candidates if set(plain) <= table), None)


@rule()
def empty_text(least: int = 1) -> Check:
    """The transcript is empty, or under the trainer's least length."""
    summary = (
        "Transcripts are empty" if least <= 1 else Message("Transcripts are under {least} characters", least=least)
    )
    return Check(summary, "Write the transcripts, or take the rows out.", least > _LENGTH, detail=_CHARACTERS)


@rule()
def garbled_text() -> Check:
    """Letters were lost when the text was saved: U+FFFD stands in their place, or only question marks are left."""
    where = pl.col("text").str.contains("\ufffd") | pl.col("text").str.contains(r"^[^\p{L}]*\?{3}[^\p{L}]*$")
    advice = "Type them again, or save the list as UTF-8 from the program that still has them."
    return Check("Transcripts have lost letters", advice, where, excerpt=pl.col("text"))


def _words_of_row() -> pl.Expr:
    """Those that its phonemes were made from, if it has such a column."""
    return pl.coalesce("^words$", "text")


@rule(harm="The trainer reads a number in one way or not at all, and the speaker may have said it in another.")
def digits_in_text(limits: Thresholds) -> Check:
    """A number is written in digits, which do not say how it was spoken: 1462 may be a year or a count. Tones in pinyin
    and among phonemes do not count. With --listen, the report offers the words that were said."""
    said = pl.when(_words_of_row().str.contains(r"\d")).then(_words_of_row())
    bare = pl.when(~said.str.contains(ONLY_IN_IPA)).then(
        said.str.replace_all("|".join((NOT_READ_OUT, *_MARKUP, _TONE_DIGITS)), " ")
    )
    advice = "Write them as they are spoken. With --listen, the report offers those words, and you can accept them all."
    detail = bare.str.extract_all(r"\d+([.,:]\d+)*").list.join(", ")
    return Check("Transcripts have numbers in digits", advice, bare.str.contains(r"\d"), detail=detail)


@rule(harm="The trainer learns them as speech.")
def markup_in_text(limits: Thresholds) -> Check:
    """The transcript holds a placeholder, a tag or a note, such as {NAME}, <color=red> or [laughs]. A language's tag,
    as in [EN], does not count."""
    pattern = "|".join(_MARKUP)
    marked = pl.when(_words_of_row().str.contains(pattern)).then(_words_of_row())
    bare = pl.when(~marked.str.contains(ONLY_IN_IPA)).then(marked.str.replace_all(_MEANT, " "))
    advice = "Write what is said in their place, or use `datacheck fix --drop markup-in-text`."
    detail = bare.str.extract_all(pattern).list.join(" ")
    return Check("Transcripts hold placeholders or tags", advice, bare.str.contains(pattern), detail=detail)


@rule()
def text_too_long(most: int, key: str, what: str = "Transcripts") -> Check:
    """The text is over the trainer's limit, which counts the characters of the column as it is written."""

    def advice(rows: pl.DataFrame) -> str:
        length = rows.select(_LENGTH.max()).item()
        return Message(
            "Set {key} to {length}. `datacheck fix` raises it as far as the audio fits.", key=key, length=length
        )

    summary = Message("{texts} are over the limit of {most} characters", texts=as_message(what), most=most)
    return Check(summary, advice, most < _LENGTH, detail=_CHARACTERS, badness=_LENGTH)


@rule()
def too_many_tokens(most: int) -> Check:
    """The text has more symbols than the model has positions for. No setting raises that."""
    detail = pl.format("{} symbols", _TOKENS)
    summary = Message("Texts have over {most} symbols", most=most)
    return Check(summary, "Cut the clips and their texts in two.", most < _TOKENS, detail=detail)


@rule()
def unknown_symbol(table: str, hint: str = "", kind: SymbolKind = ANY_SYMBOLS) -> Check:
    """The text holds a character or phoneme that is not in the trainer's symbol table. Where the trainer skips it, only
    a spoken one, or a dash that parts two words, is damage."""
    unknown = pl.col(kind.column)

    def counted(rows: pl.DataFrame) -> list[tuple[str, int]]:
        counts = rows.select(unknown.explode()).group_by(kind.column, maintain_order=True).len()
        return counts.sort("len", descending=True, maintain_order=True).rows()

    def symbols(rows: pl.DataFrame) -> str:
        return words.some(words.symbol_name(name) for name, _ in counted(rows))

    def advice(rows: pl.DataFrame) -> str:
        listed = (
            Message("{symbol} in {rows}", symbol=words.symbol_name(name), rows=words.count(count, "row"))
            for name, count in counted(rows)
        )
        return sentences(Message(kind.advice, table=as_message(table), symbols=words.some(listed, 200)), hint)

    detail = pl.format('"{}"', unknown.list.head(12).list.join('" "'))
    count = unknown.list.len()
    return Check(kind.summary, advice, count > 0, detail=detail, badness=count, particulars=symbols)


@rule()
def broken_vocabulary(path: Path | None, summary: str, advice: str) -> Check:
    """The file that lists the trainer's tokens, one a line, is not in the form that it needs."""
    return Check(summary, advice, file=path)


@rule(title="text that is not phonemes")
def not_phonemes(step: str) -> Check:
    """A row is in plain spelling, where the other rows or the trainer's model have phonemes."""
    advice = Message("Turn them into phonemes with {step}.", step=as_message(step))
    return Check("Texts are plain spelling, not phonemes", advice, IS_SPELLING, excerpt=pl.col("text"))


@rule(title="text with no usable symbol")
def no_tokens() -> Check:
    """Nothing is left of the text once unknown symbols are removed."""
    return Check("Nothing is left of the text", "Write it in the trainer's symbols.", _TOKENS == 0)


@rule(title="text too long for its audio")
def more_tokens_than_frames() -> Check:
    """Alignment gives each token at least one frame of audio. With `add_blank`, each character makes two tokens."""
    frames = pl.col("spec_frames")
    detail = pl.format("{} tokens, {} frames", _TOKENS, frames)
    return Check(
        "Texts have more tokens than their clips have frames",
        _CHECK,
        frames < _TOKENS,
        detail=detail,
        badness=_TOKENS - frames,
    )


@rule(title="speech too fast or too slow")
def phoneme_rate(seconds: pl.Expr, least: float, most: float) -> Check:
    """The trainer keeps only rows whose phonemes a second lie within fixed limits."""
    rate = _TOKENS / seconds
    summary = Message("Rows have under {least:g} or over {most:g} phonemes a second", least=least, most=most)
    return Check(summary, _CHECK, ~rate.is_between(least, most), detail=pl.format("{} a second", rate.round(1)))


@rule()
def unknown_language(known: Collection[str]) -> Check:
    """The language code is not one of the trainer's. Letter case and spaces count."""
    advice = Message(
        "It has {languages}. `datacheck fix` corrects case and spelling. Take out rows in any other language.",
        languages=", ".join(known),
    )
    where = ~pl.col("language").is_in(list(known))
    return Check(with_details("The trainer has no language {details}"), advice, where, detail=quote("language"))


@rule(name="wrong-language")
def wrong_script(label: pl.Expr, labels: Iterable[str]) -> Check:
    """Without --listen: the transcript is in a script that its language is not written in.

    English sentences count too, under a language that is not written in Latin letters.
    """
    summary = with_details("Transcripts are not in the script of their language, {details}")
    advice = "Correct the language. `datacheck fix` does so for a row whose text is plainly in another."
    return Check(summary, advice, is_in_another_script(label, labels), detail=pl.format('"{}"', label))


@rule(title="text that eSpeak cannot read")
def misread_script(language: str, where: pl.Expr, advice: str, *edits: Edit) -> Check:
    """The text goes through a voice of eSpeak NG that cannot read its script: it says "Chinese letter" for each kanji,
    leaves the vowels out of Hebrew, and does not find Thai's words or tones."""
    summary = Message("eSpeak NG is to read {language}, and cannot", language=languages.name(language))
    return Check(summary, advice, where, edits=edits)


@rule()
def missing_language() -> Check:
    """The row names no language, and its text does not plainly show one."""
    return Check("The language is not known", "Name it with --language.", pl.col("language").is_null())


@rule(title="malformed tones or counts")
def bad_numbers(summary: str, where: pl.Expr, step: str) -> Check:
    """A column of numbers that preprocessing wrote, such as the tones, is malformed or does not fit the phonemes."""
    return Check(summary, advise_rerun(step), where)


@rule(title="uncleaned text")
def raw_text(edit: Edit) -> Check:
    """The config says that the text is not yet cleaned, and the trainer's code for that case is broken."""
    advice = Message("Clean the text with the trainer's preprocessing, and set {key} to true.", key=edit.name)
    return Check(Message("{key} is not true", key=edit.name), advice, pl.col("is_row"), edits=(edit,))


@rule(thresholds={"rare_symbol_rows": 2})
def rare_symbol(symbols: list[str], most_rows: int, where: pl.Expr) -> Check:
    """A letter or phoneme occurs in so few rows that the model can hardly learn it. It is often a slip."""
    summary = Message("Symbols occur in at most {rows}", rows=words.count(most_rows, "row"))
    advice = "Correct them if they are slips, or record more clips that have them."
    return Check(summary, advice, where, particulars=words.some(map(words.symbol_name, symbols)))


@rule()
def rare_phoneme(examples: Mapping[str, str], most_rows: int) -> Check:
    """A sound of the language is in very few rows, or in none, so the model will say it badly. This needs eSpeak NG,
    and a trainer that learns from its phonemes."""
    summary = Message("Sounds of the language are in at most {rows}", rows=words.count(most_rows, "row"))
    named = (Message('{sound} as in "{word}"', sound=sound, word=word) for sound, word in examples.items())
    return Check(summary, "Record some sentences that have them.", bool(examples), particulars=words.some(named, 12))
