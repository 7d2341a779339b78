"""The measurements that need the recogniser. Their `weights` input is only there to key the cache."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tts_datacheck.measure.probes import Facts, Probe

LONGEST_SECONDS = 30  # Whisper's window


def _check_rows(batch: Sequence[tuple[Any, ...]]) -> list[Facts]:
    from tts_datacheck.speech.worker import check_rows

    return check_rows(batch)


def _identify(batch: Sequence[tuple[Any, ...]]) -> list[Facts]:
    from tts_datacheck.speech.worker import identify

    return identify(batch)


LANGUAGE = Probe(
    name="language",
    label="Telling the language",
    cost="model",
    inputs=("audio", "model", "weights"),
    fills={"likeliest_language": pl.String, "language_odds": pl.Float64},
    run=_identify,
)
WORDS = Probe(
    name="words",
    label="Listening to the words",
    cost="model",
    inputs=("audio", "spoken_text", "spoken_language", "is_language_stated", "model", "weights"),
    fills={
        "words_verdict": pl.String,  # a `TranscriptMatch`
        "heard": pl.String,
        "heard_marked": pl.String,
        "heard_language": pl.String,
        "heard_distance": pl.Float64,  # the share of letters in which it differs from the transcript
    },
    run=_check_rows,
    version=3,
)
