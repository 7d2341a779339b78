"""Voices are never blended, and one voice is never divided, on a guess."""

from pathlib import Path

import polars as pl
import pytest

import tts_datacheck
from tests.builders import speech, write
from tts_datacheck import DatacheckError
from tts_datacheck.formats.folder_names import speakers_in, unsure_owner
from tts_datacheck.scanning.survey import survey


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
    with pytest.raises(
        DatacheckError, match=r"news, poems, add --speaker-level 2\. If it is all one person, add --one-speaker"
    ):
        tts_datacheck.fix(source, **options)
    assert not list(Path("datacheck-out").rglob("*.wav"))


@pytest.mark.parametrize(
    ("target", "answer", "expected"),
    [
        ("set", {"one_speaker": True}, ["speaker"]),
        ("set/ana", {"one_speaker": True}, ["speaker"]),
        ("set", {"speaker_level": 2}, ["news", "poems"]),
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


@pytest.mark.parametrize(("folders", "asked"), [(("Ana", "Bo"), "Whose"), (("ana/poems", "ana/news"), "Who speaks")])
def test_prepare_asks_before_any_work(folders, asked):
    with pytest.raises(DatacheckError, match=asked):
        tts_datacheck.prepare(clips(*folders), trainer="rvc")
    assert not list(Path("datacheck-out").rglob("*.wav"))


def test_prepare_cuts_only_the_chosen_speaker():
    prepared = tts_datacheck.prepare(clips("Ana", "Bo", seconds=6), trainer="rvc", speaker="Bo")
    assert {Path(clip.source).parent.name for clip in prepared.clips} == {"Bo"}


@pytest.mark.parametrize("top", ["Watts", "ana_recordings"])
def test_a_name_that_only_contains_such_a_word_is_asked_about(top):
    with pytest.raises(DatacheckError, match="Who speaks"):
        tts_datacheck.fix(clips(f"{top}/poems", f"{top}/news"))


def test_the_scan_names_the_voices_that_rvc_would_blend():
    assert "several-voices" in {item.rule for item in tts_datacheck.scan(clips("Ana", "Bo"), trainer="rvc").findings}


def test_one_names_spellings_are_one_voice_unless_they_are_kept_apart():
    source = clips("Ana Lee", "AnaLee")
    assert tts_datacheck.fix(source, to="rvc").after.rows.height == 8
    with pytest.raises(DatacheckError, match="Whose voice"):
        tts_datacheck.fix(source, to="rvc", ignore=["similar-speakers"])


def test_a_chosen_speaker_holds_until_the_options_are_reset(datacheck):
    datacheck("fix", clips("Ana", "Bo"), "--to", "rvc", "--speaker", "Ana")
    assert datacheck("fix", "--to", "applio", "--json").json["after"]["training"]["rows"] == 4
    assert datacheck("fix", "--reset", "--json").json["after"]["training"]["rows"] == 8


def test_a_set_without_speakers_has_none_to_choose():
    with pytest.raises(DatacheckError, match="no speakers to choose from"):
        tts_datacheck.fix(clips("wavs"), to="rvc", speaker="Zed")


@pytest.mark.parametrize("command", [tts_datacheck.fix, tts_datacheck.prepare])
def test_subfolders_named_for_their_material_are_asked_about_in_the_folder_itself(command):
    with pytest.raises(DatacheckError, match="news, poems, add --speaker-level 1"):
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
        "home/Ana home/Bo office/Cy",
        "north/19 north/26 south/20",
        "native/pupil_01 native/pupil_02 learner/pupil_03 learner/pupil_04",
        "female/clean female/noisy male/clean male/noisy",
        "en/Ana en/Bo de/Ana",
        "2023/19 2023/26 2024/19",
        "train/Ana train/Bo test_seen/Ana test_unseen/Cy",
        "train_10h dev_1h",
        "train_10h train_1h test_10h",
        "Ana Bo Ana_test Cy_test",
        "Ana test_Ana test_Bo",
        "spk1 spk2 val_spk1 test_spk3",
        "Ana Ana_test test_unseen",
        "Ana Bo Ana_val Bo_test_noisy",
        "Berlin/Ana Paris/Bo Rome/Ana",
        "Berlin/Ana Paris/Ana",
        "en/p225 de/p225 en/p226",
        "english/Ana german/Ana",
        "Scottish/female Scottish/male Welsh/female Welsh/male",
        "english/female english/male german/female german/male",
        "German/01 German/02 Maria/01 Maria/02",
        "English/01 English/02 Chinese/03 Chinese/04",
        "German/01 French/02",
        "Berlin/Ana/01 Paris/Bo/01 Rome/Ana/wavs",
        "session1/speaker1 session1/speaker2 session2/speaker1 session2/speaker2",
        "episode_1/host episode_1/guest episode_2/host episode_2/guest",
        "2024-01-05/A 2024-01-05/B 2024-02-09/A",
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
        "Ana/01 Ana/02 Bo/01",
        "Ana/ch1 Ana/ch2 Bo/ch1",
        "Ana/poems Ana/news Bo/poems",
        "19/198 19/227 26/495",
        "female/Ana female/Bo",
        "Ana_train Ana_test Bo_train",
        "dataset/en/Ana dataset/en/Cy dataset/de/Bo",
        "Ana/vocals Bo/vocals",
        "Ana/16k Bo/16k",
        "Ana/en Bo/en Bo/de",
        "female/01 male/01",
        "en/female/01 en/male/01",
        "English/Ana German/Bo",
        "Ana/22050 Ana/44100 Bo/22050",
        "jvs001/wav24kHz16bit jvs002/wav24kHz16bit",
        "day1/Ana day1/Bo day2/Ana",
        "day1/p225 day1/p226 day2/p225",
        "spk1/day1 spk1/day2 spk2/day1",
        "train/spk1 train/spk2 test/spk1",
    ],
)
def test_peoples_names_and_numbers_need_no_question(folders):
    assert unsure_owner(Path("set"), [item.split("/") for item in folders.split()]) is None


