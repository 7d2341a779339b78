"""From rows of a list to what was heard in their clips, on whichever machine is given them."""

import os
import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import soxr

from tts_datacheck.audio.decode import DECODE_ERRORS, Samples
from tts_datacheck.audio.source import AudioSource
from tts_datacheck.core.workspace import Workspace
from tts_datacheck.measure.probes import MODEL_THREADS, Facts
from tts_datacheck.speech import models, spelling
from tts_datacheck.speech.clip_check import Claim, examine
from tts_datacheck.speech.probes import LONGEST_SECONDS
from tts_datacheck.speech.recogniser import RATE, Recogniser, likeliest
from tts_datacheck.speech.transcript_match import TranscriptMatch

_SECONDS_FOR_LANGUAGE = 6
_TAGS = re.compile(r"\[[^\]]*\]|<[^>]*>|【[^】]*】")  # [laughs], <breath> and [ZH] are not read out
_LOADING = threading.Lock()


def check_rows(batch: Sequence[tuple[Any, ...]]) -> list[Facts]:
    """Rows are the inputs of `probes.WORDS`."""
    recogniser = _recogniser(*batch[0][-2:])
    results: list[Facts] = [None] * len(batch)
    claims = {}
    for at, (path, text, language, is_stated, *_) in enumerate(batch):
        if not recogniser.knows(language):
            results[at] = {"words_verdict": TranscriptMatch.UNKNOWN_LANGUAGE.value, "heard_language": language}
        elif (clip := _read(path, LONGEST_SECONDS)) is not None:
            spoken = " ".join(_TAGS.sub(" ", text).split())
            claims[at] = Claim(clip=clip, text=spoken, language=language, is_language_stated=is_stated)
    for (at, claim), judged in zip(claims.items(), examine(recogniser, list(claims.values())), strict=True):
        is_usable = bool(judged.heard.text) and not judged.heard.loops
        results[at] = {
            "words_verdict": judged.verdict.value,
            "heard": judged.heard.text if is_usable else None,
            "heard_marked": judged.marked if is_usable else None,
            "heard_language": judged.heard.language,
            "heard_distance": spelling.distance(claim.text, judged.heard.text),
        }
    return results


def identify(batch: Sequence[tuple[Any, ...]]) -> list[Facts]:
    """Rows are the inputs of `probes.LANGUAGE`."""
    clips = {at: clip for at, row in enumerate(batch) if (clip := _read(row[0], _SECONDS_FOR_LANGUAGE)) is not None}
    results: list[Facts] = [None] * len(batch)
    for at, odds in zip(clips, _recogniser(*batch[0][-2:]).languages(list(clips.values())), strict=True):
        results[at] = {"likeliest_language": likeliest(odds), "language_odds": max(odds.values())}
    return results


def _recogniser(model: str, weights: str) -> Recogniser:
    with _LOADING:
        return _loaded(model, weights)


@lru_cache(1)
def _loaded(model: str, weights: str) -> Recogniser:
    # The library takes its threads in turn, and each keeps its memory, so spare ones cost too.
    return Recogniser(models.obtain(model, Workspace()), min(MODEL_THREADS, os.cpu_count() or 1))


def _read(path: str, seconds: int) -> Samples | None:
    try:
        samples, rate = AudioSource(path).read(seconds)
    except (OSError, *DECODE_ERRORS):
        return None
    mono = np.nan_to_num(samples, posinf=0, neginf=0).mean(axis=1)
    # Whisper hears a very quiet clip badly, and a float file may be on the 16-bit scale.
    peak = float(np.abs(mono).max(initial=0))
    clip: Samples = soxr.resample(mono / peak / 2 if peak > 1 or 0 < peak < 0.05 else mono, rate, RATE)
    return clip
