"""How well each model drafts Chinese or Japanese: python tests/benchmarks/drafts.py LIST LANGUAGE [MODEL ...].

LIST has `path|text` rows of real speech, with paths from its own folder. Texts have their numbers in words, and
Chinese ones are Simplified. Each model hears them on one thread, as `prepare` does. With --plain it gets no hint.
Japanese needs `pip install fugashi unidic-lite`.
"""

import argparse
import re
import time
import unicodedata
from pathlib import Path

import soundfile
import soxr
from rapidfuzz.distance import Levenshtein

from tts_datacheck.core.workspace import Workspace
from tts_datacheck.speech import models, writing
from tts_datacheck.speech.recogniser import RATE, Recogniser


def read(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, RATE)


def characters(text):
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).lower()


def error_rate(texts, drafts):
    """A homophone, or kana for a kanji, counts as wrong. Marks and spaces do not count."""
    texts, drafts = list(map(characters, texts)), list(map(characters, drafts))
    return sum(map(Levenshtein.distance, texts, drafts)) / sum(map(len, texts))


def readings(texts):
    """Japanese has several right spellings of a word, and trainers learn from how it is read."""
    from fugashi import Tagger

    tagger = Tagger()
    return ["".join(word.feature.pron or word.surface for word in tagger(text)) for text in texts]


def is_punctuated(draft):
    return bool(re.search("[,.?!，、。？！]", draft))


def is_simplified(draft):
    """Judged by the character sets, not by the converter that is being measured."""
    return all(writing.count_traditional(sign) <= 0 for sign in draft)


def measure(model, clips, texts, language, hint):
    recogniser = Recogniser(models.obtain(model, Workspace()))
    start = time.process_time()
    heard = [item.text for item in recogniser.transcribe(clips, language, hint=hint)]
    drafts = [writing.write(text, language) for text in heard]
    minutes = (time.process_time() - start) / (sum(map(len, clips)) / RATE) * 60
    line = f"{model:<16}{error_rate(texts, drafts):6.1%} wrong {minutes:5.1f} CPU min an audio hour"
    if language == "ja":
        line += f"  by reading: {error_rate(readings(texts), readings(drafts)):.1%} wrong"
    tests = {"punctuated": is_punctuated} | ({"Simplified": is_simplified} if language == "zh" else {})
    for name, test in tests.items():
        line += f"  {name}: {sum(map(test, heard))} as heard, {sum(map(test, drafts))} as written"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("language", choices=writing.LANGUAGES)
    parser.add_argument("models", nargs="*", default=["base", "small", "large-v3-turbo"])
    parser.add_argument("--plain", action="store_true")
    asked = parser.parse_args()
    rows = [line.split("|") for line in asked.list.read_text(encoding="utf-8").splitlines()]
    clips, texts = [read(asked.list.parent / row[0]) for row in rows], [row[-1] for row in rows]
    print(f"{len(clips)} clips, {sum(map(len, clips)) / RATE:.0f} s, {len(characters(''.join(texts)))} characters")
    hint = "" if asked.plain else writing.HINTS[asked.language]
    for model in asked.models:
        print(measure(model, clips, texts, asked.language, hint), flush=True)


if __name__ == "__main__":
    main()
