"""Cuts a recording that has no script, and writes down what is heard."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

from tts_datacheck.core import languages
from tts_datacheck.core.messages import Message
from tts_datacheck.cutting.lengths import cut_at_pauses, join_segments
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece, make_piece
from tts_datacheck.cutting.transcriber import Transcriber
from tts_datacheck.speech import spelling, writing
from tts_datacheck.speech.recogniser import Heard
from tts_datacheck.speech.reliability import INVENTED
from tts_datacheck.trainers.base import Lengths

_PAUSE = 0.45  # a sentence seldom ends with less, and longer clips are heard better
_MOST_LETTERS_A_SECOND = 35
_GUESS = -1.5
_PHRASE_PAUSE = 0.3
_MORE_LETTERS = 1.2  # two hearings of the same words differ by less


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
        for span, said in zip(spans, _hear(transcriber, spans), strict=True)
    ]


def _hear(transcriber: Transcriber, spans: Sequence[Segment]) -> list[Heard]:
    """In Chinese and Japanese, a larger model can skip one of a clip's sentences, and be sure of the rest.

    So the quick model hears each phrase alone. Where it finds more, the phrases are drafted one by one.
    """
    if transcriber.language not in writing.LANGUAGES:
        return transcriber.transcribe(spans, digits=False)
    drafts = transcriber.draft(spans)
    phrases = {at: own for at, span in enumerate(spans) if len(own := _phrases(span, transcriber)) > 1}
    quick = iter(transcriber.transcribe([part for own in phrases.values() for part in own], digits=False))
    for at, own in phrases.items():
        if _has_more(list(islice(quick, len(own))), drafts[at]):
            drafts[at] = _fuller(drafts[at], transcriber.draft(own))
    return drafts


def _phrases(span: Segment, transcriber: Transcriber) -> list[Segment]:
    inside = [item for item in transcriber.recording.segments if span.start <= item.start and item.end <= span.end]
    cuts = [at for at, item in enumerate(inside[:-1], 1) if item.pause >= _PHRASE_PAUSE]
    return [join_segments(inside, range(*ends)) for ends in pairwise([0, *cuts, len(inside)])]


def _has_more(parts: Sequence[Heard], whole: Heard) -> bool:
    return sum(len(spelling.letters(part.text)) for part in parts) > _MORE_LETTERS * len(spelling.letters(whole.text))


def _fuller(whole: Heard, parts: Sequence[Heard]) -> Heard:
    if not _has_more(parts, whole) or any(part.loops for part in parts):
        return whole
    return replace(whole, text="".join(part.text for part in parts), confidence=min(part.confidence for part in parts))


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
