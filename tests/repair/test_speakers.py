"""Voices are never blended, and one voice is never divided, on a guess."""

from pathlib import Path

import polars as pl
import pytest

import tts_datacheck
from tests.builders import speech, write
from tts_datacheck import DatacheckError
from tts_datacheck.formats.folder_names import unsure_owner


def clips(*folders, seconds=3):
    for at, folder in enumerate(folders):
        for number in range(4 * at, 4 * at + 4):
            write(f"set/{folder}/{number}.wav", speech(seconds + number / 10, number))
            Path(f"set/{folder}/{number}.txt").write_text("This is the clip.")
    return "set"


def speakers(repair):
    return sorted(set(repair.after.rows["speaker"]))


@pytest.mark.parametrize("options", [{}, {"to": "melotts"}, {"trainer": "so-vits-svc"}])
def test_one_folders_subfolders_are_asked_about(options):
    source = clips("ana/poems", "ana/news")
    assert "unsure-speakers" in {finding.rule for finding in tts_datacheck.scan(source).findings}
    with pytest.raises(DatacheckError, match=r"--ignore unsure-speakers\. If not, add --one-speaker"):
        tts_datacheck.fix(source, **options)
    assert not list(Path("datacheck-out").rglob("*.wav"))


@pytest.mark.parametrize(
    ("target", "answer", "expected"),
    [
        ("set", {"one_speaker": True}, ["speaker"]),
        ("set/ana", {"one_speaker": True}, ["speaker"]),
        ("set", {"ignore": ["unsure-speakers"]}, ["news", "poems"]),
    ],
)
def test_either_answer_keeps_every_row(target, answer, expected):
    clips("ana/poems", "ana/news")
    repair = tts_datacheck.fix(target, to="gpt-sovits", **answer)
    assert (speakers(repair), repair.after.rows.height) == (expected, 8)


@pytest.mark.parametrize("top", ["dataset", "LibriTTS", "VCTK-Corpus/wav48", "raw", "my_voices", "wavs", "train"])
def test_a_collections_subfolders_need_no_question(top):
    assert speakers(tts_datacheck.fix(clips(f"{top}/Ana", f"{top}/Bo"), to="generic")) == ["Ana", "Bo"]


@pytest.mark.parametrize("options", [{"to": "rvc"}, {"trainer": "rvc"}])
def test_rvc_gets_one_voice(options):
    source = clips("Ana", "Bo")
    with pytest.raises(DatacheckError, match=r"Ana, Bo\. Whose voice"):
        tts_datacheck.fix(source, **options)
    repair = tts_datacheck.fix(source, speaker="bo", **options)
    assert sorted(path.stem for path in repair.target.glob("*.wav")) == ["4", "5", "6", "7"]
    assert pl.read_csv(repair.set_aside).height == 4
    assert tts_datacheck.fix(source, one_speaker=True, **options).after.rows.height == 8


def test_a_speaker_that_no_row_has_is_refused():
    with pytest.raises(DatacheckError, match="Its speakers are Ana, Bo"):
        tts_datacheck.fix(clips("Ana", "Bo"), to="rvc", speaker="Cy")


@pytest.mark.parametrize(("folders", "asked"), [(("Ana", "Bo"), "Whose"), (("ana/poems", "ana/news"), "Are they")])
def test_prepare_asks_before_any_work(folders, asked):
    with pytest.raises(DatacheckError, match=asked):
        tts_datacheck.prepare(clips(*folders), trainer="rvc")
    assert not list(Path("datacheck-out").rglob("*.wav"))


def test_prepare_cuts_only_the_chosen_speaker():
    prepared = tts_datacheck.prepare(clips("Ana", "Bo", seconds=6), trainer="rvc", speaker="Bo")
    assert {Path(clip.source).parent.name for clip in prepared.clips} == {"Bo"}


@pytest.mark.parametrize("top", ["Watts", "ana_recordings"])
def test_a_name_that_only_contains_such_a_word_is_asked_about(top):
    with pytest.raises(DatacheckError, match="Are they"):
        tts_datacheck.fix(clips(f"{top}/poems", f"{top}/news"))


def test_the_scan_names_the_voices_that_rvc_would_blend():
    assert "several-voices" in {item.rule for item in tts_datacheck.scan(clips("Ana", "Bo"), trainer="rvc").findings}


