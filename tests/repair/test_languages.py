"""A language comes from the rows, --language or the text. It is never a default."""

import json
from pathlib import Path

import polars as pl
import pytest

import tts_datacheck
from tests.builders import faults, lines_of, speech, write
from tts_datacheck import DatacheckError
from tts_datacheck.core import languages
from tts_datacheck.language.identification import language_of_each

TEXTS = {
    "en": ["The rain fell all day, so we read at home.", "Tomorrow I take the first train.", "Good morning!"],
    "fr": [
        "Il a plu toute la journée, alors nous avons lu à la maison.",
        "Demain matin, je prendrai le premier train pour la ville.",
        "Mon frère a acheté des légumes et des fruits au marché.",
    ],
    "de": [
        "Es hat den ganzen Tag geregnet, also haben wir zu Hause gelesen.",
        "Morgen früh nehme ich den ersten Zug in die Stadt.",
        "Mein Bruder hat auf dem Markt Obst und Gemüse gekauft.",
    ],
    "ru": ["Вчера весь день шёл дождь, и мы читали дома.", "Завтра утром я поеду в город.", "Брат купил овощи."],
    "zh": ["今天的天气真不错，我们去公园走走吧。", "好的OK，走吧。", "明天见。"],
    "yue": ["我哋今日去邊度食飯呀？", "佢唔喺屋企。", "呢本書係我嘅。"],
    "ja": ["今日は天気がいいので、散歩をしました。", "駅の近くに本屋ができました。", "朝は早く起きます。", "東京都。"],
    "ko": ["어제는 비가 많이 왔습니다.", "내일 아침에 기차를 탈 거예요.", "동생이 과일을 샀습니다."],
    "th": ["วันนี้อากาศดีมาก เราจึงออกไปเดินเล่น", "แม่ซื้อผักและผลไม้มาจากตลาด", "เขาชอบดื่มกาแฟร้อน"],
}
UNTELLING = ["Ka.", "Lo mi.", "Su."]


def corpus(texts, labels=None):
    texts = list(texts) * 2
    records = []
    for number, text in enumerate(texts):
        write(f"wavs/{number}.wav", speech(3 + number / 10, number))
        label = {"language": labels[number % len(labels)]} if labels else {}
        records.append(json.dumps({"audio_filepath": f"wavs/{number}.wav", "text": text, **label}))
    Path("set.jsonl").write_text("\n".join(records))
    return "set.jsonl"


def voice(repair):
    return repair.train_command[repair.train_command.index("--data.espeak_voice") + 1]


@pytest.mark.parametrize(
    ("label", "code"),
    [
        ("JP", "ja"),
        ("KR", "ko"),
        ("ZH_MIX_EN", "zh"),
        ("en_US", "en"),
        ("deu", "de"),
        ("Thai", "th"),
        ("中文", "zh"),
        ("zh-HK", "yue"),
        ("English (US)", "en"),
        ("no speech", None),
        ("auto", None),
    ],
)
def test_a_label_is_understood(label, code):
    assert languages.code(label) == code


@pytest.mark.parametrize("language", TEXTS)
def test_plain_text_tells_its_language(language):
    assert set(language_of_each(pl.Series(TEXTS[language]))) == {language}


@pytest.mark.parametrize("texts", [UNTELLING, ["東京都新宿区"], ["ðə kˈæt sˈæt ˌɑːn ɐ mˈæt"], ["12", "..."]])
def test_text_that_says_too_little_has_none(texts):
    assert set(language_of_each(pl.Series(texts))) == {None}


@pytest.mark.parametrize("language", ["en", "fr", "de", "ru", "zh", "ja", "ko"])
def test_xtts_gets_the_language_of_the_text(language):
    repair = tts_datacheck.fix(corpus(TEXTS[language]), to="xtts")
    assert json.loads(repair.config.read_text())["datasets"][0]["language"] == language


@pytest.mark.parametrize(
    ("texts", "labels", "asked", "expected"),
    [
        (TEXTS["en"], None, None, "en-us"),
        (TEXTS["fr"], None, None, "fr"),
        (UNTELLING, ["German"], None, "de"),
        (UNTELLING, ["de"], "fr", "de"),
        (TEXTS["ko"], ["en"], None, "ko"),
        (UNTELLING, ["pt"], "pt-BR", "pt-br"),
        (UNTELLING, None, "en-GB", "en"),
        (UNTELLING, None, "zh", "cmn"),
    ],
)
def test_pipers_voice_is_the_rows_then_the_flags_then_the_texts(texts, labels, asked, expected):
    assert voice(tts_datacheck.fix(corpus(texts, labels), to="piper", language=asked)) == expected


