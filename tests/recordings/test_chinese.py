"""`prepare` and --listen on Mandarin. No test voice speaks it, so whisper-tiny's answers are replaced."""

import json
from pathlib import Path

import pytest

import tts_datacheck
from sample_data.synthesise import SENTENCES
from tests.builders import RATE
from tests.recorded import record
from tests.voice import spoken
from tts_datacheck import DatacheckError
from tts_datacheck.measure.models import ModelUnavailableError
from tts_datacheck.speech import models, reliability, writing
from tts_datacheck.speech.recogniser import Batch, Heard

pytestmark = pytest.mark.model
HEARD, SIMPLIFIED, TRADITIONAL = "天氣很好 我们去公園", "天气很好，我们去公园。", "天氣很好，我們去公園。"
TURBO = "openai/whisper-large-v3-turbo"


@pytest.fixture(autouse=True)
def fetched(monkeypatch):
    """The models that were asked for. Each is whisper-tiny."""
    names, obtain = set(), models.obtain

    def tiny(model, workspace):
        names.add(models.locate(model).repository)
        return obtain("tiny", workspace)

    monkeypatch.setattr(models, "obtain", tiny)
    monkeypatch.setitem(reliability._ERRORS, "zh", reliability._ERRORS["en"])
    monkeypatch.setattr(Batch, "languages", lambda batch: [{"zh": 1.0}] * len(batch))
    hear(monkeypatch, lambda hint, _: HEARD)
    record("rec/talk.wav", SENTENCES[4])
    return names


def hear(monkeypatch, text):
    """`text` is given the hint and the clip's seconds."""

    def transcribe(batch, languages, digits=False, hint=""):
        texts = [text(hint, frames / 100) for frames in batch.frames]
        return [Heard(text=item, language=languages[0], confidence=-0.1, no_speech=0) for item in texts]

    monkeypatch.setattr(Batch, "transcribe", transcribe)


def prepare(**options):
    return tts_datacheck.prepare("rec", **{"trainer": "f5-tts", "jobs": 1} | options)


def texts(result):
    return [clip.text for clip in result.clips]


@pytest.mark.parametrize("language", [None, "zh"])
def test_drafts_are_simplified_and_by_the_larger_model(fetched, language):
    assert texts(prepare(language=language)) == [SIMPLIFIED]
    assert TURBO in fetched


def test_a_named_model_wins(fetched):
    assert texts(prepare(model="tiny")) == [SIMPLIFIED]
    assert fetched == {"openai/whisper-tiny"}


@pytest.mark.parametrize(("trainer", "language"), [("gpt-sovits", "zh-TW"), ("piper", "zh-Hant")])
def test_traditional_is_asked_for_once(datacheck, trainer, language):
    assert texts(prepare(trainer=trainer, language=language)) == [TRADITIONAL]
    record("rec/more.wav", SENTENCES[14])
    assert [clip["text"] for clip in datacheck("fix", "--json").json["clips"]] == [TRADITIONAL] * 2


def test_an_aside_is_written_as_its_script_is_and_needs_no_larger_model(fetched):
    Path("rec/talk.txt").write_text("圖書館從來不關門。", encoding="utf-8")
    assert {clip.text for clip in prepare().held_back} == {TRADITIONAL}
    assert TURBO not in fetched


@pytest.mark.parametrize("language", ["zh", "ja"])
def test_whisper_is_shown_a_sentence_with_marks(monkeypatch, language):
    shown = []
    hear(monkeypatch, lambda hint, _: shown.append(hint) or HEARD)
    prepare(trainer="gpt-sovits", language=language)
    assert shown == [writing.HINTS[language]]


@pytest.mark.parametrize(
    ("whole", "phrase", "draft"),
    [
        ("天气很好", "天气很好", "天气很好。天气很好。"),
        ("天气很好,天气很好", "天汽很好", "天气很好，天气很好。"),
        ("天气很好", "天" * 50, "天气很好。"),
    ],
    ids=["skipped", "complete", "stuck"],
)
def test_a_skipped_sentence_is_heard_again_alone(monkeypatch, whole, phrase, draft):
    sentence = spoken(SENTENCES[4])[: 2 * RATE]
    record("rec/talk.wav", sentence, sentence, pause=0.35)
    hear(monkeypatch, lambda _, seconds: whole if seconds > 4 else phrase)
    assert texts(prepare()) == [draft]


def test_a_hint_that_whisper_repeats_is_no_draft(monkeypatch):
    hear(monkeypatch, lambda hint, _: hint or HEARD)
    assert texts(prepare()) == [SIMPLIFIED]


def test_without_the_larger_model_it_says_which_would_do(monkeypatch):
    obtain = models.obtain

    def offline(model, workspace):
        if model == TURBO:
            raise ModelUnavailableError("It could not be fetched.")
        return obtain(model, workspace)

    monkeypatch.setattr(models, "obtain", offline)
    with pytest.raises(DatacheckError, match=r"fetched\. Or add --model base"):
        prepare()


def test_earlier_drafts_stay_and_decisions_outlast_new_ones(monkeypatch, fetched):
    record("rec/talk.wav", SENTENCES[4], SENTENCES[11], SENTENCES[14], pause=1.5)
    with monkeypatch.context() as earlier:
        earlier.setattr(writing, "write", lambda heard, *_: heard)
        earlier.setattr(models, "FOR_DRAFTS", {})
        first, second, _ = ({"path": str(clip.path), "text": clip.text} for clip in prepare().clips)
    rows = [first | {"new_text": "你好。"}, second | {"mark": "drop"}]
    Path("decisions.json").write_text(json.dumps({"version": 2, "rows": rows}), encoding="utf-8")
    assert texts(prepare(decisions="decisions.json")) == ["你好。", HEARD]
    assert TURBO not in fetched
    assert texts(prepare(language="zh-CN")) == ["你好。", SIMPLIFIED]


@pytest.mark.parametrize(
    ("given", "language", "heard"),
    [
        (["图书馆从来不关门。", "圖書館從來不關門。"], "zh", [SIMPLIFIED, TRADITIONAL]),
        (["你好。", "圖書館從來不關門。"], None, [TRADITIONAL, TRADITIONAL]),
        (["你好。"], "zh", [SIMPLIFIED]),
        (["你好。"], "zh-TW", [TRADITIONAL]),
    ],
)
def test_what_a_scan_heard_is_in_the_script_of_its_row(fetched, given, language, heard):
    Path("list.txt").write_text("".join(f"rec/talk.wav|{text}\n" for text in given), encoding="utf-8")
    rows = tts_datacheck.scan("list.txt", listen=True, language=language, jobs=1).rows
    assert rows["heard"].to_list() == heard
    assert TURBO not in fetched


def test_a_clip_in_which_a_scan_heard_nothing_has_no_text_to_accept(monkeypatch):
    hear(monkeypatch, lambda hint, _: "")
    Path("list.txt").write_text("rec/talk.wav|图书馆从来不关门。\n", encoding="utf-8")
    rows = tts_datacheck.scan("list.txt", listen=True, language="zh", jobs=1).rows
    assert rows["heard"].to_list() == [None]
