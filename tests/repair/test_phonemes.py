"""Words become the phonemes that the trainer's inference would make, and stay beside them."""

import json
import re
import sys
from pathlib import Path

import polars as pl
import pytest

import tts_datacheck
from tests.builders import VitsSet, build_case, lines_of, speech, write
from tests.project.reviewing import reported, save
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.language import espeak
from tts_datacheck.measure.runner import Prober

ENGLISH = 'Mr. Hill said (twice), "the door is red".'
FRENCH = "Nous avons bu un bon vin blanc dans le jardin."
JAPANESE = "今日は天気がいいので公園まで歩きます。"


def corpus(text, count=8, language=None, seconds=4):
    for number in range(count):
        write(f"wavs/{number}.wav", speech(seconds, number))
    texts = [text] * count if isinstance(text, str) else text
    rows = [{"audio_filepath": f"wavs/{at}.wav", "text": said} for at, said in enumerate(texts)]
    lines = (json.dumps(row | ({"language": language} if language else {})) + "\n" for row in rows)
    Path("set.jsonl").write_text("".join(lines))
    return "set.jsonl"


def texts_of(path):
    return [line.split("|")[1] for line in Path(path).read_text(encoding="utf-8").splitlines()]


def spelt_vits():
    data = VitsSet(Path.cwd())
    data.configure(data__text_cleaners=["english_cleaners2"], data__cleaned_text=True)
    return data


def flag(repair, name):
    command = repair.train_command
    return command[command.index(name) + 1] if name in command else None


@pytest.mark.parametrize(
    ("trainer", "phonemes"),
    [
        ("vits", 'mˈɪstɚ hˈɪl sˈɛd twˈaɪs, "ðə dˈoːɹ ɪz ɹˈɛd".'),
        ("styletts2", "mˈɪstɚ . hˈɪl sˈɛd twˈaɪs , ðə dˈoːɹ ɪz ɹˈɛd ."),
    ],
)
def test_each_trainer_gets_the_phonemes_of_its_own_inference(trainer, phonemes):
    repair = tts_datacheck.fix(corpus(ENGLISH, 14), to=trainer, language="en")
    assert {text.replace("ɔː", "oː") for text in texts_of(repair.target)} == {phonemes}  # eSpeak's versions differ
    assert (set(texts_of(f"{repair.target}.words")), repair.after.verdict) == ({ENGLISH}, "ok")


def test_another_language_gets_its_own_phonemes_within_the_table_and_no_english_cleaner():
    repair = tts_datacheck.fix(corpus(FRENCH), to="vits")
    data = json.loads(repair.config.read_text())["data"]
    assert (data["text_cleaners"], data["cleaned_text"], repair.after.verdict) == ([], True, "ok")
    assert "bˈɔN vˈɛN blˈɑN" in texts_of(repair.target)[0]
    assert any("fr-fr" in line and '"N"' in line for line in repair.todo)


def test_a_language_that_espeak_misreads_is_refused():
    with pytest.raises(DatacheckError, match="Japanese"):
        tts_datacheck.fix(corpus(JAPANESE), to="styletts2")


def test_spelling_under_cleaned_text_becomes_phonemes_in_place_and_is_undone():
    spelt_vits()
    before = Path("train.txt").read_bytes()
    assert tts_datacheck.fix(config="config.json", apply=True).after.verdict == "ok"
    words = re.sub(rb"\|\w+\n", b"\n", Path("train.txt.words").read_bytes())
    assert (texts_of("train.txt")[0], words) == ("ðɪs ɪz klˈɪp bˈiː.", before)
    assert not tts_datacheck.fix(config="config.json").changes
    tts_datacheck.undo()
    assert (Path("train.txt").read_bytes(), Path("train.txt.words").exists()) == (before, False)


def test_letters_stay_where_no_cleaner_makes_phonemes_or_the_user_says_so():
    data = spelt_vits()
    assert texts_of(tts_datacheck.fix(config="config.json", ignore=["not-phonemes"]).target)[0] == "this is clip b."
    data.configure(data__text_cleaners=[])
    assert texts_of(tts_datacheck.fix(config="config.json", out="other").target)[0] == "this is clip b."


def test_a_correction_of_the_words_remakes_the_phonemes_and_reaches_another_trainer():
    spelt_vits()
    words = Path(f"{tts_datacheck.fix(config='config.json').target}.words")
    words.write_text(words.read_text().replace("this is clip b.", "Yes."))
    repair = tts_datacheck.fix(config="config.json")
    assert (texts_of(repair.target)[0], texts_of(words)[0]) == ("jˈɛs.", "Yes.")
    assert tts_datacheck.fix(config="config.json", to="piper", language="en").after.rows["text"][0] == "Yes."


def test_a_list_of_made_phonemes_is_converted_with_its_words():
    spelt_vits()
    tts_datacheck.fix(config="config.json", apply=True)
    converted = tts_datacheck.fix(config="config.json", to="piper", language="en", out="other")
    assert converted.after.rows["text"][0] == "this is clip b."


