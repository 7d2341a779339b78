"""Text that is not what was said."""

import pytest

import tts_datacheck
from tests.builders import lines_of
from tests.repair.test_phonemes import corpus

DIGITS = ["It was in 1462.", "A4 paper", "他在2011年来了", "في عام ١٩٩٠", "an mp3 file"]
MARKUP = [
    "Hello, {PLAYER}.",
    "to <color=#FFD780FF>南方</color>",
    "so [laughs] yes",
    "A &amp; B",
    "Hi %s",
    "*sighs* No",
    "{0} won",
]
MEANT = [
    "[EN]Hello there.[EN]",
    "ni3 hao3 zhuang4 lv4",
    "nei5 hou2 sik6",
    "HH AH0 L OW1",
    "say {HH AH0 L OW1} now",
    "sˈin tʃˈaː2w",
    "a < b and c > d (or so)",
    "say [[h@loU]] now",
]


@pytest.mark.parametrize("trainer", ["generic", "f5-tts", "piper"])
def test_digits_and_markup_are_named_and_what_trainers_take_is_not(trainer):
    texts = [*DIGITS, *MARKUP, *MEANT]
    scan = tts_datacheck.scan(corpus(texts, len(texts), seconds=1), trainer=trainer, quick=True)
    assert lines_of(scan, "digits-in-text") == list(range(1, len(DIGITS) + 1))
    assert lines_of(scan, "markup-in-text") == list(range(len(DIGITS) + 1, len(DIGITS) + len(MARKUP) + 1))
