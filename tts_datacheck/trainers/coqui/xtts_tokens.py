"""XTTS's `vocab.json`, and what its tokeniser makes of a transcript."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from tts_datacheck.core import limits, storage
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import config, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, drops

if TYPE_CHECKING:
    from tokenizers import Tokenizer

KEY = "model_args.tokenizer_file"
LANGUAGES = ("ar", "cs", "de", "en", "es", "fr", "hi", "hu", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "zh")
_TRANSLITERATED = {"ja": "cutlet", "ko": "hangul_romanize", "zh": "pypinyin"}  # by these packages
_SPELT_OUT = r"€?[0-9]+(?:[,.][0-9]+)*(?:€|[ºª]|st|nd|rd|th)?|[&@%#$£°]"
_MOST_FOR_A_DIGIT, _MOST_FOR_AN_ABBREVIATION = 12, 6  # tokens
_UNKNOWN = 1  # the id; the one below it is the stop token, which is refused too


@dataclass(frozen=True)
class XttsVocabulary:
    language: str
    saved: "Tokenizer | None"

    @classmethod
    def read(cls, reader: kit.SettingsReader, language: str) -> "XttsVocabulary":
        from tokenizers import Tokenizer

        path, tokenizer = reader.context.resolve(reader.text(KEY)), None
        if path and os.path.isfile(path):
            data = storage.read_bytes(path, "vocabulary", limits.LIST_BYTES)
            try:
                tokenizer = Tokenizer.from_buffer(data)
            except ValueError:
                tokenizer = None
        check = config.wrong_value(KEY, reader.text(KEY), "the model's vocab.json", bool(path) and not tokenizer)
        unread = Crash("Exception", AT_START, r"os error \d|at line \d+ column \d+", "tokenizer.py:__init__")
        reader.add(crashes(check, unread), KEY)
        return cls(language, tokenizer)

    @property
    def tokenizer(self) -> "Tokenizer | None":
        """The saved one, where it is given the text much as it is written."""
        return self.saved if self.language in LANGUAGES and self.language not in _TRANSLITERATED else None

    @property
    def size(self) -> int | None:
        ids = self.saved.get_vocab().values() if self.saved else ()
        return max(ids) + 1 if ids else None

    @property
    def symbols(self) -> kit.Symbols:
        table = frozenset({*self.tokenizer.get_vocab(), " ", '"'} if self.tokenizer else ())
        return kit.Symbols(table, "vocab.json and the model", checked=self.tokenizer is not None)

    def measure(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`tokens` leaves out what the trainer spells out in words, and `most_tokens` allows for it."""
        said = kit.TEXT_AS_READ.fill_null("").str.replace_all('"', "")
        said = (said.str.replace_all("İ", "i") if self.language == "tr" else said).str.to_lowercase()
        more = _MOST_FOR_A_DIGIT * said.str.count_matches("[0-9&@%#$£°€]")
        more += _MOST_FOR_AN_ABBREVIATION * said.str.count_matches(r"\b\p{L}{1,4}\.")
        plain = said.str.replace_all(_SPELT_OUT, "").str.replace_all(r"\s+", " ").str.strip_chars()
        if self.tokenizer is None:  # each word is a token at least, and so is each space
            least = 2 * plain.str.count_matches(r"\S+")
            return rows.with_columns(tokens=least.cast(pl.Int32), most_tokens=plain.str.len_chars() + 1 + more)
        texts = rows.select(f"[{self.language}]" + plain.str.replace_all(" ", "[SPACE]")).to_series().to_list()
        counts, unknown = [], []
        for line in texts:
            encoded = self.tokenizer.encode(line)
            ids = encoded.ids
            spans = zip(ids, encoded.offsets, strict=True) if min(ids, default=2) <= _UNKNOWN else ()
            counts.append(len(ids))
            unknown.append(list(dict.fromkeys(line[start:end] for id_, (start, end) in spans if id_ <= _UNKNOWN)))
        tokens = pl.Series("tokens", counts, pl.Int32)
        lacking = pl.Series("unknown_symbols", unknown, pl.List(pl.String))
        return rows.with_columns(tokens, lacking, most_tokens=pl.lit(tokens) + more)

    def steps(self, most: int, then: str) -> Iterator[Step]:
        summary = Message("Texts have over {most} tokens, the limit of model_args.max_text_length", most=most)
        yield drops(replace(text.too_many_tokens(most), summary=summary), then)
        yield drops(self.symbols.unknown(), then)
        if self.language in _TRANSLITERATED:
            package = _TRANSLITERATED[self.language]
            yield kit.unchecked(
                Message(
                    "The texts, which {package} first turns into Latin letters. Without it, all are rejected",
                    package=package,
                )
            )
        elif self.language in LANGUAGES:
            if self.tokenizer is None:
                yield kit.unchecked(
                    Message("Whether the vocabulary has every character: name it with --set {key}=vocab.json", key=KEY)
                )
            yield kit.unchecked(
                Message("Whether long texts stay within {most} tokens", most=most),
                kit.USED & (pl.col("most_tokens") > most),
            )