def test_people_inside_folders_of_material_stay_apart():
    source = clips("clean/Ana", "clean/Bo", "noisy/Ana", "noisy/Bo")
    with pytest.raises(DatacheckError, match="Ana, Bo, add --speaker-level 2"):
        tts_datacheck.fix(source, to="generic")
    rows = tts_datacheck.fix(source, to="generic", speaker_level=2).after.rows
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
        ({"speaker": "poems", "speaker_level": 1}, "--speaker poems"),
        ({"speaker_level": 1}, "--speaker-level 1"),
    ],
)
def test_the_command_after_a_review_repeats_the_answer(answer, typed):
    tts_datacheck.prepare(clips("poems", "news", seconds=6), trainer="so-vits-svc", **answer)
    assert typed in " ".join(tts_datacheck.fix().options)


def test_the_app_can_answer_whose_recordings_are_cut(app):
    here = app.open(Path(clips("Ana", "Bo", seconds=6)).resolve(), from_recordings="1", trainer="rvc")
    assert f"{here}/settings#speaker" in app.request(f"{here}/check").body.decode()
    assert 'name="speaker"' in app.request(f"{here}/settings").body.decode()
    app.json(f"{here}/check", {"speaker": "Bo"})
    app.wait(here)
    assert 'id="verdict"' in app.request(f"{here}/check").body.decode()
    app.json(f"{here}/repair", {"action": "copy"})
    app.wait(here)
    (listed,) = Path().rglob("clips.jsonl")
    assert set(pl.read_ndjson(listed)["speaker"]) == {"Bo"}


@pytest.mark.parametrize("command", [tts_datacheck.fix, tts_datacheck.prepare])
def test_choosing_a_speaker_does_not_say_that_the_other_folders_are_other_peoples(command):
    with pytest.raises(DatacheckError, match="Who speaks"):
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
    with pytest.raises(DatacheckError, match="set, retakes, add --speaker-level 1"):
        command(clips(".", "retakes"), trainer=trainer)


