"""What listening can find of a row. Free of the extra, since the rules name these."""

from enum import Enum


class TranscriptMatch(str, Enum):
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
