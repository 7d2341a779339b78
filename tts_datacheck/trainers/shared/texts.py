"""Symbol tables, limits on length, and turning text into tokens and speakers into numbers as trainers do."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.config.checkout import find_getattr_default
from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Check, Crash, Origin
from tts_datacheck.route.walk import AT_THE_ROW, Step, damages, drops, notes, only, unchecked, warns
from tts_datacheck.rules import text as rules
from tts_datacheck.trainers.settings import SettingsReader

ESPEAK_VOICES = Path(__file__).with_name("espeak_voices.json")
TEXT_LIMIT = "data.max_text_len"
UNKNOWN_SYMBOL = Crash("KeyError", AT_THE_ROW, says="^['\"]", inside=r"(cleaned_)?text_to_sequence")
NOT_A_NUMBER = Crash("ValueError", AT_THE_ROW, says="invalid literal for int", inside="get_sid|_load_tensor")
NO_SUCH_SPEAKER = Crash(
    "AttributeError", AT_THE_ROW, says="'HParams' object has no attribute", inside="utils.py:__getitem__"
)
OUTSIDE_EMBEDDING = Crash(
    "IndexError",
    "The trainer stops with {exception} when it meets such a row (on a GPU: a device-side assert).",
    says="index out of range in self",
    inside="models.py:(forward|infer)",
)
_SOUND_MARKS = ("Mn", "Mc", "Lm", "Sk")  # Unicode's combining and modifier marks
_ACCENTS_FOR_QUOTES = set("`´^")
_PHONEME_MARKS = set("↑↓→#=*~′")  # tones, pitch and stress, as the cleaners of VITS's forks write them


MISALIGNED = damages(
    rules.more_tokens_than_frames(), "Some tokens get no frame, so the alignment is wrong, with no error."
)


Tokens = Callable[[pl.Expr], pl.Expr]  # their number, from that of the symbols


def _one_each(count: pl.Expr) -> pl.Expr:
    return count


@dataclass(frozen=True)
class Symbols:
    table: frozenset[str]
    home: str  # where the user adds one
    assumed: bool = False
    checked: bool = True  # False where the trainer is known to have another table, which cannot be read

    def unknown(self, kind: rules.SymbolKind = rules.ANY_SYMBOLS) -> Check:
        hint = "If you have edited that table, name your checkout with --root." if self.assumed else ""
        return only(self.checked, rules.unknown_symbol(self.home, hint, kind))

    def skipping_steps(self, how: str = "The trainer removes them silently.") -> Iterator[Step]:
        """For a trainer that leaves unknown characters out, and rows that went through `by_character`."""
        yield damages(self.unknown(), sentences(how, "So text and audio no longer match."))
        yield warns(
            self.unknown(rules.SOUND_MARKS), sentences(how, "So it cannot tell those sounds from the plain ones.")
        )
        yield notes(self.unknown(rules.SILENT_MARKS), sentences(how, "Nothing that is spoken is lost."))

    @property
    def for_repair(self) -> frozenset[str] | None:
        return self.table if self.checked else None

    def by_character(
        self, rows: pl.DataFrame, text: pl.Expr, tokens: Tokens = _one_each, skips: bool = True
    ) -> pl.DataFrame:
        """One symbol a character. With `skips`, unknown ones make no token."""
        known = _escape(symbol for symbol in self.table if len(symbol) == 1)
        pattern = f"[^{known}]" if known else "(?s)."
        rows = rows.with_columns(unknown_symbols=text.str.extract_all(pattern))
        count = text.str.len_chars() - (pl.col("unknown_symbols").list.len() if skips and self.checked else 0)
        rows = rows.with_columns(_distinct(rows), tokens=tokens(count.cast(pl.Int32)))
        return self._sorted_by_loss(rows, text) if skips else rows

    def _sorted_by_loss(self, rows: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
        """`unknown_symbols` keeps only those without which the text says something else."""
        unknown = pl.col(rules.ANY_SYMBOLS.column)
        found = set(rows.select(unknown.explode().drop_nulls().unique()).to_series())
        spoken = set(filter(rules.is_spoken, found))
        marks = {symbol for symbol in found if unicodedata.category(symbol) in _SOUND_MARKS}
        marks = marks | found & _PHONEME_MARKS if rules.are_phonemes(rows) else marks - _ACCENTS_FOR_QUOTES

        def among(symbols: set[str]) -> pl.Expr:
            return unknown.list.filter(pl.element().is_in(sorted(symbols))) if found else unknown

        lost, silent = among(spoken), among(found - spoken - marks)
        if " " in self.table and (gaps := _escape(filter(rules.parts_words, found))):
            joins = text.str.extract_all(rf"\b[{gaps}]+\b").list.join("").str.extract_all("(?s).")
            lost, silent = (
                pl.concat_list(lost, joins.list.unique(maintain_order=True)),
                silent.list.set_difference(joins),
            )
        return rows.with_columns(
            lost, among(marks).alias(rules.SOUND_MARKS.column), silent.alias(rules.SILENT_MARKS.column)
        )

    def by_word(self, rows: pl.DataFrame, tokens: Tokens = _one_each) -> pl.DataFrame:
        """Phonemes between single spaces. A double space makes an empty one, which no table has."""
        phones = pl.col("phones").str.split(" ")
        rows = rows.with_columns(
            unknown_symbols=phones.list.eval(pl.element().filter(~pl.element().is_in(list(self.table))))
        )
        return rows.with_columns(_distinct(rows), tokens=tokens(phones.list.len().cast(pl.Int32)))


def _escape(characters: Iterable[str]) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in characters)


def _distinct(rows: pl.DataFrame) -> pl.Expr:
    unknown = pl.col("unknown_symbols")
    return unknown.list.unique(maintain_order=True) if rows.select(unknown.list.len().sum()).item() else unknown


def length_of(text: pl.Expr) -> pl.Expr:
    return text.str.len_chars().cast(pl.Int32)


def with_blanks(add_blank: bool) -> Tokens:
    return lambda count: 2 * count + 1 if add_blank else count


def stock_symbols(table: Path) -> frozenset[str]:
    return frozenset(json.loads(table.read_text(encoding="utf-8")))


def as_symbols(value: object) -> frozenset[str] | None:
    if isinstance(value, Iterable) and not isinstance(value, dict) and all(isinstance(item, str) for item in value):
        return frozenset(item for item in value if not re.search("[\ud800-\udfff]", item)) or None
    return None


def read_symbols(reader: SettingsReader, stock: Path, *files: str, constant: str = "symbols") -> Symbols:
    """From the checkout if its table can be worked out, else the trainer's own."""
    source = reader.context.source(*files)
    table = as_symbols(source.constants().get(constant)) if source else None
    if source and table is None:
        reader.context.files.unparsed.append(Message("The symbols, as {name} computes them", name=source.name))
        return Symbols(stock_symbols(stock), source.name, assumed=True, checked=False)
    symbols = Symbols(table or stock_symbols(stock), source.name if source else files[0], assumed=table is None)
    origin = Origin.DEFAULT if symbols.assumed else f"checkout, {symbols.home}"
    reader.note("symbols", words.count(len(symbols.table), "symbol"), origin)
    return symbols