def test_one_names_spellings_are_one_voice_unless_they_are_kept_apart():
    source = clips("Ana Lee", "AnaLee")
    assert tts_datacheck.fix(source, to="rvc").after.rows.height == 8
    with pytest.raises(DatacheckError, match="Whose voice"):
        tts_datacheck.fix(source, to="rvc", ignore=["similar-speakers"])


def test_a_chosen_speaker_is_not_carried_into_another_conversion(datacheck):
    datacheck("fix", clips("Ana", "Bo"), "--to", "rvc", "--speaker", "Ana")
    assert datacheck("fix", "--to", "applio", "--json").json["after"]["training"]["rows"] == 8


def test_a_set_without_speakers_has_none_to_choose():
    with pytest.raises(DatacheckError, match="no speakers to choose from"):
        tts_datacheck.fix(clips("wavs"), to="rvc", speaker="Zed")


@pytest.mark.parametrize("command", [tts_datacheck.fix, tts_datacheck.prepare])
def test_subfolders_named_for_their_material_are_asked_about_in_the_folder_itself(command):
    with pytest.raises(DatacheckError, match='"set" holds news, poems'):
        command(clips("poems", "news"), trainer="so-vits-svc")


def test_a_remembered_answer_is_named_and_never_hides_a_speaker(datacheck):
    datacheck("fix", clips("Ana", "Bo"), "--to", "rvc", "--one-speaker")
    assert any("one person's" in line for line in datacheck("fix", "--to", "applio", "--json").json["todo"])
    with pytest.raises(DatacheckError, match="only one of the two"):
        tts_datacheck.fix("set", to="rvc", speaker="Bo", one_speaker=True)


@pytest.mark.parametrize("options", [{}, {"trainer": "generic"}])
def test_a_repaired_list_says_that_it_keeps_its_speakers(options, vits):
    assert any("was not used" in line for line in tts_datacheck.fix("train.txt", one_speaker=True, **options).todo)


@pytest.mark.parametrize(
    "folders",
    [
        "poems1 news_2020",
        "interview_01 interview_02",
        "old_takes newTakes",
        "ana_poems ana_news",
        "Ana1 Ana2",
        "ana ana_2",
        "派蒙1 派蒙2",
        "Roman1 Roman2",
        "ana_2023 ana_2024",
        "Song/vocals Long/vocals",
        "interview1/guest interview2/guest",
        "唱歌 说话",
        "Gedichte Nachrichten",
        "clean/Ana clean/Bo noisy/Ana",
    ],
)
def test_names_that_speak_against_people_are_asked_about(folders):
    assert unsure_owner(Path("set"), [item.split("/") for item in folders.split()]) == "set"


@pytest.mark.parametrize(
    "folders",
    [
        "Ana Waverly Audiobook_Bo",
        "Audiobook_Ana Audiobook_Bo",
        "alice bob",
        "spk1 spk2",
        "speaker_01 speaker_02",
        "p225 p226",
        "jvs001 jvs002",
        "F1 F2 M1",
        "19 26",
        "Newman Goodall",
        "派蒙 刻晴",
    ],
)
def test_peoples_names_and_numbers_need_no_question(folders):
    assert unsure_owner(Path("set"), [item.split("/") for item in folders.split()]) is None


def test_people_inside_folders_of_material_stay_apart():
    source = clips("clean/Ana", "clean/Bo", "noisy/Ana", "noisy/Bo")
    with pytest.raises(DatacheckError, match="holds Ana, Bo"):
        tts_datacheck.fix(source, to="generic")
    rows = tts_datacheck.fix(source, to="generic", ignore=["unsure-speakers"]).after.rows
    assert rows["speaker"].to_list() == [Path(path).parent.name for path in rows["audio"]]


def test_a_chosen_speaker_replaces_a_remembered_one_speaker(datacheck):
    datacheck("fix", clips("Ana", "Bo"), "--to", "rvc", "--one-speaker")
    assert datacheck("fix", "--to", "rvc", "--speaker", "Bo", "--json").json["after"]["training"]["rows"] == 4


def test_a_repair_after_prepare_does_not_disown_one_speaker(datacheck):
    datacheck("prepare", clips("Ana", "Bo", seconds=6), "--trainer", "rvc", "--one-speaker")
    assert not [line for line in datacheck("fix", "--json").json["todo"] if "was not used" in line]


