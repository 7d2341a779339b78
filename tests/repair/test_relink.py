"""A row never gets another clip than its own."""

import os
import shutil
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, speech, write


def paths(repair):
    return repair.after.rows.filter(split="train")["path"].to_list()


def others(folder, count=10):
    for number in range(1, count + 1):
        write(f"{folder}/{number}.wav", speech(1, 50 + number))


@pytest.mark.parametrize("folder", ["bo", "bo/wavs"])
def test_a_deleted_clips_namesake_is_only_suggested(folder, vits):
    others(folder)
    os.remove("wavs/5.wav")
    repair = vits.fix()
    assert (repair.rows_set_aside, repair.todo[0]) == (
        1,
        f"wavs/5.wav is missing. If it is {folder}/5.wav, add --relink.",
    )
    assert paths(vits.fix(relink=True))[4] == f"{folder}/5.wav"


@pytest.mark.parametrize("folder", ["audio", "data/wavs"])
def test_a_folder_that_moved_is_found_but_for_its_deleted_clip(folder, vits):
    os.renames("wavs", folder)
    os.remove(f"{folder}/5.wav")
    write("bo/wavs/5.wav" if "/" in folder else "bo/5.wav", speech(1, 50))
    assert paths(vits.fix()) == [f"{folder}/{number}.wav" for number in (1, 2, 3, 4, 6, 7, 8)]


@pytest.mark.parametrize(("folder", "clips", "has_list"), [("bo", 3, False), ("bo", 10, True), ("bo/wavs", 10, True)])
def test_another_speakers_folder_does_not_stand_in_for_a_deleted_one(folder, clips, has_list, vits):
    others(folder, clips)
    if has_list:
        Path("bo.txt").write_text("".join(f"{folder}/{n}.wav|Quite other words, {n}.\n" for n in range(1, clips + 1)))
    shutil.rmtree("wavs")
    repair = vits.fix()
    assert (paths(repair)[0], repair.after.verdict) == ("wavs/1.wav", "crash")


def test_a_shared_name_such_as_wavs_is_no_sign_of_a_move(vits):
    vits.set_row(1, "Ana/wavs/x.wav|this was deleted.")
    write("Bo/wavs/x.wav", speech())
    assert vits.fix().rows_set_aside == 1


def test_clips_with_other_transcripts_beside_them_are_another_sets(vits):
    others("bo")
    for number in range(1, 11):
        Path(f"bo/{number}.txt").write_text("Quite other words.")
    shutil.rmtree("wavs")
    assert paths(vits.fix())[0] == "wavs/1.wav"


def test_a_respelt_name_never_takes_another_rows_clip(vits):
    vits.set_row(1, "wavs/2.mp3|this was another take.")
    assert vits.fix().rows_set_aside == 1


def test_a_list_of_phonemes_follows_its_folder_although_the_raw_list_says_other_words(vits):
    shutil.copy("train.txt", "raw.txt")
    vits.write([f"DUMMY1/{number}.wav|ðɪs ɪz klˈɪp." for number in range(1, 9)])
    assert paths(vits.fix()) == [f"wavs/{number}.wav" for number in range(1, 9)]


def test_a_set_that_moved_is_converted(vits):
    vits.write([f"C:\\old\\{row}".replace("/", "\\") for row in vits.rows])
    assert tts_datacheck.fix("train.txt", to="f5-tts").after.training.rows == 8


def test_a_table_takes_no_clip_from_a_second_folder():
    others("wavs", 6)
    others("audio", 3)
    os.remove("wavs/2.wav")
    Path("metadata.csv").write_text("".join(f"{number}|This is the clip {number}.\n" for number in range(1, 7)))
    repair = tts_datacheck.fix("metadata.csv", to="piper")
    assert ([Path(path).parent.name for path in paths(repair)], repair.rows_set_aside) == (["wavs"] * 5, 1)


