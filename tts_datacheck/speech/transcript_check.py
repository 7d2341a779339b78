"""Whether a transcript is wrong, or the recogniser has misheard. Where the two differ, scores on the clip decide.

Both checks find the differences alike, and weigh them by other evidence:

- `judge` is for a scan, where a false alarm accuses a good row. It asks for proof of a fault: it scores a rival
  sentence for each difference, and so needs the encoded clip at hand.
- `is_only_misheard` is for cutting, where a false alarm only asks for a review. It asks for proof of a match, from one
  scoring of the given text. That can be stored, so a run that is repeated does not encode the clip again.

Scores are natural logarithms of probabilities. tests/benchmarks/README.md says how the limits were set.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from tts_datacheck.speech import spelling
from tts_datacheck.speech.probes import TranscriptMatch
from tts_datacheck.speech.recogniser import Batch, Heard, WordScores
from tts_datacheck.speech.spelling import Difference, Token, join_letters

FAR = 0.4  # share of the letters
_UNLIKELY_MEAN, _MEAN_MARGIN = -3.0, 1.5
_FEWEST_LETTERS_FOR_MEAN = 12  # a name alone is as unlikely as a wrong text
_PHRASE_LETTERS, _HINTED_MARGIN = 24, 3.0  # a phrase of rare words can be too, until Whisper is shown it
_FEWEST_EDITS, _BRIDGED_LETTERS = 3, 3
_UNLIKE_IN_A_SCAN, _UNLIKE_IN_CUTTING = 0.4, 0.5  # share of a difference's letters
# How much likelier the heard words must be than the given ones. Whisper mishears English least.
_MARGINS, _USUAL_MARGIN = {"en": 10.0, "ja": 16.0, "zh": 16.0}, 14.0
# At an end, words stand against silence, which is harder to mishear than another word.
_MARGIN_UNSPOKEN_END, _MARGIN_UNWRITTEN_END = 9.0, 1.5
_STOPS = ".,?!。、，？！ "
# In cutting, a word under these was not said: whatever was heard in its place, if that is unlike it, or nothing.
_SURELY_WRONG, _WRONG, _UNSAID = -13.0, -9.5, -6.5
_LETTERS_OF_A_WORD = 4
_TYPOGRAPHY = re.compile(r"""["“”„«»‹›()\[\]{}「」『』《》（）*_#]|(?<!\w)['‘’]|['‘’](?!\w)""")


@dataclass(frozen=True, kw_only=True)
class Judged:
    verdict: TranscriptMatch
    heard: Heard
    faults: tuple[Difference, ...] = ()

    @property
    def marked(self) -> str:
        """What was heard, with the words that the transcript has otherwise in ⟦ ⟧."""
        text = self.heard.text
        for fault in sorted(self.faults, key=lambda fault: -fault.place):
            end = fault.heard[-1].end if fault.heard else fault.place
            text = f"{text[: fault.place]}⟦{text[fault.place : end]}⟧{text[end:]}"
        return text


def judge(clip: Batch, given: str, heard: Heard) -> Judged:
    given = given.lower() if given.isupper() else given  # Whisper finds capitals unlikely
    if not spelling.letters(heard.text) or heard.loops:
        return Judged(verdict=TranscriptMatch.UNCLEAR, heard=heard)
    trial = _Trial(clip, given, heard)
    is_far = spelling.distance(given, heard.text) > FAR
    if is_far and trial.is_another_text():
        faults = tuple(spelling.differences(given, heard.text, _BRIDGED_LETTERS))
        return Judged(verdict=TranscriptMatch.OTHER_TEXT, heard=heard, faults=faults)
    faults = tuple(trial.faults())
    if not faults:
        verdict = TranscriptMatch.UNCLEAR if is_far else TranscriptMatch.FITS
    elif not any(fault.given for fault in faults):
        verdict = TranscriptMatch.UNWRITTEN_WORDS
    elif not any(fault.heard for fault in faults):
        verdict = TranscriptMatch.UNSPOKEN_WORDS
    else:
        verdict = TranscriptMatch.WRONG_WORDS
    return Judged(verdict=verdict, heard=heard, faults=faults)


