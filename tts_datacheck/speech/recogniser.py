"""Whisper on the CPU: what is said in clips of up to 30 s, in which language, and how well a given text fits."""

import copy
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tts_datacheck.audio.decode import Samples
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.speech import reliability, spelling
from tts_datacheck.speech.probes import LONGEST_SECONDS

RATE = 16_000
_FRAME = 160  # samples
# Whisper was trained on windows of 30 s. A shorter one costs less in proportion, and works if it ends in silence.
_SHORTEST_WINDOW, _SILENCE_SECONDS, _WINDOW_STEP = 8, 2, 2
_BATCH_SECONDS = 80
_MOST_TOKENS, _MOST_HINT_TOKENS, _TOKENS_A_SECOND = 440, 60, 12
_LOOP_COMPRESSION = 2.4  # Whisper's own test
_ECHO_LETTERS, _QUOTED_LETTERS = 8, 8
_SURE_OF_LANGUAGE, _RULED_OUT, _FEWEST_SECONDS_FOR_LANGUAGE = 0.8, 0.02, 1.5

Result = TypeVar("Result")
WordScores = list[tuple[str, float]]  # each word of a text, and the log-probability of its least likely token


@dataclass(frozen=True, kw_only=True)
class Heard:
    text: str
    language: str
    confidence: float  # the mean log-probability of its tokens; under about -1 it is a guess
    no_speech: float  # the probability that nobody speaks
    other_language: str | None = None  # what the clip sounds like instead; the text may then be a translation

    @property
    def loops(self) -> bool:
        """Whisper can get stuck on a phrase, above all in a short window."""
        data = self.text.encode()
        return len(data) > _LOOP_COMPRESSION * len(zlib.compress(data))

    @property
    def echoes(self) -> bool:
        """Its ending came earlier too. In a short window Whisper can say a phrase just twice, and be sure of it."""
        letters = spelling.letters(self.text)
        return bool(letters) and letters[-_ECHO_LETTERS:] in letters[:-_ECHO_LETTERS]

    def quotes(self, hint: str) -> bool:
        """Where it makes out no words, Whisper can repeat those that it was shown."""
        shown, letters = spelling.letters(hint), spelling.letters(self.text)
        return any(shown[at : at + _QUOTED_LETTERS] in letters for at in range(len(shown) - _QUOTED_LETTERS + 1))