def test_no_suggestion_is_a_file_that_another_row_has_just_found():
    for number in (1, 2, 3, 4, 5, 6, 7, 8):
        write(f"wavs/take_000{number}.wav", speech(2, number))
    Path("metadata.csv").write_text("".join(f"take_000{number}.wav|This is a clip.\n" for number in range(10)))
    repair = tts_datacheck.fix("metadata.csv", trainer="piper")
    assert (repair.rows_set_aside, [item for item in repair.todo if "If it is" in item]) == (2, [])


@pytest.fixture
def two_sets(datacheck):
    for name in "AB":
        others(f"{name}/wavs", 8)
        Path(name, "metadata.csv").write_text(
            "".join(f"{n}|This is set {name}.|This is set {name}.\n" for n in range(1, 9))
        )


@pytest.mark.parametrize(
    ("trainer", "first", "second"),
    [
        ("piper", ["data.audio_dir=A/wavs"], ["data.csv_path=B/metadata.csv", "data.audio_dir=B/wavs"]),
        ("piper", ["data.audio_dir=A/wavs"], ["data.csv_path=B/metadata.csv"]),
        ("coqui-vits", [], ["datasets.0.path=B"]),
    ],
)
def test_a_list_that_a_setting_names_is_the_one_repaired(trainer, first, second, two_sets, datacheck):
    datacheck("scan", "A/metadata.csv", "--trainer", trainer, "--no-audio", *(f"--set={item}" for item in first))
    written = datacheck("fix", "--no-audio", "--json", *(f"--set={item}" for item in second)).json["target"]
    text = Path(written).read_text()
    assert ("This is set B." in text, "set A" in text, "A/wavs" in text) == (True, False, False)


def test_two_lists_at_once_are_refused(two_sets, datacheck):
    run = datacheck("fix", "A/metadata.csv", "--trainer", "piper", "--set", "data.csv_path=B/metadata.csv")
    assert (run.code, "names another list" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("clips", "speaker"), [(30, "0"), (10, "wavs")], ids=["it has other clips", "it is named otherwise"]
)
def test_a_folder_with_the_same_numbers_is_not_the_one_that_was_deleted(clips, speaker):
    others("Ana", clips)
    Path("bo.list").write_text("".join(f"wavs/{n}.wav|{speaker}|EN|This is Bo.\n" for n in range(1, 9)))
    assert paths(tts_datacheck.fix("bo.list", trainer="gpt-sovits"))[0] == "wavs/1.wav"


@pytest.mark.parametrize("target", ["train.txt", None])
def test_lists_that_moved_with_the_set_are_found(target, vits):
    vits.configure(data__training_files="/content/vits/train.txt", data__validation_files="/content/vits/val.txt")
    repair = tts_datacheck.fix(target, "config.json", apply=True)
    again = tts_datacheck.scan(config="config.json")
    assert (repair.before.verdict, again.verdict, again.rows["split"].to_list().count("validation")) == (
        "crash",
        "ok",
        2,
    )


@pytest.mark.parametrize("target", ["metadata.csv", None])
def test_a_coqui_set_that_moved_gets_its_new_path(target, monkeypatch):
    build_case("coqui-vits/stereo", Path("old").absolute())
    os.rename("old", "new")
    monkeypatch.chdir("new")
    tts_datacheck.fix(target, "config.json", apply=True)
    assert (tts_datacheck.scan(config="config.json").verdict, os.path.exists("../old")) == ("ok", False)


@pytest.mark.parametrize(("folder", "taken"), [("bo", "ana"), ("diana", "ana"), ("ana_new", "ana_new")])
def test_numbered_clips_follow_only_a_folder_of_a_like_name(folder, taken, vits):
    others(folder)
    vits.write([row.replace("wavs/", "ana/") for row in vits.rows])
    shutil.rmtree("wavs")
    assert paths(vits.fix())[0] == f"{taken}/1.wav"


def test_clips_that_another_list_gives_to_another_speaker_are_not_taken():
    for number in range(8):
        write(f"bo/arctic_a{number}.wav", speech(3, number))
    for name in ("ana", "bo"):
        Path(f"{name}.list").write_text("".join(f"{name}_/arctic_a{n}.wav|{name}|EN|It is said.\n" for n in range(8)))
    os.rename("bo", "bo_")
    assert paths(tts_datacheck.fix("ana.list", trainer="gpt-sovits"))[0] == "ana_/arctic_a0.wav"