@pytest.mark.parametrize(
    ("texts", "asked", "trainer", "expected"),
    [
        (TEXTS["fr"], None, "melotts", ["FR"]),
        (UNTELLING, "fr", "melotts", ["FR"]),
        (TEXTS["en"], "fr", "melotts", ["FR"]),
        ([*TEXTS["ja"], "国際連合安全保障理事会常任理事国"], "ja", "gpt-sovits", ["JA"]),
        (TEXTS["ko"], None, "melotts", ["KR"]),
        (["東京都新宿区"] * 3, "ja", "gpt-sovits", ["JA"]),
        (TEXTS["ja"], None, "style-bert-vits2", ["JP"]),
        (TEXTS["zh"] + TEXTS["en"], None, "bert-vits2", ["ZH", "EN"]),
        (TEXTS["fr"] + TEXTS["en"][:2], None, "melotts", ["FR", "EN"]),
    ],
)
def test_each_row_is_labelled_as_the_trainer_spells_it(texts, asked, trainer, expected):
    repair = tts_datacheck.fix(corpus(texts), to=trainer, language=asked)
    assert (repair.after.rows["language"].unique(maintain_order=True).to_list(), repair.rows_set_aside) == (expected, 0)


@pytest.mark.parametrize("trainer", ["xtts", "piper", "melotts", "gpt-sovits", "vits"])
def test_an_unknown_language_is_asked_for(trainer):
    with pytest.raises(DatacheckError, match=r"Which language.*--language"):
        tts_datacheck.fix(corpus(UNTELLING), to=trainer)
    assert [path.name for path in Path("datacheck-out").glob("*.*") if path.suffix in (".csv", ".list", ".txt")] == []


@pytest.mark.parametrize("trainer", ["xtts", "melotts", "gpt-sovits", "style-bert-vits2", "vits"])
@pytest.mark.parametrize(("texts", "asked"), [(TEXTS["th"], None), (UNTELLING, "th")])
def test_a_language_that_the_trainer_lacks_is_refused(trainer, texts, asked):
    with pytest.raises(DatacheckError, match="Thai"):
        tts_datacheck.fix(corpus(texts), to=trainer, language=asked)


def test_a_trainer_of_one_language_is_given_one():
    source = corpus(UNTELLING, ["de", "fr"])
    with pytest.raises(DatacheckError, match="German, French, and the trainer reads all in one"):
        tts_datacheck.fix(source, to="piper")
    repair = tts_datacheck.fix(source, to="piper", language="fr")
    assert (voice(repair), repair.after.training.rows, repair.rows_set_aside) == ("fr", 3, 3)


def test_the_answer_picks_the_rows_of_a_set_that_mixes_languages():
    source = corpus(TEXTS["en"][:2] + TEXTS["de"] + TEXTS["zh"][:1])
    repair = tts_datacheck.fix(source, to="piper", language="de")
    assert (set(repair.after.rows["text"]), repair.rows_set_aside) == (set(TEXTS["de"]), 6)
    rows = tts_datacheck.fix(corpus(TEXTS["en"][:2] + TEXTS["fr"]), to="melotts", language="en").after.rows
    assert rows["language"].to_list() == ["EN", "EN", "FR", "FR", "FR"] * 2


def test_no_french_row_goes_through_vits_english_cleaners():
    source = corpus(TEXTS["en"] + TEXTS["fr"][:2], ["en"] * 3 + ["fr"] * 2)
    with pytest.raises(DatacheckError, match="English, French"):
        tts_datacheck.fix(source, to="vits")
    assert tts_datacheck.fix(source, to="vits", language="en").rows_set_aside == 4
    french = tts_datacheck.fix(corpus(TEXTS["fr"]), trainer="vits")
    assert json.loads(french.config.read_text())["data"]["text_cleaners"] == []
    assert french.after.rows["text"].str.contains("ʁ").any()