class Recogniser:
    """Takes mono clips at `RATE`. Its threads share one copy of the weights. Only making one needs the extra."""

    def __init__(self, folder: Path, threads: int = 1, device: str | None = None) -> None:
        import tokenizers
        from faster_whisper.feature_extractor import FeatureExtractor

        self.threads = threads
        self._explaining: Callable[[], AbstractContextManager[None]] = (
            _explaining_gpu if device == "cuda" else nullcontext
        )
        with _explaining_folder(folder):
            self.vocabulary = tokenizers.Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        with _explaining_folder(folder), self._explaining():
            self.model = _load(folder, threads, device or "cpu")
            self.log_mel = FeatureExtractor(feature_size=self.model.n_mels)
            if device == "cuda":  # its libraries are looked for only when they are first needed
                self.encode(np.zeros(RATE, np.float32))

    def transcribe(self, clips: Sequence[Samples], language: str, digits: bool = False, hint: str = "") -> list[Heard]:
        """Without `digits`, numbers are written as words. Whisper goes on in the style of a `hint`."""

        def transcribe_batch(hint: str, batch: Batch, _: Sequence[int]) -> list[Heard]:
            heard = batch.transcribe([language] * len(batch), digits, hint)
            return [
                replace(item, other_language=other)
                for item, other in zip(heard, batch.other_language(language), strict=True)
            ]

        heard = self.each_batch(clips, partial(transcribe_batch, hint))
        stuck = [at for at, item in enumerate(heard) if item.loops or item.echoes or item.quotes(hint)]
        again = self.each_batch([clips[at] for at in stuck], partial(transcribe_batch, ""), LONGEST_SECONDS)
        for at, second in zip(stuck, again, strict=True):
            heard[at] = second
        return heard

    def score_words(self, clips: Sequence[Samples], texts: Sequence[str], language: str) -> list[WordScores]:
        return self.each_batch(clips, lambda batch, places: batch.score_words([texts[at] for at in places], language))

    def languages(self, clips: Sequence[Samples]) -> list[dict[str, float]]:
        """For each clip, the probability of each language."""
        return self.each_batch(clips, lambda batch, _: batch.languages())

    def each_batch(
        self,
        clips: Sequence[Samples],
        ask: Callable[["Batch", Sequence[int]], Sequence[Result]],
        least_seconds: int = 0,
    ) -> list[Result]:
        """Asks about batches of like length, given with their places in `clips`. Answers come in the clips' order.

        A clip's window depends on it alone, so its result does not depend on its company.
        """
        windows = [max(least_seconds, _SHORTEST_WINDOW, _window(clip)) for clip in clips]
        batches = []
        for seconds, alike in groupby(sorted(range(len(clips)), key=windows.__getitem__), windows.__getitem__):
            places, size = list(alike), _BATCH_SECONDS // seconds
            batches += [places[start : start + size] for start in range(0, len(places), size)]

        def answer(places: list[int]) -> Sequence[Result]:
            return ask(Batch(self, [clips[at] for at in places], windows[places[0]]), places)

        with self._explaining(), ThreadPoolExecutor(self.threads) as pool:
            answers = {
                at: result
                for places, results in zip(batches, pool.map(answer, batches), strict=True)
                for at, result in zip(places, results, strict=True)
            }
        return [answers[at] for at in range(len(clips))]

    def encode(self, window: Samples) -> Samples:
        mels = np.ascontiguousarray(self.log_mel(window, padding=0)[None], np.float32)
        return np.array(self.model.encode(_view(mels), to_cpu=True))

    def knows(self, language: str) -> bool:
        if not self.model.is_multilingual:
            return language == "en"
        return self.vocabulary.token_to_id(f"<|{language}|>") is not None

    def is_reliable_in(self, language: str) -> bool:
        return self.knows(language) and self.size in reliability.reliable_sizes(language)

    @cached_property
    def size(self) -> str:
        """A model of an unusual width counts as the next smaller one."""
        width = self.encode(np.zeros(RATE, np.float32)).shape[-1]
        return next((size for least, size in reversed(reliability.SIZES.items()) if width >= least), "tiny")

    def tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self.vocabulary, self.model.is_multilingual, "transcribe", language)

    @cached_property
    def digit_tokens(self) -> list[int]:
        return [
            number
            for token, number in self.vocabulary.get_vocab().items()
            if token.lstrip("Ġ").isascii() and token.lstrip("Ġ").isdigit()
        ]


