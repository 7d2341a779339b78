"""Whether a piece says exactly a given text. Where the recogniser heard otherwise, the text's own score decides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from tts_datacheck.cutting.pauses import Segment
from tts_datacheck.cutting.transcriber import Scores, Transcriber
from tts_datacheck.speech import spelling
from tts_datacheck.speech.spelling import Difference

# Log-probabilities under which a word was not said: whatever was heard in its place, if that is unlike it, or nothing.
# They are stricter than a scan's, since a false alarm here only asks for a review.
_SURELY_WRONG, _WRONG, _UNSAID = -13.0, -9.5, -6.5
_ANOTHER_TEXT_DISTANCE, _ANOTHER_TEXT_SCORE = 0.4, -3.0
_LETTERS_OF_A_WORD = 4
_TYPOGRAPHY = re.compile(r"""["“”„«»‹›()\[\]{}「」『』《》（）*_#]|(?<!\w)['‘’]|['‘’](?!\w)""")


@dataclass(frozen=True)
class SegmentText:
    span: Segment
    text: str
    heard: str


def match_transcripts(items: Sequence[SegmentText], transcriber: Transcriber) -> list[bool]:
    doubted = [item for item in items if spelling.letters(item.text) != spelling.letters(item.heard)]
    scores = dict(zip(doubted, transcriber.score([(item.span, plain(item.text)) for item in doubted]), strict=True))
    return [item not in scores or _is_only_misheard(item, scores[item]) for item in items]


def plain(text: str) -> str:
    """The recogniser finds quotes, brackets and capitals throughout unlikely, which would count against the words."""
    bare = " ".join(re.sub("[—–]|--+", ", ", _TYPOGRAPHY.sub("", text)).replace("’", "'").split()).replace(" ,", ",")
    return bare.lower() if bare.isupper() else bare


def _is_only_misheard(item: SegmentText, scores: Scores) -> bool:
    by_letter = [score for word, score in scores for _ in spelling.letters(word)] or [_WRONG]
    mean = sum(by_letter) / len(by_letter)
    if spelling.distance(item.text, item.heard) > _ANOTHER_TEXT_DISTANCE and mean < _ANOTHER_TEXT_SCORE:
        return False
    for difference in spelling.differences(item.text, item.heard):
        start = len(spelling.letters(item.text[: difference.given[0].start])) if difference.given else 0
        own = by_letter[start : start + len(spelling.joined(difference.given))]
        if _is_real(difference, min(own or by_letter)):  # a word that the text lacks makes the next one unlikely
            return False
    return True


def _is_real(difference: Difference, score: float) -> bool:
    given, heard = spelling.joined(difference.given), spelling.joined(difference.heard)
    if not heard:
        return score < _UNSAID
    if not given:
        return difference.at_start or difference.at_end or len(heard) >= _LETTERS_OF_A_WORD or score < _UNSAID
    if not (given + heard).isalpha():
        return False  # a number has many readings
    if len(heard) - len(given) >= max(_LETTERS_OF_A_WORD + 1, len(given) / 2) or _hides_a_word(difference):
        return True
    is_unlike = Levenshtein.distance(given, heard) >= max(3, max(len(given), len(heard)) / 2)
    return score < (_WRONG if is_unlike else _SURELY_WRONG)


def _hides_a_word(difference: Difference) -> bool:
    """Beside a word that was misheard a little, one was heard that the text does not have."""
    given, heard = spelling.joined(difference.given), difference.heard
    edits = Levenshtein.distance(given, spelling.joined(heard))
    without = min(Levenshtein.distance(given, spelling.joined(rest)) for rest in (heard[1:], heard[:-1]))
    return without <= min(edits - 2, len(given) / 3)
