"""Labels that give each phoneme its duration."""

from collections.abc import Sequence

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule


@rule(name="durations-mismatch")
def bad_durations(summary: str, where: pl.Expr) -> Check:
    """A row needs one duration for each phoneme: a number of seconds, zero or more."""
    return Check(summary, "Correct those labels, or align the clips again.", where)


@rule(name="durations-mismatch")
def unequal_lengths(labelled: pl.Expr, slack: float) -> Check:
    """They have to add up to the clip's length, which no trainer checks. It may have been trimmed since."""
    gap = (labelled - pl.col("seconds")).abs()
    detail = pl.format("labels {} s, clip {} s", labelled.round(2), pl.col("seconds").round(2))
    advice = "Align those clips again."
    return Check("Durations do not add up to the clip's length", advice, gap > slack, detail=detail, badness=gap)


@rule(name="durations-mismatch")
def milliseconds() -> Check:
    """Or they are in milliseconds."""
    advice = "Write them in seconds, as `datacheck fix` does."
    return Check("Durations are in milliseconds", advice, pl.col("form") == "milliseconds")


@rule(name="dictionary-mismatch")
def uncovered_phonemes(phonemes: Sequence[str]) -> Check:
    """The trainer wants every phoneme of its dictionary in the labels."""
    summary = Message("No label has these phonemes of the dictionary: {phonemes}", phonemes=words.some(phonemes, 30))
    advice = "Record them, merge each with a near one, or take the words that have them out of the dictionary."
    return Check(summary, advice, bool(phonemes))


@rule(name="dictionary-mismatch")
def untrained_phonemes(phonemes: Sequence[str]) -> Check:
    """One that only validation rows or skipped rows have passes that test, and is never learnt."""
    summary = Message("No row that trains has these phonemes: {phonemes}", phonemes=words.some(phonemes, 30))
    return Check(summary, "Hold out other rows for validation, or record them once more.", bool(phonemes))