class _Trial:
    def __init__(self, clip: Batch, given: str, heard: Heard) -> None:
        self.clip, self.given, self.heard, self.language = clip, given, heard.text, heard.language
        self.space = spelling.word_gap(self.language)

    def is_another_text(self) -> bool:
        length = len(spelling.letters(self.given))
        if length < _FEWEST_LETTERS_FOR_MEAN:
            return False
        ours, theirs = map(fmean, self._scores(self.given, self.heard))
        if ours >= min(_UNLIKELY_MEAN, theirs - _MEAN_MARGIN):
            return False
        return length > _PHRASE_LETTERS or self._lead(self.given, self.heard, self.given) < _HINTED_MARGIN

    def faults(self) -> Iterator[Difference]:
        for difference in spelling.differences(self.given, self.heard, _BRIDGED_LETTERS):
            if _has_number(self.given, difference.given) != _has_number(self.heard, difference.heard):
                continue  # a number has many readings
            if unwritten := self._unwritten_end(difference):
                yield unwritten
            elif self._is_wrong(difference):
                yield difference

    def _is_wrong(self, difference: Difference) -> bool:
        """The given words are tried in the heard sentence, so that the transcript's punctuation costs nothing.

        They are also shown to Whisper first. That makes a rare name likely, and does not help a word that is not said.
        """
        if not _sounds_unlike(difference, _UNLIKE_IN_A_SCAN):
            return False
        words = _stretch(self.given, difference.given)
        is_unspoken_end = not difference.heard and (difference.at_start or difference.at_end)
        margin = _MARGIN_UNSPOKEN_END if is_unspoken_end else _MARGINS.get(self.language, _USUAL_MARGIN)
        return self._lead(self.heard, self._heard_with(difference, words), words) > margin

    def _unwritten_end(self, difference: Difference) -> Difference | None:
        """Words heard before the transcript's first or after its last. Whisper skips those readily, so less tells."""
        words = _stretch(self.given, difference.given)
        given = tuple(spelling.tokenize(self.given))
        for at_start, is_there in ((True, difference.at_start), (False, difference.at_end)):
            outer = _outer(difference, at_start) if is_there else ()
            if not outer or _has_number(self.given, given[:1] if at_start else given[-1:]):  # "$5" ends in "dollars"
                continue
            extra = _stretch(self.heard, outer)
            whole = self.space.join((extra, words) if at_start else (words, extra))
            lead = self._lead(self._heard_with(difference, whole), self._heard_with(difference, words), words)
            if lead > _MARGIN_UNWRITTEN_END:
                return replace(difference, given=(), heard=outer, place=outer[0].start)
        return None

    def _heard_with(self, difference: Difference, words: str) -> str:
        end = difference.heard[-1].end if difference.heard else difference.place
        before, after = self.heard[: difference.place], self.heard[end:]
        parts = (before.rstrip(_STOPS if difference.at_end else " "), words.strip(), after.strip())
        text = self.space.join(filter(None, parts)).lstrip(_STOPS)
        return text[:1].upper() + text[1:] if self.heard[0].isupper() else text

    def _lead(self, text: str, rival: str, hint: str) -> float:
        ours, theirs = map(sum, self._scores(text, rival, hint=hint))
        return ours - theirs

    def _scores(self, *texts: str, hint: str = "") -> list[list[float]]:
        """Each is closed with a full stop, which is unlikely if the speech goes on."""
        closed = [text.rstrip(_STOPS) + ("." if self.space else "。") for text in texts]
        return self.clip.scores(closed, self.language, hint)


def _sounds_unlike(difference: Difference, least_share: float) -> bool:
    given, heard = join_letters(difference.given), join_letters(difference.heard)
    return Levenshtein.distance(given, heard) >= max(_FEWEST_EDITS, least_share * max(len(given), len(heard)))


def _outer(difference: Difference, at_start: bool) -> tuple[Token, ...]:
    """The heard words at one end without which the rest is clearly nearer to the given ones."""
    heard, given = difference.heard, join_letters(difference.given)
    if not given:
        return heard

    def edits(count: int) -> int:
        return Levenshtein.distance(given, join_letters(heard[count:] if at_start else heard[: len(heard) - count]))

    count = min(range(len(heard)), key=edits, default=0)
    if edits(0) - edits(count) < 2 or edits(count) > len(given) / 2:
        return ()
    return heard[:count] if at_start else heard[-count:]


def _stretch(text: str, pieces: tuple[Token, ...]) -> str:
    return text[pieces[0].start : pieces[-1].end] if pieces else ""


def _has_number(text: str, pieces: tuple[Token, ...]) -> bool:
    return bool(re.search(r"\d|\b[IVX]{2,}\b", _stretch(text, pieces)))


def strip_typography(text: str) -> str:
    """The recogniser finds quotes, brackets and capitals throughout unlikely, which would count against the words."""
    bare = " ".join(re.sub("[—–]|--+", ", ", _TYPOGRAPHY.sub("", text)).replace("’", "'").split()).replace(" ,", ",")
    return bare.lower() if bare.isupper() else bare


def is_only_misheard(given: str, heard: str, scores: WordScores) -> bool:
    """`scores` are those of the given text, without its typography."""
    by_letter = [score for word, score in scores for _ in spelling.letters(word)] or [_WRONG]
    if spelling.distance(given, heard) > FAR and fmean(by_letter) < _UNLIKELY_MEAN:
        return False
    for difference in spelling.differences(given, heard):
        start = len(spelling.letters(given[: difference.given[0].start])) if difference.given else 0
        own = by_letter[start : start + len(join_letters(difference.given))]
        if _is_real(difference, min(own or by_letter)):  # a word that the text lacks makes the next one unlikely
            return False
    return True


def _is_real(difference: Difference, score: float) -> bool:
    given, heard = join_letters(difference.given), join_letters(difference.heard)
    if not heard:
        return score < _UNSAID
    if not given:
        return difference.at_start or difference.at_end or len(heard) >= _LETTERS_OF_A_WORD or score < _UNSAID
    if not (given + heard).isalpha():
        return False  # a number has many readings
    if len(heard) - len(given) >= max(_LETTERS_OF_A_WORD + 1, len(given) / 2) or _hides_a_word(difference):
        return True
    return score < (_WRONG if _sounds_unlike(difference, _UNLIKE_IN_CUTTING) else _SURELY_WRONG)


def _hides_a_word(difference: Difference) -> bool:
    """Beside a word that was misheard a little, one was heard that the text does not have."""
    given, heard = join_letters(difference.given), difference.heard
    edits = Levenshtein.distance(given, join_letters(heard))
    without = min(Levenshtein.distance(given, join_letters(rest)) for rest in (heard[1:], heard[:-1]))
    return without <= min(edits - 2, len(given) / 3)