@pytest.mark.parametrize(
    ("folder", "is_taken"), [("bo", False), ("diana", False), ("Ana_new", True), ("wavs", True), (".", True)]
)
def test_a_speakers_folder_from_another_machine_is_not_found_under_another_name(folder, is_taken):
    for number in range(8):
        write(f"{folder}/arctic_a{number}.wav", speech(3, number))
    Path("ana.list").write_text("".join(f"/data/ana/arctic_a{n}.wav|ana|EN|It is said.\n" for n in range(8)))
    assert os.path.exists(paths(tts_datacheck.fix("ana.list", trainer="gpt-sovits"))[0]) == is_taken


def test_another_lists_spelling_of_a_speaker_does_not_stop_a_move():
    for number in range(8):
        write(f"wavs/arctic_a{number}.wav", speech(3, number))
    for name, folder, speaker in (("old", "gone", "ana"), ("new", "wavs", "Ana")):
        Path(f"{name}.list").write_text("".join(f"{folder}/arctic_a{n}.wav|{speaker}|EN|It is.\n" for n in range(8)))
    assert os.path.exists(paths(tts_datacheck.fix("old.list", trainer="gpt-sovits"))[0])


def test_the_clip_of_a_row_that_was_dropped_is_not_suggested(vits):
    os.rename("wavs/2.wav", "wavs/take-0002.wav")
    vits.set_row(2, "wavs/take-0002.wav|it is dropped.")
    vits.set_row(6, "wavs/take-0006.wav|it is gone.")
    Path("decisions.json").write_text('{"version": 1, "rows": [{"path": "wavs/take-0002.wav", "mark": "drop"}]}')
    assert not [line for line in vits.fix(decisions="decisions.json").todo if "take-0002" in line]


def two_speakers(ana, bo):
    rows = [f"{path}|{name}|Words of {name}, {path}." for name, own in (("ana", ana), ("bo", bo)) for path in own]
    Path("list.txt").write_text("\n".join(rows))
    return tts_datacheck.fix("list.txt", columns=["path", "speaker", "text"], speaker="ana", allow_large_drop=True)


@pytest.mark.parametrize("lost", [1, 4])
def test_a_folder_that_holds_another_speakers_clips_has_not_moved(lost):
    others("cy", lost)
    for number in range(5, 9):
        write(f"wavs/{number}.wav", speech(1, number))
    repair = two_speakers([f"wavs/{n}.wav" for n in range(1, lost + 1)], [f"wavs/{n}.wav" for n in range(5, 9)])
    assert [change for change in repair.changes if change.action == "relink"] == []


def test_a_few_namesakes_are_no_moved_folder_just_because_the_other_rows_left():
    others("other/wavs2", 4)
    repair = two_speakers([f"wavs/{n}.wav" for n in range(1, 5)], [f"wavs/{n}.wav" for n in range(5, 13)])
    assert [change for change in repair.changes if change.action == "relink"] == []


def test_a_clip_that_a_row_set_aside_also_seeks_is_not_taken():
    others("wavs", 4)
    repair = two_speakers(*([f"{name}/{number}.wav" for number in range(1, 5)] for name in ("ana", "bo")))
    assert [change for change in repair.changes if change.action == "relink"] == []


def test_a_folder_in_which_a_dropped_clip_stayed_is_only_suggested(vits):
    os.renames("wavs", "audio")
    os.renames("audio/2.wav", "wavs/2.wav")
    Path("decisions.json").write_text('{"version": 1, "rows": [{"path": "wavs/2.wav", "mark": "drop"}]}')
    assert "add --relink" in vits.fix(decisions="decisions.json", allow_large_drop=True).todo[0]
    relinked = vits.fix(decisions="decisions.json", relink=True)
    assert paths(relinked) == [f"audio/{number}.wav" for number in (1, 3, 4, 5, 6, 7, 8)]
