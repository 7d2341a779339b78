"""The keys of a trainer's JSON Lines list, and the reference clips that its rows name."""

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import with_details

_RAW, _REFERENCE = pl.col("raw").str.head(80), pl.col("reference")
_CHOOSES = "Name a clean clip of the same speaker as ref_audio. `datacheck fix` chooses one."


@rule(title="broken JSON")
def broken_json(where: pl.Expr) -> Check:
    """A line is not one whole JSON object. Single quotes, a comma too many and the backslashes of a Windows path are
    the usual causes."""
    advice = (
        "Write one JSON object on each line, with / in paths. `datacheck fix` mends the lines that it can make out."
    )
    return Check("Lines are not one well-formed JSON object each", advice, where, excerpt=_RAW)


@rule()
def missing_field(key: str, where: pl.Expr) -> Check:
    """A row has no usable value under a key that the trainer reads."""
    advice = Message("Give each row {key}. `datacheck fix` does, where the row has it under another name.", key=key)
    return Check(Message("Rows lack {key}", key=key), advice, where, excerpt=_RAW)


@rule(title="a key that only some rows have", name="partial-key")
def missing_number(key: str, where: pl.Expr) -> Check:
    """Only some rows have an optional number, such as duration or dataset_id. The trainer reads null in the others."""
    advice = Message("Give {key} to every row, as `datacheck fix` does, or to none.", key=key)
    return Check(Message("Only some rows have a number as {key}", key=key), advice, where)


@rule(title="a key with mixed types")
def mixed_key(where: pl.Expr) -> Check:
    """The trainer makes a table of its lists. So a key's values must be of one kind, such as text or numbers, and no
    row can have a key that the first 10 MB of the training list lack."""
    summary = with_details("Rows do not fit the columns of the training list, in {details}")
    advice = "Give each key one kind of value, and a place in the first training rows, as `datacheck fix` does."
    return Check(summary, advice, where, excerpt=pl.col("odd_key"))


@rule()
def wrong_duration(where: pl.Expr) -> Check:
    """A row states another length than its clip or its reference has, as when it counts in milliseconds."""
    advice = "State it in seconds. `datacheck fix` writes the measured ones."
    return Check("Stated durations are not those of the clips", advice, where, excerpt=_RAW)


@rule()
def over_token_budget(most: int, where: pl.Expr, advice: str) -> Check:
    """A row's text, sound and reference together make more tokens than the trainer allows for one."""
    detail = pl.format("{} s", pl.col("seconds").round(1))
    summary = Message("Rows are over {most:,} tokens", most=most)
    return Check(summary, advice, where, detail=detail, badness=pl.col("seconds"), general="Rows have too many tokens")


@rule()
def missing_reference(where: pl.Expr) -> Check:
    """A row names no reference clip where the trainer needs one, or names a file that is not there."""
    return Check("Rows lack their reference clip, ref_audio", _CHOOSES, where, excerpt=_REFERENCE)


@rule()
def unusable_reference(summary: str, where: pl.Expr) -> Check:
    """The reference clip cannot be decoded, holds NaN, is silent, or is too short to take a voice from."""
    return Check(summary, _CHOOSES, where, excerpt=_REFERENCE, general=summary)


@rule(name="wrong-rate")
def wrong_reference_rate(want: int) -> Check:
    """Some trainers convert every clip but the reference."""
    rate = pl.col("reference_rate")
    summary = with_details("The reference clip, ref_audio, is at {details}, but must be at {rate} Hz", rate=want)
    general = Message(
        "The reference clip, ref_audio, must be at {rate} Hz, while the others may have any rate", rate=want
    )
    advice = "Resample only the reference. `datacheck fix` converts it into a copy."
    return Check(summary, advice, rate != want, detail=pl.format("{} Hz", rate), general=general)


@rule()
def uneven_references(summary: str, where: pl.Expr) -> Check:
    """The rows name different reference clips. A trainer that learns one voice cannot batch those of different lengths,
    and saves the voice of whichever comes first."""
    return Check(summary, "Give every row the same ref_audio, as `datacheck fix` does.", where, whole=True)


@rule()
def leaked_reference(where: pl.Expr) -> Check:
    """A training row has a validation clip as its reference, so the model hears that clip while it trains."""
    return Check("References are clips of the validation list", _CHOOSES, where, excerpt=_REFERENCE)