class Batch:
    """Clips that are encoded once, which is most of the cost, and can then be asked several things."""

    def __init__(self, recogniser: Recogniser, clips: Sequence[Samples], seconds: int) -> None:
        self.recogniser, self.model, self.seconds = recogniser, recogniser.model, seconds
        clips = [clip[: seconds * RATE] for clip in clips]
        self.frames = [max(len(clip) // _FRAME, 2) for clip in clips]
        # Encoding them together is no faster, and takes hundreds of megabytes more.
        encoded = [recogniser.encode(np.pad(clip, (0, seconds * RATE - len(clip)))) for clip in clips]
        self.encoded = _view(np.concatenate(encoded))

    def __len__(self) -> int:
        return len(self.frames)

    def only(self, places: Sequence[int]) -> "Batch":
        part = copy.copy(self)
        part.frames = [self.frames[at] for at in places]
        part.encoded = _view(np.asarray(self.encoded)[list(places)])
        return part

    def scores(self, texts: Sequence[str], language: str, hint: str = "") -> list[list[float]]:
        """Of one clip: each text's tokens' log-probabilities. A `hint` is shown as if it had just been said."""
        speller = self.recogniser.tokenizer(language)
        before = _as_just_said(speller, hint)
        space = spelling.word_gap(language)
        tokens = [speller.encode(space + text)[: _MOST_TOKENS - len(before)] for text in texts]
        return self.only([0] * len(texts))._score_tokens(before + speller.sot_sequence, tokens)

    def languages(self) -> list[dict[str, float]]:
        if not self.model.is_multilingual:
            return [{"en": 1.0}] * len(self)
        return [{token.strip("<|>"): odds for token, odds in clip} for clip in self.model.detect_language(self.encoded)]

    def other_language(self, language: str) -> list[str | None]:
        """For each clip, the language that it clearly sounds like, if that is another."""
        return [
            likeliest(odds)
            if max(odds.values()) > _SURE_OF_LANGUAGE
            and odds.get(language, 0) < _RULED_OUT
            and frames * _FRAME > _FEWEST_SECONDS_FOR_LANGUAGE * RATE
            else None
            for odds, frames in zip(self.languages(), self.frames, strict=True)
        ]

    def transcribe(self, languages: Sequence[str], digits: bool = False, hint: str = "") -> list[Heard]:
        spellers = [self.recogniser.tokenizer(language) for language in languages]
        results = self.model.generate(
            self.encoded,
            [[*_as_just_said(speller, hint), *speller.sot_sequence, speller.no_timestamps] for speller in spellers],
            beam_size=1,
            max_length=min(_MOST_TOKENS, 2 * _TOKENS_A_SECOND * self.seconds),  # it generates half of this at most
            suppress_tokens=[-1] if digits else [-1, *self.recogniser.digit_tokens],
            return_scores=True,
            return_no_speech_prob=True,
        )
        return [
            Heard(
                text=speller.decode(result.sequences_ids[0]).strip(),
                language=language,
                confidence=result.scores[0],
                no_speech=result.no_speech_prob,
            )
            for result, speller, language in zip(results, spellers, languages, strict=True)
        ]

    def score_words(self, texts: Sequence[str], language: str) -> list[WordScores]:
        """One text for each clip."""
        speller = self.recogniser.tokenizer(language)
        tokens = [speller.encode(f" {text.strip()}")[:_MOST_TOKENS] for text in texts]
        scores = self._score_tokens(speller.sot_sequence, tokens)
        return [_by_word(speller, ids, iter(own)) for ids, own in zip(tokens, scores, strict=True)]

    def _score_tokens(self, prompt: list[int], tokens: list[list[int]]) -> list[list[float]]:
        # Times are not wanted, and two frames make finding them free.
        results = self.model.align(self.encoded, prompt, tokens, 2)
        return [[math.log(max(odds, 1e-20)) for odds in result.text_token_probs] for result in results]


def likeliest(odds: dict[str, float]) -> str:
    return max(odds, key=odds.__getitem__)


def _as_just_said(speller: Any, hint: str) -> list[int]:
    return [speller.sot_prev, *speller.encode(f" {hint}")[:_MOST_HINT_TOKENS]] if hint else []


def _load(folder: Path, threads: int, device: str) -> Any:
    import ctranslate2

    if device == "cuda" and not ctranslate2.get_cuda_device_count():
        raise DatacheckError("--device cuda found no NVIDIA GPU with a driver. Use --device cpu.")
    precision = "int8" if device == "cpu" else "float32"  # the newest GPUs lack the first, and the oldest float16
    return ctranslate2.models.Whisper(
        str(folder), device, files=_unless_plain(folder), compute_type=precision, inter_threads=threads, intra_threads=1
    )


@contextmanager
def _explaining_folder(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, RuntimeError, MemoryError) as error:
        raise DatacheckError(
            "The recogniser in {folder} does not load ({cause}). Delete it, and fetch it again.",
            folder=words.shown(folder),
            cause=words.shortened(storage.reason(error), 200),
        ) from error


@contextmanager
def _explaining_gpu() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise DatacheckError(
            "The recogniser does not run on the GPU ({cause}). It needs free GPU memory, and cuBLAS for CUDA 12."
            " Or use --device cpu.",
            cause=words.shortened(storage.reason(error), 200),
        ) from error


def _unless_plain(folder: Path) -> dict[str, bytes] | None:
    """The library cannot open every path on Windows. Giving it the files' bytes instead takes more memory."""
    if str(folder).isascii():
        return None
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix in (".json", ".txt", ".bin")}


def _window(clip: Samples) -> int:
    return min(LONGEST_SECONDS, _WINDOW_STEP * math.ceil((len(clip) / RATE + _SILENCE_SECONDS) / _WINDOW_STEP))


def _by_word(speller: Any, ids: list[int], scores: Iterator[float]) -> WordScores:
    texts, tokens = speller.split_to_word_tokens(ids)
    return [(text, min(islice(scores, len(own)))) for text, own in zip(texts, tokens, strict=True)]


def _view(array: Samples) -> Any:
    from ctranslate2 import StorageView

    return StorageView.from_array(array)
