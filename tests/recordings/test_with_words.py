"""`prepare` on recordings with words, with the real whisper-tiny."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rapidfuzz.distance import Levenshtein

import tts_datacheck
from sample_data.synthesise import SENTENCES
from tests.builders import RATE, tree
from tests.recorded import band, record, room, song, under
from tests.voice import spoken
from tts_datacheck import DatacheckError
from tts_datacheck.core.workspace import CancelledError, Workspace
from tts_datacheck.cutting import transcriber
from tts_datacheck.speech import models, reliability, spelling
from tts_datacheck.speech.recogniser import Batch, Recogniser

pytestmark = pytest.mark.model
SAID = [SENTENCES[number] for number in (4, 8, 11, 14, 15, 18)]


def prepare(**options):
    return tts_datacheck.prepare("rec", **{"trainer": "f5-tts", "model": "tiny", "language": "en", "jobs": 1} | options)


def assert_each_has_its_words(clips, parts):
    assert clips
    assert [clip.text for clip in clips] == [" ".join(part.text for part in under(clip, parts)) for clip in clips]


@pytest.fixture
def heard(monkeypatch):
    """The pieces that were given to the recogniser."""
    pieces, transcribe = [], Recogniser.transcribe

    def counting(self, clips, *arguments):
        pieces.extend(clips)
        return transcribe(self, clips, *arguments)

    monkeypatch.setattr(Recogniser, "transcribe", counting)
    return pieces


def test_a_script_gives_each_clip_its_words_and_the_command_ends_with_training(datacheck):
    written = [f"“{SAID[0].replace('village', 'Village')}”", f"{SAID[1][:-1]}!", SAID[2]]
    parts = record("rec/talk.wav", *SAID[:3], script="\n".join(written))
    before, command = tree("rec"), ("prepare", "rec", "--trainer", "f5-tts", "--model", "tiny")
    result = datacheck(*command, "--json").json
    assert {"schema", "target", "config", "boundaries", "patch", "changes", "after"} < set(result)
    assert [clip["text"] for clip in result["clips"]] == written
    whole = soundfile.read("rec/talk.wav")[0]
    for clip, part in zip(result["clips"], parts, strict=True):
        assert (clip["source"], clip["draft"]) == ("rec/talk.wav", False)
        assert (clip["start"], clip["end"]) == pytest.approx((part.start, part.end), abs=0.3)
        assert soundfile.info(clip["path"]).duration == pytest.approx(clip["end"] - clip["start"], abs=0.002)
        assert all(abs(whole[round(edge * RATE) :][:200]).max() < 0.005 for edge in (clip["start"], clip["end"]))
    text = datacheck(*command).text
    assert (
        "Cut 1 recording" in text and "Listened in English" in text and "Then train, in the trainer's folder:" in text
    )
    page = Path("datacheck-out/report.html").read_text(encoding="utf-8")
    assert "Cut 1 recording" in page and "No trainer was named" not in page
    assert tree("rec") == before
    assert tts_datacheck.scan(result["target"], trainer="f5-tts").rows["text"].to_list() == written


def test_a_skipped_line_an_aside_and_a_retake_spoil_no_clip():
    script = [SAID[0], SAID[1], SENTENCES[2], SAID[2], SAID[3]]
    parts = record("rec/talk.wav", SAID[0], SAID[5], SAID[1], SAID[2], SAID[2], SAID[3], script=" ".join(script))
    result = prepare()
    assert_each_has_its_words(result.clips, parts)
    assert [part for clip in result.clips for part in under(clip, parts)] == [parts[at] for at in (0, 2, 4, 5)]
    assert {(clip.start < parts[2].start, clip.reason) for clip in result.held_back} == {
        (True, "It is not in the script, so its text is what was heard"),
        (False, "It is read again later"),
    }
    assert all(clip.path.is_file() for clip in result.held_back)
    assert any("A patient gardener" in line for line in result.todo)


@pytest.mark.parametrize(
    "written", ["smallest government in", "library in", "smallest public library in"], ids=["other", "fewer", "more"]
)
def test_a_misread_clause_is_set_aside(written):
    record("rec/talk.wav", SAID[2], script=SAID[2].replace("smallest library in", written))
    result = prepare()
    assert [clip.text for clip in result.clips] == ["but it never closed for lunch."]
    (held,) = result.held_back
    assert held.text == f"It was the {written} the county,"
    assert held.reason.startswith('It differs from the script. Heard: "It was the smallest library')


def test_a_clip_that_is_set_aside_comes_back_by_the_command_in_the_report(datacheck):
    record("rec/talk.wav", SAID[0], SAID[5], script=SAID[0])
    result = prepare()
    first, second = result.review.rows.filter(split="set aside").select("path", "text", "split").to_dicts()
    decisions = [first | {"new_text": "When the fog lifted;"}, second | {"mark": "keep"}]
    Path("decisions.json").write_text(json.dumps({"version": 1, "rows": decisions}), encoding="utf-8")
    again = datacheck("fix", "--decisions", "decisions.json", "--json").json
    assert [clip["text"] for clip in again["clips"]] == [SAID[0], "When the fog lifted;", second["text"]]
    assert again["held_back"] == []


def test_subtitles_whose_times_are_off():
    parts = record("rec/talk.wav", SAID[0], SAID[3])
    first, second = SAID[0].split(" who ")
    cues = [("02,000", "03,900", f"<i>{first}</i>"), ("03,900", "07,000", f"who {second}")]
    cues.append(("07,000", "12,000", f"[Music]\n{SAID[3]}"))
    text = "".join(f"{at}\n00:00:{cue[0]} --> 00:00:{cue[1]}\n{cue[2]}\n\n" for at, cue in enumerate(cues, 1))
    Path("rec/talk.en.srt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    result = prepare()
    assert_each_has_its_words(result.clips, parts)
    assert len(result.clips) == 2


def test_a_scripts_numbers_are_written_as_they_were_spoken():
    said = [SENTENCES[13], SENTENCES[19]]
    record("rec/talk.wav", *said, script=" ".join(said).replace("three", "3").replace("eight", "8"))
    assert " ".join(clip.text for clip in prepare().clips) == " ".join(said)


def test_without_a_script_the_texts_are_drafts_and_music_and_silence_are_left_out():
    parts = record("rec/talk.wav", band(6), SAID[1], room(20), SAID[2], SAID[4], pause=0.8)
    result = prepare()
    spoken = [part for part in parts if part.text]
    for clip in result.clips:
        assert clip.draft and any(part.start - 0.3 < clip.start < clip.end < part.end + 0.3 for part in spoken)
    texts = (" ".join(clip.text for clip in result.clips), " ".join(part.text for part in spoken))
    assert Levenshtein.distance(*([word.letters for word in spelling.tokenize(text)] for text in texts)) <= 3
    (drafts,) = (item for item in result.after.findings if item.rule == "draft-transcript")
    worst_first = drafts.hits.sort("badness", descending=True)["detail"].to_list()
    assert worst_first == [f"{round(100 * sure)}% sure" for sure in sorted(clip.confidence for clip in result.clips)]


@pytest.mark.parametrize("echo", [SAID[2], "But it never closed for lunch", "It was the smallest lib"])
def test_a_phrase_that_whisper_doubles_in_its_short_window_is_drafted_once(monkeypatch, echo):
    transcribe = Batch.transcribe

    def doubling(batch, *arguments):
        heard = transcribe(batch, *arguments)
        return [replace(item, text=f"{SAID[2]} {echo}") for item in heard] if batch.seconds < 30 else heard

    monkeypatch.setattr(Batch, "transcribe", doubling)
    record("rec/talk.wav", SAID[2])
    assert [spelling.letters(clip.text) for clip in prepare().clips] == [spelling.letters(SAID[2])]


def test_only_what_is_new_is_heard_again(heard):
    record("rec/one.wav", SAID[0], script=SAID[0])
    (first,) = prepare().clips
    stamp = first.path.stat().st_mtime_ns
    heard.clear()
    record("rec/two.wav", SAID[3])
    Path("rec/one.txt").write_text(SAID[0].replace(".", "?"), encoding="utf-8")
    kept, added = prepare().clips
    assert (kept.path, kept.path.stat().st_mtime_ns, kept.text[-7:]) == (first.path, stamp, "bridge?")
    assert (added.source.name, len(heard)) == ("two.wav", 1)


def test_an_interrupted_run_carries_on_within_a_recording(heard, monkeypatch):
    monkeypatch.setattr(transcriber, "_AT_ONCE", 1)
    record("rec/talk.wav", SAID[0], SAID[3], SAID[4], pause=1.5)
    workspace = Workspace(cancelled=lambda: len(heard) == 2)
    with pytest.raises(CancelledError):
        prepare(workspace=workspace)
    assert (len(heard), len(prepare().clips), len(heard)) == (2, 3, 3)


def test_without_the_extra_a_speech_trainer_says_what_to_install(monkeypatch):
    record("rec/talk.wav", room(1))
    monkeypatch.setattr(models, "find_spec", lambda _: None)
    with pytest.raises(DatacheckError, match=r"\[listen\]"):
        prepare()
    assert not Path("datacheck-out/clips").exists()


def test_split_long_makes_two_rows_of_a_transcribed_clip():
    sentences = [SAID[0], SAID[3], SAID[4], SAID[5]]
    parts = record("wavs/long.wav", *sentences, pause=0.3)
    record("wavs/wrong.wav", *sentences[::-1], pause=0.3)
    rows = f"wavs/long.wav|{' '.join(sentences)}\nwavs/wrong.wav|{' '.join(SENTENCES[:2])}\n"
    Path("list.txt").write_text(rows, encoding="utf-8")
    result = tts_datacheck.fix("list.txt", trainer="vits", split_long=True, model="tiny", language="en", jobs=1)
    rows = result.after.rows.sort("audio").select("audio", "text", "samples").rows()
    halves = [row for row in rows if "long_part" in Path(row[0]).name]
    assert len(halves) == 2
    assert sum(samples for *_, samples in halves) == soundfile.info("wavs/long.wav").frames
    cut = halves[0][2] / RATE
    sides = ([part for part in parts if part.end < cut + 0.2], [part for part in parts if part.start > cut - 0.2])
    assert [text for _, text, _ in halves] == [" ".join(part.text for part in side) for side in sides]
    assert any("wrong.wav: what is heard is not the transcript" in line for line in result.todo)


def test_another_recordings_script_is_named_as_the_cause(datacheck):
    record("rec/talk.wav", SAID[2], script=SENTENCES[0])
    run = datacheck("prepare", "rec", "--trainer", "piper", "--model", "tiny", "--language", "en")
    assert run.code == 1 and "Most of talk.wav does not match its script" in run.text and "crash" not in run.text


def test_what_the_repair_sets_aside_is_not_sent_for_listening():
    record("rec/talk.wav", SAID[1], SAID[2], SAID[5], script=f"{SAID[1]} ({SAID[2]}) {SAID[5]}", pause=1.5)
    result = prepare(trainer="vits", ignore=["not-phonemes"])  # its cleaner then lets the brackets through
    assert [clip.text for clip in result.held_back] == [f"({SAID[2]})"]
    assert "unknown-symbol" in " ".join(result.todo) and "Listen to" not in " ".join(result.todo)


def test_listening_finds_speech_over_music_and_costs_a_singer_no_note():
    speech = np.concatenate([spoken(SAID[1]), room(1), spoken(SAID[2])])
    record("rec/talk.wav", speech + band(len(speech) / RATE + 1)[: len(speech)] / 3)
    record("rec/song.wav", song(6))
    assert [clip.source.stem for clip in prepare(trainer="applio").clips] == ["song"]
    sung, *said = prepare(trainer="applio", listen=True).clips
    assert sung.source.stem == "song" and sung.end - sung.start > 6
    assert sum(clip.end - clip.start for clip in said) > 8


def test_a_script_whose_code_page_is_unsure_is_asked_about_before_any_work():
    record("rec/talk.wav", SAID[2])
    written = SAID[2].replace("library", "lìbrarý")
    Path("rec/talk.txt").write_text(written, encoding="cp1252")
    with pytest.raises(DatacheckError, match=r"talk\.txt is not UTF-8.*--encoding"):
        prepare()
    assert not Path("datacheck-out/clips").exists()
    assert [clip.text for clip in prepare(encoding="cp1252").clips] == [written]


@pytest.mark.parametrize(
    ("name", "data", "says"),
    [
        ("talk.pdf", b"%PDF-1.7", "save it as talk.txt"),
        ("Talk.DOC", b"\xd0\xcf\x11\xe0", "save it as talk.txt"),
        ("talk.en.ass", b"[Script Info]", "save it as talk.srt"),
        ("talk.docx", b"PK\3\4", "Save it as talk.txt"),
        ("talk.txt", "one\ncaf\ufffd".encode(), "Line 2"),
    ],
)
def test_a_script_that_cannot_be_read_is_not_replaced_by_drafts(name, data, says):
    record("rec/talk.wav", SAID[2])
    Path("rec", name).write_bytes(data)
    with pytest.raises(DatacheckError, match=says):
        prepare()


FRENCH = "C'était la plus petite bibliothèque du comté, mais elle ne fermait jamais à midi."
GERMAN = "Es war die kleinste Bücherei im Landkreis, aber sie schloss nie über Mittag."


def subtitles(name, text):
    Path("rec", name).write_text(f"1\n00:00:00,000 --> 00:00:05,000\n{text}\n", encoding="utf-8")


@pytest.mark.parametrize("spoken_one", ["talk.en-US.srt", "talk.original.srt"])
def test_of_several_scripts_the_spoken_one_is_taken_and_the_others_are_named(spoken_one):
    record("rec/talk.wav", SAID[2], script="")
    for name, text in (("talk.srt", FRENCH), ("talk.de.srt", GERMAN), (spoken_one, SAID[2])):
        subtitles(name, text)
    Path("rec/talk.pdf").write_bytes(b"%PDF-1.7")
    for result in (prepare(language=None), prepare(language=None)):
        assert [(clip.text, clip.language) for clip in result.clips] == [(SAID[2], "en")]
        assert {path.name: why[-13:] for path, why in result.passed_over.items()} == {
            "talk.srt": "is the script",
            "talk.de.srt": "is the script",
            "talk.pdf": "t as talk.txt",
            "talk.txt": "olds no words",
        }


def test_it_asks_if_none_of_several_scripts_is_the_spoken_one():
    record("rec/talk.wav", SAID[2])
    subtitles("talk.fr.srt", FRENCH)
    subtitles("talk.de.srt", GERMAN)
    with pytest.raises(DatacheckError, match=r"Which is the script of rec/talk\.wav"):
        prepare()


def test_in_a_language_that_it_hardly_knows_drafts_wait_and_a_script_still_serves(monkeypatch):
    monkeypatch.setitem(reliability._ERRORS, "en", reliability._ERRORS["th"])
    record("rec/bare.wav", SAID[1])
    record("rec/read.wav", SAID[2], script=SAID[2])
    record("rec/unmarked.wav", SAID[0], SAID[3], script=f"{SAID[0][:-1]} {SAID[3]}", pause=1.5)
    result = prepare()
    assert [clip.text for clip in result.clips] == [SAID[2]]
    assert [clip.source.stem for clip in result.held_back if "not reliable" in clip.reason] == [
        "bare", "unmarked", "unmarked"
    ]  # fmt: skip
    assert "--model small" in result.todo[0]


def test_drafts_wait_if_the_language_is_unclear(monkeypatch):
    monkeypatch.setattr(Recogniser, "languages", lambda _, clips: [{"en": 0.4, "fr": 0.3}] * len(clips))
    record("rec/talk.wav", SAID[2])
    result = prepare(language=None)
    assert (result.clips, [clip.language for clip in result.held_back]) == ((), [None])
    assert "--language" in result.todo[0]


def test_speech_in_another_language_is_not_drafted_as_a_translation():
    record("rec/talk.wav", SAID[2])
    result = prepare(language="de")
    assert (result.clips, [clip.reason for clip in result.held_back]) == ((), ["It sounds like English, not German"])


def test_a_translation_that_matches_the_script_is_not_kept(monkeypatch):
    monkeypatch.setattr(Batch, "other_language", lambda batch, _: ["es"] * len(batch))
    record("rec/talk.wav", SAID[2], script=SAID[2])
    result = prepare()
    assert (result.clips, {clip.reason for clip in result.held_back}) == ((), {"It sounds like Spanish"})


def split_in_review(text, *times, **decision):
    Path("list.txt").write_text(f"wavs/a.wav|{text}\n", encoding="utf-8")
    rows = [{"path": "wavs/a.wav", "text": text, "splits": [{"at": at} for at in times], **decision}]
    Path("decisions.json").write_text(json.dumps({"version": 2, "rows": rows}), encoding="utf-8")
    return tts_datacheck.fix("list.txt", decisions="decisions.json", model="tiny", jobs=1)


@pytest.mark.parametrize("sentences", [[SAID[0], SAID[3]], [SAID[3], SAID[0], SAID[4]]])
def test_a_split_in_review_gives_each_piece_the_words_that_are_heard(sentences):
    parts = record("wavs/a.wav", *sentences)
    texts = [sentence.rstrip(".") for sentence in sentences]
    result = split_in_review(" ".join(texts), *(part.start - 0.25 for part in parts[1:]))
    assert result.after.rows["text"].to_list() == texts


def test_without_a_recogniser_a_split_is_made_only_at_the_end_of_a_sentence(monkeypatch):
    monkeypatch.setattr(models, "find_spec", lambda _: None)
    first, second = record("wavs/a.wav", SAID[0], SAID[3])
    text = f"{SAID[0]} {SAID[3]}"
    assert split_in_review(text, second.start - 0.25).after.rows["text"].to_list() == [SAID[0], SAID[3]]
    for written, at in ((text, first.end - 1), (text.replace(".", ""), second.start - 0.25)):
        result = split_in_review("wrong", at, new_text=written)
        assert (result.after.rows["text"].to_list(), result.failed_conversions) == ([written], 1)
        assert "click the first word" in result.todo[0]