def test_a_folders_own_clips_bear_its_name_if_they_are_another_persons():
    repair = tts_datacheck.fix(clips(".", "Bo"), to="gpt-sovits", speaker_level=1)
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


@pytest.mark.parametrize(
    ("folders", "level", "expected"),
    [
        ("clean/female/01 clean/male/01 noisy/female/01", 3, "female_01 male_01 female_01"),
        ("clean/Ana clean/Cy Bo", 2, "Ana Cy Bo"),
        ("clean/Ana clean/Cy Bo/wavs", 2, "Ana Cy Bo"),
        ("clean/en/Ana clean/de/Bo", 3, "Ana Bo"),
        ("Long/01 Long/02 Minh/01", 1, "Long Long Minh"),
        ("Kim/monday Short/monday Short/friday", 1, "Kim Short Short"),
        ("Kim/01 clean/李 clean/王", 2, "01 李 王"),
        ("Kim/01 song/Ana song/Bo", 2, "01 Ana Bo"),
        ("clean/19/198 clean/26/495 dirty/20/205", 2, "19 26 20"),
        ("en/Ana en/Bo de/Ana", 2, "Ana Bo Ana"),
        ("Happy Sad Val", 1, "Happy Sad Val"),
    ],
)
def test_the_level_that_the_user_names_holds_the_speakers(folders, level, expected):
    assert speakers_in(Path("set"), [item.split("/") for item in folders.split()], level) == expected.split()


@pytest.mark.parametrize("options", [{"to": "generic"}, {"trainer": "so-vits-svc"}, {"trainer": "applio"}])
@pytest.mark.parametrize(("level", "sizes"), [(1, [4, 8]), (2, [4, 4, 4])])
def test_a_level_decides_which_clips_share_a_voice(options, level, sizes):
    repair = tts_datacheck.fix(clips("north/3", "north/4", "south/5"), speaker_level=level, **options)
    assert sorted(repair.after.rows["speaker"].value_counts()["count"]) == sizes


def test_prepare_takes_the_level_too():
    prepared = tts_datacheck.prepare(
        clips("home/Ana", "home/Bo", "office/Ana", seconds=6), trainer="so-vits-svc", speaker_level=2
    )
    assert speakers(prepared) == ["Ana", "Bo"]


def test_a_level_replaces_a_remembered_one_speaker(datacheck):
    datacheck("fix", clips("poems", "news"), "--to", "generic", "--one-speaker")
    assert len(datacheck("fix", "--to", "generic", "--speaker-level", "1", "--json").json["after"]["speakers"]) == 2


@pytest.mark.parametrize(
    ("folders", "count"), [("Ana/poems Ana/news Bo/songs", 2), ("Ana/day1 Ana/day2", 1), ("day1 day2", 1)]
)
def test_applio_gets_one_speaker_for_a_person_with_several_folders(folders, count):
    assert len(speakers(tts_datacheck.fix(clips(*folders.split()), trainer="applio"))) == count


def test_a_level_that_the_folders_lack_is_refused():
    with pytest.raises(DatacheckError, match="deeper than the folders go, which is 2"):
        tts_datacheck.fix(clips("Ana/01", "Bo/01"), speaker_level=3)


def test_a_list_has_no_level(vits):
    with pytest.raises(DatacheckError, match="is for a folder"):
        vits.fix(speaker_level=1)


@pytest.mark.parametrize(
    ("folders", "count"),
    [
        ("train_wavs val_wavs", 1),
        ("wavs_train wavs_test", 1),
        ("Ana_train Ana_test", 1),
        ("dev/Ana test/Bo", 2),
        ("train/Ana train/Ana_val", 1),
        ("Ana/train Ana_test", 1),
        ("train/Ana test/Ana_test", 1),
    ],
)
def test_a_folder_whose_name_holds_a_split_is_that_split(folders, count):
    rows = tts_datacheck.fix(clips(*folders.split()), to="generic").after.rows
    assert (rows["split"].to_list(), rows["speaker"].n_unique()) == (["train"] * 4 + ["validation"] * 4, count)


