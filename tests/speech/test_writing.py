"""How heard Chinese and Japanese are written, and which model drafts them."""

import pytest

from tts_datacheck.core import languages
from tts_datacheck.speech import models, writing
from tts_datacheck.speech.recogniser import Heard


@pytest.mark.parametrize(
    ("heard", "language", "written"),
    [
        ("這個指標沒有那麼好", "zh", "这个指标没有那么好。"),
        ("專家指出 房價會漲,對嗎?", "zh", "专家指出，房价会涨，对吗？"),
        ("隨著显著的什么干擾", "zh", "随着显著的什么干扰。"),
        ("乾隆读过原著.", "zh", "乾隆读过原著。"),
        ("看著我", "zh", "看着我。"),
        ("這是兩人合著的", "zh", "这是两人合著的。"),
        ("他所著的書", "zh", "他所著的书。"),
        ("著書立說", "zh", "著书立说。"),
        ("这是他的新著", "zh", "这是他的新著。"),
        ("他們討論著土著的論著", "zh", "他们讨论着土著的论著。"),
        ("妳的昵称很著名嗎", "zh", "你的昵称很著名吗。"),
        ("U.S.A. 是美國", "zh", "U.S.A. 是美国。"),
        ("当时,", "zh", "当时，"),
        ("他说: 12:30 花了1,000.5元, 在example.com", "zh", "他说：12:30 花了1,000.5元，在example.com。"),
        ("我用 Visual Studio 写...", "zh", "我用 Visual Studio 写……"),
        ("隨⟦著⟧天氣 ⟦變冷⟧", "zh", "随⟦着⟧天气，⟦变冷⟧。"),
        ("はい 東京の図書館ですか?", "ja", "はい、東京の図書館ですか？"),
        ("機械が動いた", "ja", "機械が動いた。"),
        ("Thank you.", "zh", "Thank you."),
        ("", "zh", ""),
        ("It says 這個, twice", "en", "It says 這個, twice"),
    ],
)
def test_what_was_heard_gets_full_width_marks_and_simplified_characters(heard, language, written):
    assert writing.write(heard, language) == written


@pytest.mark.parametrize("heard", ["头⟦发⟧在这里干扰发展", "頭⟦髮⟧在这裏干擾發展"])
def test_a_traditional_form_is_chosen_by_its_word(heard):
    assert writing.write(heard, "zh", is_traditional=True) == "頭⟦髮⟧在這裡干擾發展。"


@pytest.mark.parametrize(("text", "count"), [("這個台北的公里", 2), ("他说图书", -3), ("台北 3 km", 0)])
def test_a_texts_script_is_told_by_the_characters_that_only_one_has(text, count):
    assert writing.count_traditional(text) == count


@pytest.mark.parametrize("label", ["zh-HK", "en-HK", "tw", None])
def test_other_languages_ask_for_no_script(label):
    assert not languages.is_traditional(label)


@pytest.mark.parametrize(
    ("label", "is_traditional"),
    [
        ("Chinese (Traditional)", True),
        ("zh-TW", True),
        ("zh_hant", True),
        ("cmn-Hant-HK", True),
        ("zh", False),
        ("zh-CN", False),
        ("zh-Hans-TW", False),
    ],
)
def test_a_code_asks_for_a_script_and_is_still_chinese(label, is_traditional):
    assert (languages.code(label), languages.is_traditional(label)) == ("zh", is_traditional)


@pytest.mark.parametrize(
    ("model", "language", "repository"),
    [
        (None, "zh", "openai/whisper-large-v3-turbo"),
        (None, "ja", "openai/whisper-small"),
        (None, "en", "openai/whisper-base"),
        (None, None, "openai/whisper-base"),
        ("small", "zh", "openai/whisper-small"),
        ("turbo", "en", "openai/whisper-large-v3-turbo"),
    ],
)
def test_drafts_are_by_the_languages_model_unless_one_is_named(model, language, repository):
    found = models.locate(models.for_drafts(model, language))
    assert found.repository == repository and found.megabytes and found.revision != "main"


@pytest.mark.parametrize(
    ("text", "quotes"), [("以下是普通話的句子", True), ("的句子。", False), ("下面是新闻。", False)]
)
def test_a_hint_that_comes_back_is_noticed(text, quotes):
    heard = Heard(text=text, language="zh", confidence=0, no_speech=0)
    assert (heard.quotes("以下是普通话的句子。"), heard.quotes("")) == (quotes, False)