def python_int(text: str) -> int | None:
    """Python's `int`, which also takes " 1", "01" and other scripts' digits."""
    try:
        return max(min(int(text), 2**62), -(2**62))
    except ValueError:
        return None


def with_speaker_ids(rows: pl.DataFrame, number: Callable[[str], int | None] = python_int) -> pl.DataFrame:
    labels = rows["speaker"].drop_nulls().unique()
    numbers = pl.Series([number(label) for label in labels], dtype=pl.Int64)
    return rows.with_columns(
        speaker_id=pl.col("speaker").replace_strict(labels, numbers, default=None, return_dtype=pl.Int64)
    )


@dataclass(frozen=True)
class TextLimits:
    least: int
    most: int
    what: str = "Transcripts"
    checked: bool = True

    def steps(self) -> Iterator[Step]:
        yield drops(rules.empty_text(self.least))
        if self.checked:
            yield drops(rules.text_too_long(self.most, TEXT_LIMIT, self.what))
        else:
            yield unchecked("The text limit, as the checkout's loader has none, or counts in a way of its own")


def read_text_limits(reader: SettingsReader, most: int, *loaders: str, what: str = "Transcripts") -> TextLimits:
    """People edit the fallbacks in the loader too."""
    source = reader.context.source(*loaders)
    values = []
    for key, stock in (("data.min_text_len", 1), (TEXT_LIMIT, most)):
        edited = find_getattr_default(source.tree, key.removeprefix("data.")) if source else None
        fallback = edited if type(edited) is int and 0 <= edited < 2**31 else stock
        values.append(int(reader.number(key, fallback, required=False, least=0)))
        if source and fallback != stock and not (reader.config and reader.config.has(key)):
            reader.note(key, fallback, f"checkout, {source.name}")
    return TextLimits(values[0], values[1], what)