def test_without_the_extra_there_is_one_message_and_no_set(monkeypatch):
    monkeypatch.setitem(sys.modules, "phonemizer", None)
    with pytest.raises(DatacheckError, match=r"extra \[phonemes\].*eSpeak NG"):
        tts_datacheck.fix(corpus(ENGLISH), to="styletts2", language="en")
    assert not Path("datacheck-out/train.txt").exists()
    assert tts_datacheck.fix("set.jsonl", to="piper", language="en").after.verdict == "ok"


def test_a_crash_of_espeak_costs_one_text():
    reading, prober = espeak.Reading("en-us"), Prober(ScanOptions(out=None))
    reading.make(pl.Series(["one"]), prober)
    espeak._WORKER._process.kill()
    assert [espeak._read(reading, "two"), espeak._read(reading, "two")] == [None, "tˈuː"]


def test_a_rescan_and_a_quick_scan_do_not_ask_espeak(monkeypatch):
    scan = {"target": tts_datacheck.fix(corpus(ENGLISH), to="piper", language="en").target, "trainer": "piper"}
    tokens = tts_datacheck.scan(**scan, language="en", out="datacheck-out").rows["tokens"]
    monkeypatch.setattr(espeak._WORKER, "ask", None)
    assert tts_datacheck.scan(**scan, language="en", out="datacheck-out").rows["tokens"].equals(tokens)
    tts_datacheck.scan(**scan, language="de", quick=True)


def test_pipers_tokens_are_counted_from_the_phonemes():
    """Piper 1.8.0 makes 38 ids of this."""
    repair = tts_datacheck.fix(corpus("Yes. It is red."), to="piper", language="en")
    assert set(repair.after.rows["tokens"]) == {38}


def test_a_number_that_is_too_long_for_its_clip_is_seen_in_its_phonemes():
    scan = tts_datacheck.scan(corpus("It is 77777777.", seconds=1), trainer="piper", language="en")
    assert len(lines_of(scan, "more-tokens-than-frames")) == 8


def test_coquis_tokens_are_counted_from_the_phonemes():
    settings = {"use_phonemes": True, "phoneme_language": "en-us", "text_cleaner": "phoneme_cleaners"}
    rows = tts_datacheck.scan(corpus("Yes, it is red."), trainer="coqui-vits", settings=settings).rows
    assert set(rows["tokens"]) == set(rows["most_tokens"]) == {2 * len("jˈɛs, ɪɾ ɪz ɹˈɛd.") + 1}


def lacking_a_sound():
    texts = [f"The {thing} is {look}." for thing in ("dog", "cat", "pig", "hen", "fox") for look in "abcde"]
    return {"target": corpus(texts, 25, seconds=1), "trainer": "piper", "language": "en"}


def test_sounds_that_the_set_lacks_are_named():
    (found,) = (item for item in tts_datacheck.scan(**lacking_a_sound()).findings if item.rule == "rare-phoneme")
    assert 'm as in "March"' in found.message and "ð as" not in found.message


@pytest.mark.parametrize(
    ("language", "text", "kind", "voice"),
    [
        ("ja", JAPANESE, "japanese", "ja"),
        ("zh", "今天的天气真不错。", "pinyin", "cmn"),
        ("he", "שלום לכולם", "hebrew", "he"),
        ("th", "วันนี้อากาศดี", "thai", "th"),
        ("pt-BR", "O dia está bonito.", None, "pt-br"),
        ("en_GB", "The door is red.", None, "en"),
        ("es-MX", "La puerta es roja.", None, "es-419"),
    ],
)
@pytest.mark.parametrize("in_column", [False, True])
def test_piper_gets_the_languages_own_phonemes_and_the_regions_voice(language, text, kind, voice, in_column):
    asked = language[:2] if in_column else language
    repair = tts_datacheck.fix(corpus(text, language=language if in_column else None), to="piper", language=asked)
    assert (flag(repair, "--data.phoneme_type"), flag(repair, "--data.espeak_voice")) == (kind, voice)
    assert repair.after.verdict == "ok"
    assert bool(kind) == any("pip install" in line and "piper-tts" in line for line in repair.todo)


def test_a_release_of_piper_without_the_languages_type_does_not_pass():
    after = tts_datacheck.fix(corpus("วันนี้อากาศดี"), to="piper", language="th", trainer_version="1.7.0").after
    assert [item.raises for item in after.findings if item.effect == "crash"] == ["ValueError"]


def kanji_through_espeak():
    corpus(JAPANESE)
    Path("metadata.csv").write_text("".join(f"wavs/{at}.wav|{JAPANESE}\n" for at in range(8)), encoding="utf-8")
    return {"target": "metadata.csv", "trainer": "piper", "settings": {"data.espeak_voice": "ja"}}


