"""F5-TTS's `vocab.txt`: one token a line. Whatever it lacks becomes the token on its first line."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.formats.delimited import NOT_UTF8
from tts_datacheck.rules import text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, only

PUBLISHED_TOKENS, PUBLISHED_FILE = 2545, "data/Emilia_ZH_EN_pinyin/vocab.txt"
CHINESE = "[\u3400-\u9fff]"  # which the preparation turns into pinyin
SYMBOLS = Path(__file__).with_name("symbols.json")
PLAIN_MARKS = {";": ",", "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"}
_NO_SPACE = Crash("KeyError", AT_START, says="^' '$", inside="get_tokenizer")
_LATE_SPACE = Crash("AssertionError", AT_START, says="make sure space is of idx 0")
_SPACE_FIRST = "Save it as UTF-8 without a byte order mark, with one space on its first line and on no other."


def _space_gates(path: Path | None, ids: dict[str, int]) -> tuple[Step, ...]:
    summary = "The vocabulary does not have the space on its first line alone"
    if f"{kit.BOM} " in ids:
        summary = "The vocabulary starts with a byte order mark"
    check = text.broken_vocabulary(path, summary, _SPACE_FIRST)
    return crashes(only(" " not in ids, check), _NO_SPACE), crashes(only(ids.get(" ", 0) != 0, check), _LATE_SPACE)


@dataclass(frozen=True)
class Vocabulary:
    path: Path | None  # None for the published one, without a checkout
    ids: dict[str, int]
    size: int
    gates: tuple[Step, ...] = ()

    @classmethod
    def read(cls, context: kit.Context, path: Path | None, needs_space_first: bool) -> "Vocabulary":
        if path is None or not os.path.isfile(path):
            return cls(
                None,
                dict.fromkeys((*kit.stock_symbols(SYMBOLS), "a1"), 0),
                PUBLISHED_TOKENS,
                _space_gates(None, {" ": 0}),
            )
        source = context.lines(path)
        tokens = source.lines.to_list()
        if tokens and not source.ends_last_line:  # the loader cuts one character off every line
            tokens[-1] = tokens[-1][:-1]
        ids = {token: number for number, token in enumerate(tokens)}
        if source.decoded.encoding != "utf-8":
            check = text.broken_vocabulary(path, "The vocabulary is not saved as UTF-8", "Save it so.")
            return cls(path, ids, len(ids), (crashes(check, NOT_UTF8),))
        return cls(path, ids, len(ids), _space_gates(path, ids if needs_space_first else {" ": 0}))

    @property
    def is_published(self) -> bool:
        return self.size == PUBLISHED_TOKENS and kit.stock_symbols(SYMBOLS) <= set(self.ids)

    @property
    def symbols(self) -> kit.Symbols:
        home = Message(
            "{path} (the Gradio page also grows the checkpoint)",
            path=words.shown(self.path) if self.path else "vocab.txt",
        )
        return kit.Symbols(frozenset((*self.ids, " ")), home)

    def measure(self, rows: pl.DataFrame) -> pl.DataFrame:
        said = kit.TEXT_AS_READ.str.strip_chars().str.replace_many(PLAIN_MARKS)
        said = said.str.replace_all(CHINESE, "  ") if any(name in self.ids for name in ("a1", "de")) else said
        if "prepared_tokens" in rows.columns:  # a syllable of pinyin is one token
            letters = pl.col("prepared_tokens").list.eval(pl.element().str.replace(r"^[a-z]{1,6}[0-9]?$", " ", n=1))
            said = pl.when(pl.col("has_pinyin")).then(letters.list.join("")).otherwise(said)
        rows = self.symbols.by_character(rows, said)
        outside = [token for token, number in self.ids.items() if number >= self.size and len(token) == 1]
        is_outside = said.str.contains_any(outside) if outside else pl.lit(False)
        return rows.with_columns(tokens=kit.length_of(said), has_late_token=is_outside)

    def steps(self) -> Iterator[Step]:
        check = text.broken_vocabulary(
            self.path, "The vocabulary repeats lines, so its last ids lie outside the model", "Remove them."
        )
        yield crashes(replace(check, where=pl.col("has_late_token"), file=None), kit.OUTSIDE_EMBEDDING)
        yield from self.symbols.skipping_steps("The trainer takes each for a space, with no warning.")
        yield damages(text.more_tokens_than_frames(), "The trainer cuts the text off, with no error.")
