"""Cuts a recording that has no script, and writes down what is heard."""

import math

from tts_datacheck.cutting.ear import Ear, Said
from tts_datacheck.cutting.lengths import Lengths, at_pauses, joined
from tts_datacheck.cutting.pauses import PER_SECOND, Stretch
from tts_datacheck.cutting.pieces import Piece, piece
from tts_datacheck.measure.speech import spelling

_PAUSE = 0.45  # a sentence seldom ends with less, and longer clips are heard better
_MOST_LETTERS_A_SECOND = 35
_GUESS = -1.5


def by_ear(ear: Ear, lengths: Lengths) -> list[Piece]:
    stretches = ear.recording.stretches
    spans = [joined(stretches, group) for group in at_pauses(stretches, lengths, _PAUSE)]
    return [
        piece(span, lengths, said[0], round(math.exp(said[1]), 3), _fault(span, said))
        for span, said in zip(spans, ear.hear(spans, digits=False), strict=True)
    ]


def _fault(span: Stretch, said: Said) -> str | None:
    text, score = said
    letters = len(spelling.letters(text))
    if not letters or score < _GUESS:
        return "The recogniser made out no words in it, or only guessed"
    if letters > _MOST_LETTERS_A_SECOND * (span.end - span.start) / PER_SECOND:
        return "The recogniser wrote more than anyone could say in the time"
    return None
