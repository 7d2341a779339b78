"""The validation set."""

from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import commonest

KEPT = ((pl.col("fate") != "filtered") & pl.col("is_row")).sum()


@rule(title="empty validation set")
def empty_validation(least: int = 1, advice: str = "", why: str = "") -> Check:
    """The trainer has nothing to validate on: the set is empty, or its filters leave too little of it."""

    def summary(rows: pl.DataFrame) -> str:
        kept = rows.select(KEPT).item()
        if kept:
            return Message(
                "The validation set has {rows}, and the trainer needs {least}",
                rows=words.count(kept, "row"),
                least=least,
            )
        if why:
            return Message("The validation set is empty: {reason}", reason=as_message(why))
        return "The validation set is empty once it is filtered" if rows.height else "The validation set is empty"

    return Check(summary, advice or "`datacheck fix` moves a few training rows into it.", least > KEPT, whole=True)


@rule(title="the trainer's sample validation list")
def stock_validation(path: Path, key: str) -> Check:
    """The config still names the validation list that the trainer ships, whose clips are of another corpus."""
    summary = Message(
        "The config's {key} is the trainer's sample list {path}, and none of its clips are here",
        key=key,
        path=words.shown(path),
    )
    return Check(
        summary, "`datacheck fix` draws a validation list from your own rows, and leaves that file alone.", file=path
    )


@rule(title="small validation set")
def small_validation(least: int, want: int) -> Check:
    """The validation set is smaller than the trainer's own recipe makes it, scaled down to a fiftieth of a small
    set. `--min-val` sets another size."""

    def summary(rows: pl.DataFrame) -> str:
        kept = words.count(rows.select(KEPT).item(), "row")
        return Message("The validation set has {rows}, where {usual} would be usual", rows=kept, usual=want)

    advice = Message("`datacheck fix --min-val {count}` tops it up from the training rows.", count=want)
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


@rule(title="misarranged validation folders")
def validation_layout(summary: str, advice: str, where: pl.Expr, whole: bool = False) -> Check:
    """A trainer that validates from folders needs them named and arranged in one way."""
    return Check(summary, advice, where, whole=whole, general=summary)


@rule(title="unmatched clean clips")
def bad_twin(problem: pl.Expr, advice: str) -> Check:
    """A noisy validation clip is scored against a clean twin, which is missing or does not match it."""
    return Check("Validation pairs are unusable", advice, problem.is_not_null(), detail=problem, particulars=commonest)
