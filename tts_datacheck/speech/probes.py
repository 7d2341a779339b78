"""The measurements that need a model. A `weights` input is only there to key the cache."""

from enum import Enum

import polars as pl

from tts_datacheck.measure.probes import Probe, each_batch, each_row

LONGEST_SECONDS = 30  # Whisper's window


class TranscriptMatch(str, Enum):
    """What listening can find of a row."""

    FITS = "fits"
    OTHER_TEXT = "another text"
    WRONG_WORDS = "other words"
    UNSPOKEN_WORDS = "words that are not said"
    UNWRITTEN_WORDS = "words are missing"
    NO_SPEECH = "no speech"
    OTHER_LANGUAGE = "another language"
    UNCLEAR = "unclear"  # the text fits badly, but so does the recogniser's own
    UNKNOWN_LANGUAGE = "unknown language"  # or one in which the model is not reliable

    __str__ = str.__str__


MISFITS = (
    TranscriptMatch.OTHER_TEXT,
    TranscriptMatch.WRONG_WORDS,
    TranscriptMatch.UNSPOKEN_WORDS,
    TranscriptMatch.UNWRITTEN_WORDS,
    TranscriptMatch.NO_SPEECH,
)
LANGUAGE = Probe(
    name="language",
    label="Telling the language",
    cost="model",
    inputs=("audio", "model", "weights"),
    fills={"likeliest_language": pl.String, "language_odds": pl.Float64},
    run=each_batch("speech.worker:identify"),
)
VOICES = Probe(
    name="voices",
    label="Listening for a second voice",
    cost="model",
    fills={"overlap_seconds": pl.Float32, "second_voice_seconds": pl.Float32},
    run=each_row("speech.voices:probe_voices"),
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
    run=each_batch("speech.worker:check_rows"),
    version=4,
)
