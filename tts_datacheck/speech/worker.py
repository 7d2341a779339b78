"""From rows of a list to what was heard in their clips, on whichever machine is given them."""

import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import soxr
from faster_whisper.vad import VadOptions, get_speech_timestamps

from tts_datacheck.audio.decode import DECODE_ERRORS, Samples, to_finite_mono
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.measure.by_column import Facts
from tts_datacheck.measure.probes import MODEL_THREADS
from tts_datacheck.speech import models, numbers, spelling
from tts_datacheck.speech.probes import LONGEST_SECONDS, TranscriptMatch
from tts_datacheck.speech.recogniser import RATE, Batch, Heard, Recogniser, likeliest
from tts_datacheck.speech.reliability import INVENTED
from tts_datacheck.speech.transcript_check import FAR, Judged, judge

_SECONDS_FOR_LANGUAGE = 6
_TAGS = re.compile(r"\[[^\]]*\]|<[^>]*>|【[^】]*】")  # [laughs], <breath> and [ZH] are not read out
_LOADING = threading.Lock()
_CONFIDENT = -0.6
_SAME_WORDS = 0.05  # share of the letters
_MAYBE_SILENT = 0.2  # Whisper's own probability that nobody speaks
_FEWEST_SECONDS_FOR_SILENCE = 1  # both Whisper and the voice detector can miss a lone word


@dataclass(frozen=True, kw_only=True)
class Claim:
    """That a clip holds these words."""

    clip: Samples
    text: str
    language: str
    is_language_stated: bool = True  # if not, any language in which the text fits will do

    @property
    def has_digits(self) -> bool:
        """If not, Whisper is made to write its numbers in words too."""
        return any(map(str.isdigit, self.text))


def check_rows(batch: Sequence[tuple[Any, ...]], device: str | None) -> list[Facts]:
    """Rows are the inputs of `probes.WORDS`."""
    recogniser = _recogniser(batch[0], device)
    results: list[Facts] = [None] * len(batch)
    claims = {}
    for at, (path, text, language, is_stated, *_) in enumerate(batch):
        if not recogniser.knows(language):
            results[at] = {"words_verdict": TranscriptMatch.UNKNOWN_LANGUAGE.value, "heard_language": language}
        elif (clip := _read(path, LONGEST_SECONDS)) is not None:
            spoken = " ".join(_TAGS.sub(" ", text).split())
            claims[at] = Claim(clip=clip, text=spoken, language=language, is_language_stated=is_stated)
    for (at, claim), judged in zip(claims.items(), _examine(recogniser, list(claims.values())), strict=True):
        is_usable = bool(judged.heard.text) and not judged.heard.loops
        facts = {
            "words_verdict": judged.verdict.value,
            "heard": judged.heard.text if is_usable else None,
            "heard_marked": judged.marked if is_usable else None,
            "heard_language": judged.heard.language,
            "heard_distance": spelling.distance(claim.text, judged.heard.text),
        }
        if judged.verdict is TranscriptMatch.FITS and numbers.has_numbers(text := batch[at][1]):
            marked = numbers.mark_as_spoken(recogniser, claim.clip, text, judged.heard.language)
            facts |= {"heard": numbers.unmarked(marked), "heard_marked": marked} if marked != text else {}
        results[at] = facts
    return results


def identify(batch: Sequence[tuple[Any, ...]], device: str | None) -> list[Facts]:
    """Rows are the inputs of `probes.LANGUAGE`."""
    clips = {at: clip for at, row in enumerate(batch) if (clip := _read(row[0], _SECONDS_FOR_LANGUAGE)) is not None}
    results: list[Facts] = [None] * len(batch)
    for at, odds in zip(clips, _recogniser(batch[0], device).languages(list(clips.values())), strict=True):
        results[at] = {"likeliest_language": likeliest(odds), "language_odds": max(odds.values())}
    return results


def _examine(recogniser: Recogniser, claims: Sequence[Claim]) -> list[Judged]:
    """A fault counts only if it is found again in Whisper's full window, which costs several times as much."""
    judged = _transcribe(recogniser, claims, [claim.has_digits for claim in claims])
    judged = [
        _unless_unreliable(recogniser, claim, _unless_silent(claim, item))
        for claim, item in zip(claims, judged, strict=True)
    ]
    unsettled = [at for at, item in enumerate(judged) if not _is_settled(item)]
    digits = [claims[at].has_digits or judged[at].heard.loops for at in unsettled]  # being denied them can cause a loop
    again = _transcribe(recogniser, [claims[at] for at in unsettled], digits, LONGEST_SECONDS)
    for at, second in zip(unsettled, again, strict=True):
        judged[at] = _unless_unreliable(recogniser, claims[at], second)
    return judged


