"""Asks the recogniser about the pieces of one recording, and remembers its answers.

The recording must have a segment of sound.
"""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from tts_datacheck.core import languages, storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.cutting.lengths import cut_at_pauses
from tts_datacheck.cutting.pauses import PER_SECOND, Segment
from tts_datacheck.cutting.pieces import Piece, Recording
from tts_datacheck.measure.models import ModelUnavailableError
from tts_datacheck.measure.runner import Prober
from tts_datacheck.speech import models, numbers, reliability, writing
from tts_datacheck.speech.recogniser import Heard, Recogniser, WordScores
from tts_datacheck.speech.spelling import letters
from tts_datacheck.speech.transcript_check import is_only_misheard, strip_typography
from tts_datacheck.trainers.base import Lengths

_AT_ONCE = 24
_PLAIN_ODDS = 0.9
_SAVE_EVERY_SECONDS = 10
_PIECES_FOR_LANGUAGE, _PAUSE_FOR_LANGUAGE = 4, 1.0

Answer = TypeVar("Answer")


@dataclass
class LazyRecogniser:
    """The recognisers of one command. Each is loaded when it is first needed."""

    prober: Prober
    _drafters: dict[str | None, Recogniser] = field(default_factory=dict)

    def obtain(self) -> Path:
        """Called early, a missing extra or model shows before any work."""
        return models.obtain(self.prober.options.model, self.prober.workspace)

    @cached_property
    def recogniser(self) -> Recogniser:
        recogniser, asked = self._load(self.obtain()), self.prober.options.language
        if (code := languages.code(asked or "")) and not recogniser.knows(code):
            raise DatacheckError(
                "The recogniser does not know --language {language}. Give a code such as en, de or zh.", language=asked
            )
        return recogniser

    def drafter(self, model: str | None) -> Recogniser:
        if model == self.prober.options.model:
            return self.recogniser
        if model not in self._drafters:
            try:
                self._drafters[model] = self._load(models.obtain(model, self.prober.workspace))
            except ModelUnavailableError as error:
                instead = Message("Or add --model {model}, whose drafts have more errors.", model=models.DEFAULT)
                raise ModelUnavailableError(sentences(error.message, instead)) from error
        return self._drafters[model]

    def _load(self, folder: Path) -> Recogniser:
        return Recogniser(folder, min(self.prober.workers, 4), self.prober.options.device)


class TranscriptCache(storage.Record, frozen=True):
    WHAT = "record of what was heard"
    ADVICE = "Delete it."
    languages: dict[str, tuple[str, float]] = msgspec.field(default_factory=dict)  # the likeliest, and its odds
    heard: dict[str, Heard] = msgspec.field(default_factory=dict)
    scores: dict[str, WordScores] = msgspec.field(default_factory=dict)
    as_spoken: dict[str, str] = msgspec.field(default_factory=dict)


