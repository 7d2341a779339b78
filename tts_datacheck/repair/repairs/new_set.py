"""Keeps out of a new set what would change its meaning: repeats that another trainer wanted, and validation rows."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import quality, splits

_SAME_ROW = ("audio", "start", "text")


@repair()
def set_repeats_aside(draft: Draft) -> None:
    if not (draft.options.to and draft.rows.height):
        return
    same = (*_SAME_ROW, *(() if draft.options.resplit else ("listed_split",)))
    repeated = ~pl.struct(same).is_first_distinct() & pl.col("audio").is_not_null() & ~pl.col("kept")
    draft.rows = draft.rows.with_columns(first=pl.col("line").first().over(same))
    draft.set_aside(repeated, quality.repeated_audio.name, pl.format("The same clip and text as line {}", "first"))
    draft.rows = draft.rows.drop("first")


@repair(cures={"Sets the row aside. With `--resplit`, it trains.": [splits.no_validation_list]})
def keep_validation_out(draft: Draft) -> None:
    if not draft.setup.training.foreign or not draft.dataset.found.trainer.upstream or draft.options.resplit:
        return
    check = splits.no_validation_list()
    strays = (pl.col("split") == TRAIN) & (pl.col("listed_split") == VALIDATION) & ~pl.col("kept")
    if "listed_split" in draft.rows and (count := draft.set_aside(strays, check.rule, str(check.summary))):
        draft.todo.append(f"Your {words.count(count, 'validation row')} stayed out of training. {check.advice}")
