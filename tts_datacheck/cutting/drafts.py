"""Cuts a recording that has no script, and writes down what is heard."""

import math
import re

from tts_datacheck.core import languages
from tts_datacheck.core.messages import Message
from tts_datacheck.cutting.lengths import cut_at_pauses
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece, make_piece
from tts_datacheck.cutting.transcriber import Transcriber
from tts_datacheck.speech import spelling
from tts_datacheck.speech.recogniser import Heard
from tts_datacheck.speech.reliability import INVENTED
from tts_datacheck.trainers.base import Lengths

_PAUSE = 0.45  # a sentence seldom ends with less, and longer clips are heard better
_MOST_LETTERS_A_SECOND = 35
_GUESS = -1.5


def draft_pieces(transcriber: Transcriber, lengths: Lengths) -> list[Piece]:
    spans = cut_at_pauses(transcriber.recording.segments, lengths, _PAUSE)
    return [
        make_piece(
            span,
            lengths,
            said.text,
            round(math.exp(said.confidence), 3),
            _find_language_fault(transcriber, said) or _find_text_fault(span, said),
        )
        for span, said in zip(spans, transcriber.transcribe(spans, digits=False), strict=True)
    ]


def _find_language_fault(transcriber: Transcriber, said: Heard) -> str | None:
    """In the wrong language, or one that it hardly knows, Whisper writes fluent text that nobody said."""
    if not transcriber.known_language:
        return "Its language is not clear, so its text is a guess"
    if not transcriber.is_reliable:
        language = languages.name(transcriber.language)
        return Message("The recogniser is not reliable in {language}, so its text is a guess", language=language)
    if other := said.other_language or transcriber.other_language:
        heard, expected = languages.name(other), languages.name(transcriber.language)
        return Message("It sounds like {heard}, not {expected}", heard=heard, expected=expected)
    return None


def _find_text_fault(span: Segment, said: Heard) -> str | None:
    letters = len(spelling.letters(said.text))
    if re.search(INVENTED, said.text):
        return "Its text has a phrase that recognisers make up"
    if not letters or said.confidence < _GUESS:
        return "The recogniser made out no words in it, or only guessed"
    if letters > _MOST_LETTERS_A_SECOND * (span.end - span.start) / PER_SECOND:
        return "The recogniser wrote more than anyone could say in the time"
    return None
