"""What each clip should say, and in which language: for a list of phonemes, by the raw list beside it."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.delimited import before_cleaning
from tts_datacheck.formats.filelist import parse
from tts_datacheck.formats.table_columns import table_layout
from tts_datacheck.rules.text import are_phonemes

_TEXT = pl.col("text")
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list")
_MOST_LISTS, _LARGEST_LIST_BYTES, _SAMPLE = 30, 100_000_000, 2000
_NOTATIONS = (
    r"\b[a-zü]+[1-5]\s+[a-zü]+([1-5]|\s+[a-zü]+[1-5])\b",  # pinyin
    r"\b[AEIOU][AEHORWY][012]\b",  # ARPAbet
    r"^(\S{1,3}\s+){8,}\S{1,3}$",  # single phonemes between spaces
    r"[↑↓→ˉˊˇˋ\p{Bopomofo}]|[ㄱ-ㅎ][ㅏ-ㅣ]",  # the VITS family's marks of pitch, bopomofo and jamo
)
_CJK = r"[\p{Han}\p{Hiragana}\p{Katakana}가-힣]"
_CLIP_NAME = pl.col("path").str.replace(r"^.*[/\\]", "").str.replace(r"(?i)\.(wav|flac|mp3|ogg|opus|m4a)$", "")


def is_notation(rows: pl.DataFrame) -> bool:
    """Whether the texts are phonemes, in IPA or another notation, which a recogniser does not write."""
    texts = rows.select(_TEXT).drop_nulls().head(_SAMPLE)
    noted = _TEXT.str.contains("|".join(_NOTATIONS)) & ~_TEXT.str.contains(_CJK)
    return are_phonemes(texts) or (texts.select(noted.mean()).item() or 0) > 0.5


def find_raw_texts(rows: pl.DataFrame, lists: Sequence[Path], context: Context) -> pl.DataFrame:
    """For each row, its `text` in a plain list near one of `lists`, and that `source`."""
    wanted = rows.select("path", name=_CLIP_NAME)
    found = columns.completed(rows, {"words": pl.String}).select(text="words", source=pl.lit(None, pl.String))
    for path in islice(_lists_near(lists, context.root), _MOST_LISTS):
        if not found["text"].has_nulls():
            break
        with contextlib.suppress(DatacheckError, OSError):
            if path.stat().st_size < _LARGEST_LIST_BYTES and not is_notation(raw := _read(path, context)):
                # Speakers' folders may each have a 001.wav, so a name counts only if it is the only one.
                by_name = pl.when(wanted["name"].is_unique()).then(_look_up(wanted, raw, "name"))
                text = pl.coalesce(_look_up(wanted, raw, "path"), by_name)
                source = pl.when(_TEXT.is_null() & text.is_not_null()).then(pl.lit(str(path))).otherwise("source")
                found = found.select(text=pl.coalesce("text", text), source=source)
    return found


def _look_up(wanted: pl.DataFrame, raw: pl.DataFrame, key: str) -> pl.Series:
    return wanted.join(raw.unique(key, keep="none"), on=key, how="left", maintain_order="left")["text"]


def _lists_near(lists: Sequence[Path], root: Path) -> Iterator[Path]:
    """First those that the trainers' own cleaning starts from."""
    named = filter(None, map(before_cleaning, lists))
    folders = dict.fromkeys((*(path.parent for path in lists), root))
    beside = (
        path for folder in folders for path in sorted(folder.glob("*.*")) if path.suffix.lower() in _LIST_SUFFIXES
    )
    return (path for path in dict.fromkeys((*named, *beside)) if path not in lists and path.is_file())


def _read(path: Path, context: Context) -> pl.DataFrame:
    source = context.lines(path)
    rows = parse(source, table_layout(source)).filter("is_row")
    text = pl.coalesce(pl.when(_TEXT != "").then(_TEXT), *(["written"] if "written" in rows.columns else []))
    return rows.select("path", name=_CLIP_NAME, text=text).filter(_TEXT.str.contains(r"\p{L}"))
