"""A program that answers each line of JSON with another. Odd text can crash eSpeak, which then takes only this along.

It is run by its path, so that it starts without loading the package.
"""

import json
import os
import sys
from functools import cache
from typing import Any


@cache
def _load(voice: str, marks: str, with_stress: bool, foreign_words: str) -> Any:
    from phonemizer.backend import EspeakBackend

    if not EspeakBackend.is_supported_language(voice):
        return None
    punctuation = {"punctuation_marks": marks, "preserve_punctuation": True} if marks else {}
    return EspeakBackend(voice, with_stress=with_stress, language_switch=foreign_words, **punctuation)


def _answer(settings: list[Any], text: str | None) -> str:
    """Without a text, the version, which is empty if it lacks the voice."""
    backend = _load(*settings)
    if text is None:
        return str(backend.version()) if backend else ""
    # One text a call, as the library can return more or fewer lines than it is given.
    return " ".join(" ".join(backend.phonemize([text], strip=True)).split())


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # eSpeak prints its own warnings
        for line in sys.stdin:
            print(json.dumps(_answer(*json.loads(line))), file=answers, flush=True)