@pytest.mark.parametrize("folders", [("Dev Patel", "Dev Patel_test"), ("train_Dev Patel", "test_Dev Patel")])
def test_a_person_whose_name_starts_with_a_splits_word_has_splits_too(folders):
    rows = tts_datacheck.fix(clips("Ana", *folders), to="generic").after.rows
    assert set(rows["split", "speaker"].rows()) == {
        ("train", "Ana"),
        ("train", "Dev Patel"),
        ("validation", "Dev Patel"),
    }


@pytest.mark.parametrize(
    "folders",
    [("train/Ana", "train/Dev Patel"), ("Ana", "Dev Patel", "Ana_test"), ("Ana_train", "Dev Patel", "Ana_test")],
)
def test_a_name_that_only_starts_with_a_splits_word_is_a_persons(folders):
    rows = tts_datacheck.fix(clips(*folders), to="generic").after.rows
    assert set(rows["split", "speaker"].rows()) - {("validation", "Ana")} == {("train", "Ana"), ("train", "Dev Patel")}


@pytest.mark.parametrize("trainer", ["applio", "so-vits-svc"])
def test_a_clip_that_is_moved_to_another_speakers_written_folder_is_that_speakers(trainer):
    folder = tts_datacheck.fix(clips("Ana", "Bo"), trainer=trainer).target
    (one,), (other,) = folder.rglob("1.wav"), folder.rglob("5.wav")
    one.rename(other.with_name("1.wav"))
    for _ in range(2):
        repair = tts_datacheck.fix()
        assert sorted(repair.after.rows["speaker"].value_counts()["count"]) == [3, 5]
        assert not [line for line in repair.todo if "Your version" in line]


def test_prepare_keeps_the_recordings_of_a_test_folder_out_of_training():
    source = clips("Ana/train", "Ana/test", seconds=6)
    assert {clip.source.parent.name for clip in tts_datacheck.prepare(source, trainer="rvc").clips} == {"train"}
    assert len(tts_datacheck.prepare(source, trainer="rvc", resplit=True).clips) == 8


def test_a_speaker_who_is_only_in_validation_needs_resplit():
    source = clips("train/Ana", "dev/Bo")
    with pytest.raises(DatacheckError, match="With --resplit"):
        tts_datacheck.fix(source, to="rvc", speaker="Bo")
    assert tts_datacheck.fix(source, to="rvc", speaker="Bo", resplit=True).after.rows.height == 4


def test_a_validation_list_beside_a_raw_list_is_converted_too():
    clips("Ana", "Bo")
    rows = [
        f"set/{name}/{4 * at + n}.wav|{name}|EN|This is the clip."
        for at, name in enumerate(("Ana", "Bo"))
        for n in range(4)
    ]
    Path("train.list").write_text("\n".join(rows[:6]))
    Path("val.list").write_text("\n".join(rows[6:]))
    rows = tts_datacheck.fix("train.list", val="val.list", to="generic").after.rows
    assert (
        rows["split", "speaker", "text"].rows()[5:]
        == [("train", "Bo", "This is the clip.")] + [("validation", "Bo", "This is the clip.")] * 2
    )
    with pytest.raises(DatacheckError, match="rows of --val would be lost"):
        tts_datacheck.fix("train.list", val="val.list", trainer="bert-vits2", to="generic")
    assert any("--val" in line for line in tts_datacheck.fix("train.list", val="val.list", trainer="bert-vits2").todo)


@pytest.mark.parametrize("folders", ["Ana/train Ana/test Bo/train", "dev/wav/Ana/x/1 dev/wav/Bo/y/2"])
def test_the_app_offers_a_nested_corpus_whole(folders):
    place = Path(clips(*folders.split())).resolve()
    assert survey(place)[-1].path == place
