"""What --listen does with texts, which needs no model."""

import re

import polars as pl
import pytest

from sample_data.synthesise import SENTENCES
from tts_datacheck.scanning import spoken
from tts_datacheck.speech import spelling
from tts_datacheck.speech.reliability import INVENTED
from tts_datacheck.speech.shifts import find_shifts


@pytest.mark.parametrize(
    ("given", "heard"),
    [
        ("DON'T TAKE A TEASPOONFUL", "Don’t take a teaspoon-ful."),
        ("我抱着一大堆纸箱", "我抱着一大堆紙箱。"),
        ("ﾊﾟﾝをたべた", "パンをタベタ"),
        ("찾아 가서 만난", "찾아가서 만난."),
    ],
)
def test_case_marks_spacing_and_forms_of_a_script_are_no_difference(given, heard):
    assert (spelling.differences(given, heard), spelling.distance(given, heard)) == ([], 0)


def test_differences_know_their_places():
    heard = "So the cat sat on a big red mat."
    first, second = spelling.differences("the cat sat on a small mat", heard)
    assert (first.at_start, first.given, spelling.join_letters(first.heard)) == (True, (), "so")
    assert (spelling.join_letters(second.given), heard[second.place : second.heard[-1].end]) == ("small", "big red")


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ([0, 2, 3, 4, 4, 5], [(-1, {1: None, 2: 1, 3: 2})]),  # a line was lost
        ([0, 0, 1, 2, 3, 4], [(1, {1: 2, 2: 3, 3: 4, 4: 5, 5: None})]),  # one was doubled
        ([1, 2, 3, 4, 5, 6, 7, 0], [(-1, {0: 7, 1: 0, 2: 1, 3: 2, 4: 3, 5: 4, 6: 5, 7: 6})]),
        ([2, 3, 4, 5, 6], [(-2, {0: None, 1: None, 2: 0, 3: 1, 4: 2})]),
        ([1, 2, 3, 3, 5, 6, 7], [(-1, {0: None, 1: 0, 2: 1, 4: None, 5: 4, 6: 5})]),
        ([0, 2, 1, 3], []),  # two were swapped
        ([10, 11, 12, 13], []),
    ],
)
def test_shifts(order, expected):
    texts, fits = [SENTENCES[at] for at in order], [at == own for own, at in enumerate(order)]
    shifts = find_shifts(texts, SENTENCES[: len(order)], fits)
    assert [(shift.offset, shift.sources) for shift in shifts] == expected


def test_a_row_without_audio_does_not_break_a_run():
    heard = [None if at == 3 else text for at, text in enumerate(SENTENCES[:6])]
    (shift,) = find_shifts(SENTENCES[1:7], heard, [False] * 6)
    assert shift.sources == {0: None, 1: 0, 2: 1, 3: 2, 4: 3, 5: 4}


@pytest.mark.parametrize(
    ("text", "is_notation"),
    [
        ("ðə fˈɛɹi lˈɛft", True),
        ("zhong1 xin1 wang3", True),
        ("{HH IH0 Z M AH1 DH ER0}", True),
        ("k o N n i ch i w a", True),
        ("ko↑Nniʧiwa.", True),
        ("ㄋㄧˇㄏㄠˇ", True),
        ("ㅇㅏㄴㄴㅕㅇ", True),
        (SENTENCES[0], False),
        ("I am in the MP3 room on A1.", False),
        ("广 州 市 房 地 产 中 介 协 会", False),
    ],
)
def test_notations_are_told_from_plain_text(text, is_notation):
    assert spoken.is_notation(pl.DataFrame({"text": [text]})) is is_notation


@pytest.mark.parametrize(
    "text", ["Thank you for watching.", "请不吝点赞 订阅", "ご視聴ありがとうございました", "시청해 주셔서 감사합니다"]
)
def test_both_engines_know_the_made_up_phrases(text):
    assert re.search(INVENTED, text) and pl.Series([text]).str.contains(INVENTED).item()
    assert not re.search(INVENTED, " ".join(SENTENCES))