def _is_settled(judged: Judged) -> bool:
    if judged.verdict in (TranscriptMatch.OTHER_TEXT, TranscriptMatch.OTHER_LANGUAGE):
        return judged.heard.confidence > _CONFIDENT
    return judged.verdict in (TranscriptMatch.FITS, TranscriptMatch.NO_SPEECH, TranscriptMatch.UNKNOWN_LANGUAGE)


def _unless_unreliable(recogniser: Recogniser, claim: Claim, judged: Judged) -> Judged:
    """Words in a language that the model often mishears are neither compared with a text, nor offered in its place."""
    if judged.verdict is TranscriptMatch.NO_SPEECH or recogniser.is_reliable_in(judged.heard.language):
        return judged
    is_foreign = judged.verdict is TranscriptMatch.OTHER_LANGUAGE and recogniser.is_reliable_in(claim.language)
    verdict = TranscriptMatch.OTHER_LANGUAGE if is_foreign else TranscriptMatch.UNKNOWN_LANGUAGE
    return Judged(verdict=verdict, heard=replace(judged.heard, text=""))


def _transcribe(
    recogniser: Recogniser, claims: Sequence[Claim], digits: Sequence[bool], least_seconds: int = 0
) -> list[Judged]:
    def ask(batch: Batch, places: Sequence[int]) -> list[Judged]:
        own = [claims[at] for at in places]
        heard: dict[int, Heard] = {}
        for allowed in {digits[at] for at in places}:
            alike = [at for at, place in enumerate(places) if digits[place] == allowed]
            found = batch.only(alike).transcribe([own[at].language for at in alike], allowed)
            heard.update(zip(alike, found, strict=True))
        return [_judge(batch.only([at]), claim, heard[at]) for at, claim in enumerate(own)]

    return recogniser.each_batch([claim.clip for claim in claims], ask, least_seconds)


def _judge(clip: Batch, claim: Claim, heard: Heard) -> Judged:
    """Told the wrong language, Whisper translates. An accent sways its guess, so that alone is not enough."""
    if not claim.is_language_stated and spelling.distance(claim.text, heard.text) < _SAME_WORDS:
        return judge(clip, claim.text, heard)
    (likely,) = clip.other_language(claim.language)
    if likely:
        (other,) = clip.transcribe([likely], claim.has_digits)
        here, there = (spelling.distance(claim.text, item.text) for item in (heard, other))
        is_written_in_it = there < FAR and there <= here
        if is_written_in_it and not claim.is_language_stated:
            return judge(clip, claim.text, other)
        is_heard_better = other.confidence > _CONFIDENT and (here > FAR or other.confidence > heard.confidence)
        if is_written_in_it or (is_heard_better and here > FAR / 2):
            return Judged(verdict=TranscriptMatch.OTHER_LANGUAGE, heard=other)
    return judge(clip, claim.text, heard)


def _unless_silent(claim: Claim, judged: Judged) -> Judged:
    """Whisper makes words up for music and silence, and may make up the very ones that the transcript has."""
    is_suspect = judged.verdict is not TranscriptMatch.FITS and judged.heard.no_speech > _MAYBE_SILENT
    is_suspect &= len(claim.clip) > _FEWEST_SECONDS_FOR_SILENCE * RATE
    if (is_suspect or re.search(INVENTED, claim.text)) and not get_speech_timestamps(claim.clip, VadOptions()):
        return Judged(verdict=TranscriptMatch.NO_SPEECH, heard=replace(judged.heard, text=""))
    return judged


def _recogniser(row: tuple[Any, ...], device: str | None) -> Recogniser:
    *_, model, weights = row
    with _LOADING:
        return _load(model, weights, device)


@lru_cache(1)
def _load(model: str, weights: str, device: str | None) -> Recogniser:
    # The library takes its threads in turn, and each keeps its memory, so spare ones cost too.
    return Recogniser(models.obtain(model, Workspace()), min(MODEL_THREADS, os.cpu_count() or 1), device)


def _read(path: str, seconds: int) -> Samples | None:
    try:
        samples, rate = AudioSource(path).read(seconds)
    except (OSError, *DECODE_ERRORS):
        return None
    mono = to_finite_mono(samples)
    # Whisper hears a very quiet clip badly, and a float file may be on the 16-bit scale.
    peak = float(np.abs(mono).max(initial=0))
    clip: Samples = soxr.resample(mono / peak / 2 if peak > 1 or 0 < peak < 0.05 else mono, rate, RATE)
    return clip
