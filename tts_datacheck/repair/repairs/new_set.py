"""Keeps out of a new set what would change its meaning: repeats, rival texts for one file, and validation rows."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import TRAIN, VALIDATION, worded
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import audio, quality, splits

_SAME_ROW = ("audio", "start", "text")
_WORDS = pl.col("text").str.to_lowercase().str.replace_all(r"\W", "").replace("", None)
HAS_RIVAL = _WORDS.drop_nulls().n_unique().over("digest") > 1  # another row gives its sound other words
_HAS_SOUND = pl.col("digest").is_not_null() & ~audio.SILENT & ~pl.col("kept")


def set_rivals_aside(draft: Draft) -> int:
    """To keep one of them would be a guess, which no later scan could find."""
    rivals = _HAS_SOUND & HAS_RIVAL
    return draft.set_aside(rivals, quality.conflicting_transcripts.name, "Another row gives the same sound other words")


@repair()
def set_copies_aside(draft: Draft) -> None:
    """Sets that are merged may have clips in common. One that is for validation stays so."""
    if not draft.prober.options.merge:
        return
    set_rivals_aside(draft)
    is_held_out = (pl.col("split") == VALIDATION) | pl.col("listed_split").eq_missing(VALIDATION)
    best = pl.col("row").sort_by(~pl.col("kept"), _WORDS.is_null(), ~is_held_out, "row").first().over("digest")
    draft.set_aside(_HAS_SOUND & (pl.col("row") != best), quality.repeated_audio.name, "Another row has the same sound")


@repair()
def set_repeats_aside(draft: Draft) -> None:
    if not (draft.options.to and draft.rows.height):
        return
    same = (*_SAME_ROW, *(() if draft.options.resplit else ("listed_split",)))
    repeated = ~pl.struct(same).is_first_distinct() & pl.col("audio").is_not_null() & ~pl.col("kept")
    draft.set_aside(repeated, quality.repeated_audio.name, "An earlier row has the same clip and text")


@repair()
def set_conflicts_aside(draft: Draft) -> None:
    """At most one of the texts is the file's. If most rows are so, they are stretches whose times were not read."""
    rule = quality.conflicting_transcripts.name
    if (
        not (draft.setup.training.source_format and draft.dataset.found.trainer.upstream)
        or rule in draft.dataset.ignored
    ):
        return
    conflicts = (_WORDS.drop_nulls().n_unique().over("audio") > 1) & ON_DISK & ~pl.col("kept")
    if (draft.rows.select(conflicts.mean()).item() or 0) > 0.5:
        raise DatacheckError(
            "Most rows share their file with rows that have other words. If they are parts of recordings, give each a"
            " start and an end in seconds, under those names."
        )
    draft.set_aside(conflicts, rule, "Another row gives the same file other words")


@repair(cures={"Sets the row aside. With `--resplit`, it trains.": [splits.no_validation_list]})
def keep_validation_out(draft: Draft) -> None:
    if not draft.setup.training.source_format or not draft.dataset.found.trainer.upstream or draft.options.resplit:
        return
    check = splits.no_validation_list()
    strays = (pl.col("split") == TRAIN) & (pl.col("listed_split") == VALIDATION)
    if "listed_split" in draft.rows and (count := draft.set_aside(strays, check.rule, worded(check.summary))):
        if draft.rows.is_empty():
            raise DatacheckError("Only validation rows are left, so nothing would train. With --resplit, they do.")
        left_out = Message("Your {rows} stayed out of training.", rows=words.count(count, "validation row"))
        draft.todo.append(sentences(left_out, worded(check.advice)))