def test_own_settings_that_read_kanji_through_espeak_are_corrected():
    repair = tts_datacheck.fix(**kanji_through_espeak())
    assert (repair.before.verdict, len(lines_of(repair.before, "misread-script"))) == ("damaged", 8)
    assert (flag(repair, "--data.phoneme_type"), repair.after.verdict, repair.rows_set_aside) == ("japanese", "ok", 0)


def test_styletts2_does_not_pass_on_letters():
    case = build_case("styletts2/healthy")
    listed = tts_datacheck.scan(config=case["config"]).files["train"]
    rows = (line.split("|") for line in listed.read_text(encoding="utf-8").splitlines())
    listed.write_text("".join(f"{row[0]}|The door is red, and you have the key.|{row[2]}\n" for row in rows))
    repair = tts_datacheck.fix(config=case["config"], language="en")
    assert (repair.before.verdict, repair.after.verdict) == ("damaged", "ok")


@pytest.mark.parametrize("in_place", [False, True])
def test_the_report_shows_the_words_and_takes_their_correction(in_place, datacheck):
    spelt_vits()
    datacheck("fix", "--config", "config.json", "--no-audio", *["--apply"] * in_place)
    row = reported()[0]
    assert row["text"] == "this is clip b."
    after = tts_datacheck.fix(decisions=save((row, {"new_text": "the cat is red."}))).after
    assert after.rows["words", "text"].row(0) == ("the cat is red.", "ðə kˈæt ɪz ɹˈɛd.")


def retype(path, line, text):
    rows = [row.split("|") for row in Path(path).read_text(encoding="utf-8").splitlines()]
    rows[line - 1][1] = text
    Path(path).write_text("".join(f"{'|'.join(row)}\n" for row in rows), encoding="utf-8")


def test_edits_to_either_list_hold_once_the_phonemes_are_in_place():
    spelt_vits().fix(apply=True)
    retype("train.txt.words", 1, "the cat is red.")
    retype("train.txt", 2, "the hen is red.")
    retype("train.txt", 3, "ðə bˈiː ɪz ɹˈɛd.")
    for to in (None, "vits2"):
        texts = tts_datacheck.fix("train.txt", "config.json", to=to).after.rows["text"][:3].to_list()
        assert texts == ["ðə kˈæt ɪz ɹˈɛd.", "ðə hˈɛn ɪz ɹˈɛd.", "ðə bˈiː ɪz ɹˈɛd."]
    texts = tts_datacheck.fix("train.txt", "config.json", to="piper", language="en").after.rows["text"][:3].to_list()
    assert texts == ["the cat is red.", "the hen is red.", "this is clip e."]


def test_a_row_of_words_among_another_languages_phonemes_is_not_read_as_english():
    data = spelt_vits()
    data.write([f"wavs/{number}.wav|ɡˈuːtən tˈɑːk." for number in range(1, 8)] + ["wavs/8.wav|Guten Morgen."])
    data.write(["wavs/9.wav|ɡˈuːtən tˈɑːk."], "val.txt")
    assert "Guten Morgen." in data.fix().after.rows["text"]
    assert data.fix(language="de").after.rows["text"][7].startswith("ɡˈuːtən m")


def test_french_is_not_left_to_the_english_cleaner_where_no_phonemes_can_be_made(monkeypatch):
    data = spelt_vits()
    data.configure(data__cleaned_text=False)
    data.write([f"wavs/{number}.wav|{FRENCH[:20]}" for number in range(1, 9)])
    monkeypatch.setattr(espeak, "find_spec", lambda name: None)
    with pytest.raises(DatacheckError, match="eSpeak NG"):
        data.fix(language="fr")


def test_turkish_keeps_its_dotless_i():
    assert texts_of(tts_datacheck.fix(corpus("Işık çok güzel.", language="tr"), to="vits").target)[0].startswith("ɯʃ")


@pytest.mark.parametrize(("language", "said"), [("de", "Wurde er durch den Sturm geweckt?"), ("da", "Er det i maj?")])
def test_no_sound_is_written_as_a_question_mark(language, said):
    made = texts_of(tts_datacheck.fix(corpus(said, language=language), to="styletts2").target)[0]
    assert (made.count("?"), made[-1]) == (1, "?")


def test_mandarin_is_refused_rather_than_given_one_sign_for_two_tones():
    with pytest.raises(DatacheckError, match="Chinese"):
        tts_datacheck.fix(corpus("妈妈骂马吗？", language="zh"), to="styletts2")


@pytest.mark.parametrize("separator", ["\t", ";", " | "])
def test_the_words_are_read_however_their_list_was_saved(separator):
    spelt_vits().fix(apply=True)
    path = Path("train.txt.words")
    path.write_text(path.read_text().replace("|", separator).replace("clip b.", "red."))
    assert tts_datacheck.fix("train.txt", "config.json").after.rows["words"][:2].to_list() == [
        "this is red.",
        "this is clip c.",
    ]
