"""The validation set."""

from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import FIX, with_details

KEPT = ((pl.col("fate") != "filtered") & pl.col("is_row")).sum()


@rule()
def empty_validation(least: int = 1, advice: str = "", why: str = "") -> Check:
    """The trainer has nothing to validate on: the set is empty, or its filters leave too little of it."""

    def summary(rows: pl.DataFrame) -> str:
        kept = rows.select(KEPT).item()
        if kept:
            return f"The validation set has {words.count(kept, 'row')}, and the trainer needs {least}"
        return f"The validation set is empty{why or (' once it is filtered' if rows.height else '')}"

    return Check(summary, advice or f"{FIX} moves a few training rows into it.", least > KEPT, whole=True)


@rule()
def stock_validation(path: Path, key: str) -> Check:
    """The config still names the validation list that the trainer ships, whose clips are of another corpus."""
    summary = f"The config's {key} is the trainer's sample list {words.shown(path)}, and none of its clips are here"
    return Check(summary, f"{FIX} draws a validation list from your own rows, and leaves that file alone.", file=path)


@rule()
def small_validation(least: int, want: int) -> Check:
    """The validation set is smaller than the trainer's own recipe makes it, scaled down to a fiftieth of a small
    set. `--min-val` sets another size."""

    def summary(rows: pl.DataFrame) -> str:
        return f"The validation set has {words.count(rows.select(KEPT).item(), 'row')}, where {want} would be usual"

    advice = f"`datacheck fix --min-val {want}` tops it up from the training rows."
    return Check(summary, advice, KEPT.is_between(least, want - 1), whole=True)


@rule()
def validation_leak() -> Check:
    """A validation clip is in the training set too, by path or by content. That is common, and often meant."""
    advice = "For scores that mean something, `datacheck fix --resplit` keeps the two sets apart."
    return Check("Validation clips are in the training set too", advice, pl.col("in_training"))


@rule()
def no_validation_list() -> Check:
    """A set that is converted has validation rows, and the other trainer takes no list of them."""
    advice = "The trainer takes no list of them, and draws its own. To train on these too, add --resplit."
    return Check("It is a validation row, and the trainer takes no validation list", advice)


@rule()
def validation_layout(summary: str, advice: str, where: pl.Expr, whole: bool = False) -> Check:
    """A trainer that validates from folders needs them named and arranged in one way."""
    return Check(summary, advice, where, whole=whole, general=summary)


@rule()
def bad_twin(problem: pl.Expr, advice: str) -> Check:
    """A noisy validation clip is scored against a clean twin, which is missing or does not match it."""
    return Check(with_details("Validation pairs are unusable: {}"), advice, problem.is_not_null(), detail=problem)