@pytest.mark.parametrize("trainer", ["xtts", "melotts", "vits"])
def test_prepare_refuses_such_a_language_before_any_work(trainer):
    write("talk.wav", speech(5))
    with pytest.raises(DatacheckError, match="cannot train on Thai"):
        tts_datacheck.prepare("talk.wav", trainer=trainer, language="th")
    assert not Path("datacheck-out/clips").exists()


def test_a_row_of_unknown_language_waits():
    repair = tts_datacheck.fix(corpus([*TEXTS["zh"], "Ka."]), to="gpt-sovits")
    assert pl.read_csv(repair.set_aside)["rule"].to_list() == ["missing-language"] * 2


def test_pipers_own_list_is_repaired_without_a_language_and_gets_no_command():
    corpus(UNTELLING)
    Path("metadata.csv").write_text("".join(f"wavs/{number}.wav|Ka lo.\n" for number in range(6)))
    repair = tts_datacheck.fix("metadata.csv", trainer="piper")
    assert (repair.target.exists(), repair.train_command, "--language" in repair.todo[-1]) == (True, (), True)


@pytest.mark.parametrize(("label", "language", "right"), [("en", "zh", "ZH"), ("ZH", "ja", "JA"), ("JA", "ko", "KO")])
def test_a_label_that_the_script_contradicts_is_found_and_corrected(label, language, right):
    texts = TEXTS[language][:3]
    corpus(texts)
    lines = (f"wavs/{number}.wav|me|{label}|{text}\n" for number, text in enumerate(texts))
    Path("voice.list").write_text("".join(lines), encoding="utf-8")
    repair = tts_datacheck.fix("voice.list", trainer="gpt-sovits")
    assert lines_of(repair.before, "wrong-language") == [1, 2, 3]
    assert (faults(repair.after), set(repair.after.rows["language"])) == ([], {right})


def test_english_words_in_a_chinese_row_are_no_fault():
    corpus(UNTELLING)
    Path("voice.list").write_text(
        "wavs/0.wav|me|ZH|我喜欢 machine learning。\nwavs/1.wav|me|EN|We met Li (李) there.\n", "utf-8"
    )
    assert lines_of(tts_datacheck.scan("voice.list", trainer="gpt-sovits"), "wrong-language") == []


def test_a_flag_that_names_no_language_is_refused():
    with pytest.raises(DatacheckError, match="is no language"):
        tts_datacheck.scan("set.jsonl", language="klingonish")


KANJI = [
    "了解。",
    "大丈夫？",
    "先輩！",
    "本当？",
    "全軍、突撃！",
    "東京都千代田区永田町一丁目。",
    "剝離。",
    "髙橋先生。",
]


def test_lines_without_kana_are_japanese_among_japanese():
    assert set(language_of_each(pl.Series([*TEXTS["ja"], *KANJI]))) == {"ja"}


def test_chinese_among_japanese_stays_chinese_whatever_is_asked():
    rows = tts_datacheck.fix(corpus([*TEXTS["ja"], TEXTS["zh"][0]]), to="gpt-sovits", language="ja").after.rows
    assert rows["language"].to_list()[:5] == ["JA"] * 4 + ["ZH"]


def test_a_mood_is_no_language():
    rows = tts_datacheck.fix(corpus(TEXTS["en"], ["sad"]), to="gpt-sovits").after.rows
    assert set(rows["language"]) == {"EN"}


@pytest.mark.parametrize(
    ("language", "ignore", "right"), [("en", [], "EN"), ("ja", [], "JA"), ("en", ["wrong-language"], "ZH")]
)
def test_a_label_that_most_of_its_rows_contradict_is_wrong_for_all(language, ignore, right):
    corpus(TEXTS[language])
    lines = (f"wavs/{number}.wav|me|ZH|{text}\n" for number, text in enumerate(TEXTS[language]))
    Path("voice.list").write_text("".join(lines), encoding="utf-8")
    assert set(tts_datacheck.fix("voice.list", trainer="gpt-sovits", ignore=ignore).after.rows["language"]) == {right}


def test_pinyin_is_no_english():
    corpus(UNTELLING)
    Path("voice.list").write_text("wavs/0.wav|me|ZH|ta mei you qian\nwavs/1.wav|me|ZH|wo you yi ben shu\n")
    assert lines_of(tts_datacheck.scan("voice.list", trainer="gpt-sovits"), "wrong-language") == []