@dataclass
class Transcriber:
    loader: LazyRecogniser
    recording: Recording
    watch: Callable[[float], None]
    stated_language: str | None = None
    file: Path | None = None  # keeps the answers for a run that is interrupted, or has a corrected script
    cache: TranscriptCache = field(default_factory=TranscriptCache)

    def __post_init__(self) -> None:
        self.stated_language = languages.code(self.stated_language or "")
        if self.file:
            with contextlib.suppress(DatacheckError):
                self.cache = storage.read_record(self.file, TranscriptCache)

    @property
    def language(self) -> str:
        """The one in which it listens. It may be a guess."""
        return self.stated_language or self._detect_language()[0]

    @property
    def known_language(self) -> str | None:
        return self.language if self.stated_language or self._detect_language()[1] >= reliability.LEAST_ODDS else None

    @property
    def other_language(self) -> str | None:
        """What the recording as a whole plainly sounds like, if that is not the language that was stated."""
        heard, odds = self._detect_language()
        return heard if heard != self.language and odds >= _PLAIN_ODDS and self.is_reliable_in(heard) else None

    @property
    def is_reliable(self) -> bool:
        return self.is_reliable_in(self.language)

    def is_reliable_in(self, language: str) -> bool:
        return self.loader.recogniser.is_reliable_in(language)

    def transcribe(self, spans: Sequence[Segment], digits: bool) -> list[Heard]:
        def ask(places: list[int]) -> list[Heard]:
            clips = [self.recording.read(spans[at]) for at in places]
            return self.loader.recogniser.transcribe(clips, self.language, digits)

        keys = [f"{span.start} {span.end} {self.language} {digits}" for span in spans]
        return self._recall(self.cache.heard, keys, ask)

    def draft(self, spans: Sequence[Segment]) -> list[Heard]:
        """Texts to train on, in one of `writing.LANGUAGES`, by the model that suits it."""
        model = models.for_drafts(self.loader.prober.options.model, self.known_language)
        hint = writing.HINTS[self.language]

        def ask(places: list[int]) -> list[Heard]:
            clips = [self.recording.read(spans[at]) for at in places]
            return self.loader.drafter(model).transcribe(clips, self.language, False, hint)

        way = f"{self.language} {models.identity(model)} {hint}"
        heard = self._recall(self.cache.heard, [f"{span.start} {span.end} {way}" for span in spans], ask)
        return [replace(item, text=self.write(item.text)) for item in heard]

    def write(self, heard: str, like: str = "") -> str:
        """Chinese is Traditional if --language asks for that, or the text that it is to be `like` is."""
        is_asked = languages.is_traditional(self.loader.prober.options.language)
        return writing.write(heard, self.language, is_asked or writing.count_traditional(like) > 0)

    def confirm(self, claims: Sequence[tuple[Segment, str, str]]) -> list[bool]:
        """For each segment, with a text and what was heard in it: whether it says exactly that text."""
        differing = [(span, text, heard) for span, text, heard in claims if letters(text) != letters(heard)]
        scores = self._score([(span, strip_typography(text)) for span, text, _ in differing])
        wrong = {claim for claim, own in zip(differing, scores, strict=True) if not is_only_misheard(*claim[1:], own)}
        return [claim not in wrong for claim in claims]

    def write_numbers_out(self, pieces: Sequence[Piece]) -> list[Piece]:
        """As they were spoken, in the pieces that say their text."""
        asked = [item for item in pieces if not item.fault and numbers.has_numbers(item.text or "")]
        if not (asked and self.is_reliable):
            return list(pieces)

        def spell(piece: Piece) -> str:
            clip = self.recording.read(Segment(round(piece.start * PER_SECOND), round(piece.end * PER_SECOND), 0))
            return numbers.unmarked(
                numbers.mark_as_spoken(self.loader.recogniser, clip, piece.text or "", self.language)
            )

        keys = [f"{item.start} {item.end} {self.language} {item.text}" for item in asked]
        texts = self._recall(self.cache.as_spoken, keys, lambda places: [spell(asked[at]) for at in places])
        spelt = dict(zip(asked, texts, strict=True))
        return [msgspec.structs.replace(item, text=spelt.get(item, item.text)) for item in pieces]

    def _score(self, asked: Sequence[tuple[Segment, str]]) -> list[WordScores]:
        def ask(places: list[int]) -> list[WordScores]:
            clips, texts = [self.recording.read(asked[at][0]) for at in places], [asked[at][1] for at in places]
            return self.loader.recogniser.score_words(clips, texts, self.language)

        keys = [f"{span.start} {span.end} {self.language} {text}" for span, text in asked]
        return self._recall(self.cache.scores, keys, ask)

    def _detect_language(self) -> tuple[str, float]:
        def ask(_: list[int]) -> list[tuple[str, float]]:
            spans = cut_at_pauses(self.recording.segments, Lengths(), _PAUSE_FOR_LANGUAGE)
            longest = sorted(spans, key=lambda span: span.start - span.end)[:_PIECES_FOR_LANGUAGE]
            total: Counter[str] = Counter()
            for odds in self.loader.recogniser.languages(list(map(self.recording.read, longest))):
                total.update(odds)
            return [(language, odds / len(longest)) for language, odds in total.most_common(1)]

        return self._recall(self.cache.languages, ["all"], ask)[0]

    def _recall(
        self, known: dict[str, Answer], keys: list[str], ask: Callable[[list[int]], list[Answer]]
    ) -> list[Answer]:
        if new := [at for at, key in enumerate(keys) if key not in known]:
            try:
                for places in self._batches(new):
                    known.update(zip((keys[at] for at in places), ask(places), strict=True))
            finally:
                self._save()
        return [known[key] for key in keys]

    def _batches(self, places: list[int]) -> Iterator[list[int]]:
        saved = time.monotonic()
        for start in range(0, len(places), _AT_ONCE):
            self.watch(start / len(places))
            yield places[start : start + _AT_ONCE]
            if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                self._save()
                saved = time.monotonic()
        self.watch(1)

    def _save(self) -> None:
        if self.file:
            storage.write_record(self.file, self.cache)
