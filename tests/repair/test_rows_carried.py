"""Every row keeps its own sound, words, speaker and split."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile

import tts_datacheck
from tests.builders import RATE, speech, write
from tts_datacheck.formats.folder_names import speakers_of
from tts_datacheck.trainers import TRAINERS

WITH_VALIDATION = {
    "vits",
    "vits2",
    "styletts2",
    "coqui-vits",
    "coqui-xtts",
    "ddsp-svc",
    "voxcpm",
    "cosyvoice",
    "generic",
}


def stems(repair, split):
    return sorted(Path(path).stem.partition("-")[0] for path in repair.after.rows.filter(split=split)["audio"])


def aside(repair):
    return pl.read_csv(repair.set_aside)["rule"].to_list()


def manifest(records):
    Path("set.jsonl").write_text("\n".join(map(json.dumps, records)))
    return "set.jsonl"


@pytest.fixture
def longer(vits):
    for number in range(1, 11):
        write(f"wavs/{number}.wav", speech(3 + number / 10, number))
    return vits


@pytest.mark.parametrize("trainer", [name for name in TRAINERS if name not in ("diffsinger", "huggingface")])
def test_no_validation_clip_goes_into_training(trainer, longer):
    repair = tts_datacheck.fix(config="config.json", to=trainer, batch_size=2)
    assert stems(repair, "train") == list("12345678")
    held = (["10", "9"], []) if trainer in WITH_VALIDATION else ([], ["no-validation-list"] * 2)
    assert (stems(repair, "validation"), aside(repair)) == held


def test_resplit_lets_them_train(longer):
    assert tts_datacheck.fix(config="config.json", to="piper", resplit=True).after.training.rows == 10


def test_a_validation_list_that_was_not_given_is_not_read(longer):
    repair = tts_datacheck.fix("train.txt", to="vits2")
    assert sorted(stems(repair, "train") + stems(repair, "validation")) == list("12345678")


@pytest.mark.parametrize("options", [{"to": "vits2"}, {"trainer": "vits2"}], ids=str)
def test_a_corpus_that_marks_its_split_keeps_it(options, longer):
    records = [
        {"audio": f"wavs/{n}.wav", "text": "the clip.", "split": "test" if n < 3 else "train"} for n in range(1, 9)
    ]
    assert stems(tts_datacheck.fix(manifest(records), **options), "validation") == ["1", "2"]


@pytest.mark.parametrize("has_raw", [True, False])
def test_validation_rows_get_their_words_and_never_their_phonemes(has_raw, longer):
    longer.write(["wavs/9.wav|wˈʌn tə tʃˈɛk.", "wavs/10.wav|tˈuː tə tʃˈɛk."], "val.txt.cleaned")
    longer.configure(data__validation_files="val.txt.cleaned")
    if not has_raw:
        Path("val.txt").unlink()
    repair = longer.fix(to="piper", resplit=True)
    assert repair.after.rows["text"].to_list()[8:] == (["one to check.", "two to check."] if has_raw else [])
    assert repair.rows_set_aside == (0 if has_raw else 2)


def test_a_repeated_row_is_set_aside_and_does_not_vanish(longer):
    longer.write(longer.rows + longer.rows[:2])
    repair = tts_datacheck.fix("train.txt", to="f5-tts")
    assert (repair.after.training.rows, aside(repair)) == (8, ["duplicate-audio"] * 2)


def test_a_row_that_is_set_aside_is_named_as_the_user_has_it(longer):
    repair = tts_datacheck.fix(config="config.json", to="piper")
    assert pl.read_csv(repair.set_aside)["file", "line", "row"].row(1) == ("val.txt", 2, "wavs/10.wav|two to check.")


def test_a_leak_is_named_and_stays(vits):
    vits.write(vits.rows[:2], "val.txt")
    repair = vits.fix()
    assert (stems(repair, "validation"), "--resplit" in repair.todo[0]) == (["1", "2"], True)


STRETCHES = {
    "offset": lambda at: {"offset": at, "duration": 3},
    "start and end": lambda at: {"start": at, "end": at + 3},
    "milliseconds": lambda at: {"start_ms": at * 1000, "end_ms": at * 1000 + 3000},
    "clock": lambda at: {"start_time": f"0:00:{at:02}.0", "end_time": f"0:00:{at + 3:02}"},
}


@pytest.mark.parametrize("form", STRETCHES)
@pytest.mark.parametrize("options", [{"to": "piper"}, {"trainer": "piper"}, {"trainer": "vits"}], ids=str)
@pytest.mark.parametrize("as_table", [False, True], ids=["manifest", "table"])
def test_a_row_that_names_a_stretch_gets_that_stretch(form, options, as_table):
    whole = speech(12)
    write("talk.wav", whole)
    records = [
        {"audio": "talk.wav", "text": f"the part {'a' * (at + 1)}.", **STRETCHES[form](at)} for at in (0, 3, 6, 9, 30)
    ]
    pl.DataFrame(records).write_csv("set.csv")
    repair = tts_datacheck.fix("set.csv" if as_table else manifest(records), **options)
    assert (repair.after.rows.height, aside(repair)) == (4, ["bad-stretch"])
    for path, text in repair.after.rows.select("audio", pl.coalesce("^words$", "text")).rows():
        start = (text.count("a") - 2) * RATE
        assert np.allclose(soundfile.read(path)[0], whole[start : start + 3 * RATE], atol=1e-3)


def test_a_start_that_tells_where_a_clip_came_from_cuts_nothing(longer):
    records = [{"audio": f"wavs/{n}.wav", "text": "the clip.", "start": n, "end": n + 3} for n in range(1, 9)]
    assert tts_datacheck.fix(manifest(records), to="piper").after.rows["seconds"].min() > 3


def test_a_recordings_only_row_is_cut_too_and_one_without_an_end_waits(longer):
    ends = [2, 2, "2s", None, 2, 2]
    records = [{"audio": f"wavs/{n}.wav", "text": "the clip.", "start": 1, "end": end} for n, end in enumerate(ends, 1)]
    repair = tts_datacheck.fix(manifest(records), to="piper")
    assert (repair.after.rows["seconds"].to_list(), aside(repair)) == ([1] * 4, ["bad-stretch"] * 2)


def test_one_file_never_gets_two_texts(longer):
    longer.write([*longer.rows, "wavs/1.wav|and these are other words."])
    assert aside(tts_datacheck.fix("train.txt", to="piper")) == ["duplicate-audio"] * 2
    records = [{"audio": "wavs/1.wav", "text": f"the part {'a' * at}.", "from": at} for at in range(4)]
    with pytest.raises(tts_datacheck.DatacheckError, match="parts of recordings"):
        tts_datacheck.fix(manifest(records), to="piper")


@pytest.mark.parametrize("name", ["name", "Character"])
def test_a_speaker_is_found_under_other_headers(name, longer):
    lines = (f"wavs/{n}.wav,{'Ana' if n % 2 else 'Bo'},This is the clip.\n" for n in range(1, 9))
    Path("set.csv").write_text(f"path,{name},text\n{''.join(lines)}")
    assert set(tts_datacheck.fix("set.csv", to="gpt-sovits").after.rows["speaker"]) == {"Ana", "Bo"}


def test_language_tags_are_no_words(longer):
    texts = ["[JA]おはよう。[JA]", "[ZH]你好，这是[ZH][EN]OK[EN]"]
    Path("list.txt").write_text("".join(f"wavs/{n}.wav|ana|{texts[n % 2]}\n" for n in range(1, 9)), "utf-8")
    rows = tts_datacheck.fix("list.txt", to="gpt-sovits").after.rows
    assert set(rows["language", "text"].rows()) == {("JA", "おはよう。"), ("ZH", "你好，这是OK")}


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("Ana Waverly Audiobook_Bo Clipson", "Ana Waverly Audiobook_Bo Clipson"),
        ("train/Ana train/Bo test/Ana", "Ana Bo Ana"),
        ("Ana/wavs Bo/wavs", "Ana Bo"),
        ("wav48/p225 wav48/p226", "p225 p226"),
        ("dataset/raw/Ana dataset/raw/Bo", "Ana Bo"),
        ("train-clean-100/19/198 train-clean-100/19/227 dev-clean/26/495", "19 19 26"),
        ("Ana/poems Ana/news Bo", "Ana Ana Bo"),
        ("Ana/day1 Ana/day2", "Ana Ana"),
        ("Ana/happy Ana/sad", "Ana Ana"),
        ("Ana Dev Val", "Ana Dev Val"),
        ("training/Ana testing/Bo", "Ana Bo"),
        ("VCTK-Corpus/wav48/p225 VCTK-Corpus/wav48/p226", "p225 p226"),
        ("LibriTTS/Ana LibriTTS/Bo", "Ana Bo"),
        ("female/Ana female/Bo male/Cy", "Ana Bo Cy"),
        ("female/01 female/02 male/01", "female_01 female_02 male_01"),
        ("Erza Happy Lucy", "Erza Happy Lucy"),
        ("Ana/happy Ana/sad Ana/poems", "Ana Ana Ana"),
        ("video1/vocals video2/vocals", "video1 video2"),
        ("interview1/guest interview2/guest", "interview1 interview2"),
        ("clean/en/Ana clean/de/Bo", "Ana Bo"),
        ("English/Ana German/Bo", "Ana Bo"),
        ("Long/01 Long/02 Minh/01", "Long Long Minh"),
        ("Ana/poems Ana/Emma", "poems Emma"),
        ("dataset/en/Ana dataset/en/Cy dataset/de/Bo", "Ana Cy Bo"),
        ("Kim/monday Song/monday Song/friday", "Kim Song Song"),
        ("kim/01 long/01 song/01 song/02", "kim long song song"),
        ("Ana/01 old/01 Bo/01", "Ana old Bo"),
        ("female male", "female male"),
        ("wavs wavs", "None None"),
    ],
)
def test_each_speakers_folder_gives_a_speaker(folders, expected):
    assert " ".join(map(str, speakers_of([item.split("/") for item in folders.split()]))) == expected


def test_a_folder_named_val_is_validation(longer):
    for number in range(1, 9):
        folder = Path("set", "val" if number < 3 else "train", "Ana")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"wavs/{number}.wav", folder)
        (folder / f"{number}.lab").write_text("the clip.")
    assert stems(tts_datacheck.fix("set", to="vits"), "validation") == ["1", "2"]


def test_names_that_differ_in_case_or_spaces_are_named_and_become_one(longer):
    names = ["Ana", "Ana", "ana", "Ana ", "Bo", "Bo", "Bo", "Bo"]
    source = manifest({"audio": f"wavs/{n}.wav", "text": "the clip.", "voice": name} for n, name in enumerate(names, 1))
    repair = tts_datacheck.fix(source, to="piper")
    assert '"Ana" and "ana" and "Ana "' in next(
        item.message for item in repair.before.findings if item.rule == "similar-speakers"
    )
    assert (repair.after.rows["speaker"].to_list(), repair.settings["model.num_speakers"]) == (
        ["Ana"] * 4 + ["Bo"] * 4,
        2,
    )
    assert tts_datacheck.fix(source, to="piper", ignore=["similar-speakers"]).settings["model.num_speakers"] > 2


@pytest.mark.parametrize("trainer", ["piper", "vits", "gpt-sovits", "so-vits-svc", "ddsp-svc", "coqui-vits"])
def test_among_several_speakers_a_row_without_one_waits(trainer, longer):
    names = ["0", "0", "0", "", "1", "1", "1", "1"]
    source = manifest(
        {"audio": f"wavs/{n}.wav", "text": "the clip.", "speaker": name} for n, name in enumerate(names, 1)
    )
    assert aside(tts_datacheck.fix(source, to=trainer, batch_size=2)) == ["missing-speaker"]


def test_a_phonemes_mark_is_never_taken_for_punctuation(vits):
    vits.as_vits()
    vits.configure(data__cleaned_text=True)
    vits.write([f"wavs/{n}.wav|{'s`an→ tʼa' if n == 1 else 'san→ ta'} ɹɑŋ↓.\xa0a" for n in range(1, 9)])
    repair = vits.fix()
    assert (aside(repair), repair.after.rows["text"][0]) == (["unknown-symbol"], "san→ ta ɹɑŋ↓. a")


@pytest.fixture
def fork(vits):
    Path("data_utils.py").write_text('def emotion(path):\n    return load(path + ".emo.npy")\n')
    for name in ("train.py", "models.py", "wavs/1.wav.emo.npy", "wavs/1.f0.npy", "wavs/1.spec.pt", "wavs/10.f0.npy"):
        Path(name).write_text(f"# {name}")
    write("wavs/1.wav", np.pad(speech(), 16000), 16000)
    return vits


@pytest.mark.parametrize("apply", [False, True])
def test_a_forks_own_files_follow_a_converted_clip(apply, fork):
    copy = Path(fork.fix(apply=apply).after.rows["audio"][0])
    assert {path.name for path in copy.parent.iterdir()} == {"1.wav", "1.wav.emo.npy", "1.f0.npy"}


def test_they_are_an_error_once_the_sound_has_changed(fork):
    after = fork.fix(trim_silence=True).after
    assert (after.findings[0].rule, after.findings[0].severity) == ("lost-sidecars", "error")


@pytest.mark.parametrize("apply", [False, True])
@pytest.mark.parametrize("name", ["wavs/1.json", "wavs/1.TextGrid", "f0/1.npy"])
def test_files_of_other_kinds_and_in_a_folder_of_their_own_follow_too(name, apply, fork):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("the fork's")
    copy = Path(fork.fix(apply=apply).after.rows["audio"][0])
    assert (copy.parents[1] / name).read_text() == "the fork's"


def test_a_list_of_clips_in_folders_named_train_and_test_keeps_that_split(longer):
    paths = [f"data/{'test' if number < 3 else 'train'}/{number}.wav" for number in range(1, 9)]
    for number, path in enumerate(paths):
        write(path, speech(3 + number / 10, number))
    repair = tts_datacheck.fix(manifest({"audio": path, "text": "the clip."} for path in paths), to="vits")
    assert stems(repair, "validation") == ["1", "2"]


def test_a_corpus_that_is_all_called_test_still_trains(longer):
    records = [{"audio": f"wavs/{n}.wav", "text": "the clip.", "split": "test"} for n in range(1, 9)]
    assert len(stems(tts_datacheck.fix(manifest(records), to="piper"), "train")) == 8


def test_a_stretch_in_milliseconds_never_passes_for_its_whole_file(longer):
    records = [{"audio": f"wavs/{n}.wav", "text": "the clip.", "start": 1000, "end": 2500} for n in range(1, 9)]
    assert aside(tts_datacheck.fix(manifest(records), to="piper")) == ["bad-stretch"] * 8


def test_arrays_in_another_folder_are_no_error_where_nothing_shows_a_fork(longer):
    Path("embeddings").mkdir()
    Path("embeddings/1.npy").write_text("for something else")
    Path("config.json").unlink()
    after = tts_datacheck.fix("train.txt", normalize_loudness=-30).after
    assert "lost-sidecars" not in {finding.rule for finding in after.findings}


def test_a_key_that_is_spelt_exactly_wins(longer):
    records = [{"audio": f"wavs/{n}.wav", "Text": "a note", "text": "the clip."} for n in range(1, 9)]
    assert set(tts_datacheck.scan(manifest(records)).rows["text"]) == {"the clip."}


@pytest.mark.parametrize("trainer", ["rvc", "applio", "so-vits-svc", "ddsp-svc", "style-bert-vits2"])
@pytest.mark.parametrize("again", ["trainer", "to"])
def test_a_set_that_is_repaired_where_it_was_written_keeps_its_clips(trainer, again, longer):
    first = tts_datacheck.fix("train.txt", to=trainer, resplit=True, language="en")
    second = tts_datacheck.fix(first.target, first.config, **{again: trainer}, resplit=bool(first.validation), seed=7)
    assert sum(map(os.path.isfile, second.after.rows["audio"])) == first.after.rows.height == 8


def test_a_written_set_is_converted_into_its_own_folder(longer):
    first = tts_datacheck.fix("train.txt", to="rvc")
    assert tts_datacheck.fix(first.target, to="applio").after.training.rows_trained == 8