def test_the_question_of_voices_names_no_file_of_ours():
    with pytest.raises(DatacheckError, match=r"^Nothing was written\. The trainer learns one voice"):
        tts_datacheck.fix(clips("Ana", "Bo"), to="rvc")


@pytest.mark.parametrize(
    ("answer", "typed"),
    [
        ({"one_speaker": True}, "--one-speaker"),
        ({"speaker": "poems", "ignore": ["unsure-speakers"]}, "--speaker poems"),
        ({"ignore": ["unsure-speakers"]}, "--ignore unsure-speakers"),
    ],
)
def test_the_command_after_a_review_repeats_the_answer(answer, typed):
    prepared = tts_datacheck.prepare(clips("poems", "news", seconds=6), trainer="so-vits-svc", **answer)
    assert typed in " ".join(prepared.review_command)


def test_the_app_can_answer_whose_recordings_are_cut(app):
    here = app.open(Path(clips("Ana", "Bo", seconds=6)).resolve(), from_recordings="1", trainer="rvc")
    assert f"{here}/settings#speaker" in app.request(f"{here}/check").body.decode()
    assert 'name="speaker"' in app.request(f"{here}/settings").body.decode()
    app.json(f"{here}/check", {"speaker": "Bo"})
    app.wait(here)
    assert 'id="verdict"' in app.request(f"{here}/check").body.decode()
    (listed,) = Path().rglob("clips.jsonl")
    assert set(pl.read_ndjson(listed)["speaker"]) == {"Bo"}


@pytest.mark.parametrize("command", [tts_datacheck.fix, tts_datacheck.prepare])
def test_choosing_a_speaker_does_not_say_that_the_other_folders_are_other_peoples(command):
    with pytest.raises(DatacheckError, match="clips of its own"):
        command(clips(".", "clean"), trainer="rvc", speaker="set")


@pytest.mark.parametrize("top", ["", "dataset/"])
def test_applio_gets_two_people_apart_whose_last_folders_are_alike(top):
    assert len(speakers(tts_datacheck.fix(clips(f"{top}Ana/1", f"{top}Bo/1"), trainer="applio"))) == 2


def test_the_verdict_on_a_repaired_manifest_has_the_speakers_that_it_keeps():
    manifest = tts_datacheck.fix(clips("Ana", "Bo"), to="generic").target
    assert speakers(tts_datacheck.fix(manifest, one_speaker=True, out="again")) == ["Ana", "Bo"]


@pytest.mark.parametrize("command", [tts_datacheck.fix, tts_datacheck.prepare])
@pytest.mark.parametrize("trainer", ["rvc", "so-vits-svc"])
def test_a_folders_own_clips_beside_a_subfolder_are_asked_about(command, trainer):
    with pytest.raises(DatacheckError, match=r'"set" holds .*retakes'):
        command(clips(".", "retakes"), trainer=trainer)


def test_a_folders_own_clips_bear_its_name_if_they_are_another_persons():
    repair = tts_datacheck.fix(clips(".", "Bo"), to="gpt-sovits", ignore=["unsure-speakers"])
    assert (speakers(repair), repair.after.rows.height) == (["Bo", "set"], 8)


def test_prepare_makes_no_speaker_of_a_stray_recording():
    prepared = tts_datacheck.prepare(clips("Ana", "Bo", ".", seconds=6), trainer="so-vits-svc")
    assert {clip.speaker for clip in prepared.clips} == {"Ana", "Bo"}
    assert "no speaker's folder" in prepared.passed_over[Path("set/8.wav").resolve()]


def test_rvc_takes_no_unnamed_rows_into_a_named_voice():
    clips(".", "Bo")
    rows = [f"set/Bo/{number}.wav,Bo" for number in range(4, 8)]
    Path("list.csv").write_text("\n".join(["path,speaker", "set/0.wav,", *rows]))
    assert tts_datacheck.fix("list.csv", to="rvc").after.rows.height == 4


def test_applios_own_folder_becomes_one_speakers():
    repair = tts_datacheck.fix(clips(".", "retakes"), trainer="applio", one_speaker=True)
    assert (speakers(repair), repair.after.rows.height) == (["0"], 8)
