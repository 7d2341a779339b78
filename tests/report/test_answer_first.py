"""The answer comes first, in plain words, and is green only for a good set."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import tts_datacheck
from tests.builders import SAMPLE, scan_with_values, speech, write
from tts_datacheck.app import forms
from tts_datacheck.cli import datacheck as program
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import CuttingDoubts
from tts_datacheck.report import enough, headline

SCAN = ("scan", "train.txt", "--config", "config.json")


def test_the_sample_takes_one_screen_with_its_worst_fault_first(datacheck):
    lines = datacheck("scan", SAMPLE / "train.txt", "--config", SAMPLE / "config.json").out.splitlines()
    assert lines[0].startswith("VITS2 will crash: missing audio, no short clip for the first bucket")
    assert "Error" not in lines[0]
    assert lines[2].startswith("error[missing-audio]")
    assert len(lines) <= 40
    assert sum(line.startswith("  > ") for line in lines) == sum(bool(re.match(r"\w+\[", line)) for line in lines)


def test_a_healthy_set_takes_five_lines_and_verbose_says_what_was_assumed(vits, datacheck):
    vits.configure(train__batch_size=2)
    brief, verbose = datacheck(*SCAN).out, datacheck(*SCAN, "--verbose").out
    assert len(brief.splitlines()) <= 5
    assert "Assumed: version 1f4f379, one GPU. Not checked: the words and the voice (--listen)." in brief
    assert "gpus 1 (assumed)" in verbose


def test_a_headline_is_green_only_while_the_set_is_good(vits):
    def tone():
        return headline.of_scan(scan_with_values("train.txt", "config.json")).tone

    vits.configure(train__batch_size=2)
    assert tone() == "ok"
    for number in (1, 2, 3):
        write(f"wavs/{number}.wav", np.clip(speech(1, number) * 30, -1, 1))
    assert tone() == "warning"
    vits.set_row(1, "gone.wav|gone.")
    assert tone() == "crash"


@pytest.mark.parametrize("name", program.commands)
def test_help_has_an_example_and_no_long_list(name, datacheck):
    sections = datacheck(name, "--help").out.split("\n\n")
    assert any(section.startswith(f"Examples:\n  datacheck {name}") for section in sections)
    assert max(len(re.findall("(?m)^  -", section)) for section in sections) <= 12


def test_the_app_names_a_control_once_and_keeps_the_example():
    shown = forms.prose("Give your own with --set, as in --set data.audio_dir=wavs.").striptags()
    assert shown == "Give your own with “Trainer's own settings”, as in data.audio_dir=wavs."


def test_each_thing_to_do_carries_on_in_the_same_folder(datacheck):
    text = datacheck("scan", SAMPLE / "train.txt", "--config", SAMPLE / "config.json", "--out", "elsewhere").text
    commands = re.findall("Run `(.*?)`", text)
    assert {command.endswith("--out elsewhere") for command in commands} == {True}
    assert "0 trained." in text


def test_the_app_keeps_a_flag_that_a_sentence_names_twice():
    assert forms.prose("Add --language de, or --language en.").count("Language") == 2


def test_a_set_is_not_good_while_many_of_its_clips_wait_for_review(vits):
    scan = vits.scan()
    answers = [headline.of_scan(scan, cutting=CuttingDoubts(waiting, ())) for waiting in (0, 12)]
    assert [("12 clips had to be set aside" in item.text) for item in answers] == [False, True]
    assert (answers[0], answers[1].tone) == (headline.of_scan(scan), "warning")


def test_a_fault_that_stops_every_row_is_in_the_headline_before_preprocessing(datacheck):
    write("wavs/1.wav", speech())
    rows = "wavs/1.wav|安娜|ZH|今天天气很好，我们一起去公园散步吧。\nwavs/2.wav|安娜|ZH|图书馆从来不关门。\n"
    Path("a.list").write_bytes(rows.encode("gbk"))
    text = datacheck("scan", "a.list", "--trainer", "gpt-sovits").text
    assert re.match("The data is not ready for the preprocessing of [^:]+: wrong encoding", text)


def test_a_copy_of_another_rows_clip_is_not_suggested_for_a_missing_one(vits):
    shutil.copytree("wavs", "backup")
    Path("wavs/1.wav").unlink()  # or it would be matched to the row
    vits.set_row(1, "wavs/20.wav|it is gone.")
    assert not [item for item in vits.fix().todo if "backup" in item]
    write("backup/20 .wav", speech())
    assert any("backup/20 .wav" in item for item in vits.fix().todo)


def test_the_headline_counts_the_same_seconds_as_the_list_does(vits, datacheck):
    vits.write([*vits.rows, vits.rows[0]])
    text = datacheck(*SCAN).text
    assert re.search(r"of ([\d.]+ s) are good", text)[1] == re.search(r"listed \(([\d.]+ s)\)", text)[1]


def test_what_was_not_checked_in_both_lists_is_said_once(vits, datacheck):
    for path in Path("wavs").iterdir():
        soundfile.write(path, speech(), 22050, "PCM_24")
    assert datacheck(*SCAN, "--trainer", "vits").text.count("Whether 24-bit") == 1
    (subject,) = (item for item in vits.scan(trainer="vits").not_checked if "24-bit" in item)
    assert subject.endswith("(10 rows)")


def test_a_few_flawed_seconds_among_many_are_not_rounded_away(vits):
    scan = vits.scan()
    good = replace(scan.enough.good, seconds=7000, listed_seconds=7010)
    assert enough.good_speech(replace(scan, enough=replace(scan.enough, good=good))) == "Nearly all 1.9 h are good."


def test_every_advised_command_has_the_out_of_the_scan(vits, datacheck):
    write("wavs/1.wav", speech() / 2 + 0.1)
    text = datacheck(*SCAN, "--out", "mine").text
    page = Path("mine/report.html").read_text("utf-8")
    for commands in (re.findall("`(datacheck fix[^`]*)`", text), re.findall("<code>(datacheck fix[^<]*)<", page)):
        assert {command.count("--out mine") for command in commands} == {1}


def test_a_set_of_dull_clips_is_not_simply_all_good(datacheck):
    write("set/1.wav", soxr.resample(soxr.resample(speech(2), 22050, 8000), 8000, 44100), 44100)
    assert "are good. But most clips are too dull for the rate of training." in datacheck("scan", "set").text


def test_a_list_for_the_web_ui_has_whole_paths_unless_it_lies_with_it(datacheck):
    write("wavs/1.wav", speech(3))
    Path("a.list").write_text("wavs/1.wav|安娜|ZH|今天天气很好。\n", "utf-8")
    assert "repeats so short a list 100 times" in datacheck("scan", "a.list", "--trainer", "gpt-sovits", "-v").text
    for path in (Path("wavs/1.wav").absolute().as_posix(), "wavs/1.wav"):
        datacheck("fix")
        assert Path("datacheck-out/train.list").read_text("utf-8").startswith(f"{path}|")
        Path("GPT_SoVITS").mkdir(exist_ok=True)


def test_whole_paths_are_logged_and_a_clip_on_another_machine_keeps_its_own():
    write("wavs/1.wav", speech(3))
    write("wavs/2.wav", speech(3, 1) / 2 + 0.1)
    Path("a.list").write_text(
        "".join(f"{path}|安娜|ZH|今天天气很好。\n" for path in ("wavs/1.wav", "wavs/2.wav", "far/3.wav")), "utf-8"
    )
    repair = tts_datacheck.fix("a.list", trainer="gpt-sovits", ignore="missing-audio", clean=True, apply=True)
    paths = [line.partition("|")[0] for line in Path("a.list").read_text("utf-8").splitlines()]
    assert [Path(path).is_absolute() and Path(path).is_file() for path in paths] == [True, True, False]
    assert paths[2] == "far/3.wav"
    assert [item.line for item in repair.changes if item.action == "complete-path"] == [1]


def test_a_clip_of_one_sample_does_not_stop_the_report(datacheck):
    write("set/1.wav", [0.5], 192_000)
    assert datacheck("scan", "set").code in (0, 1)
    assert Path("datacheck-out/report.html").is_file()


def test_advice_in_json_names_the_folder_of_output_too(datacheck):
    result = datacheck("scan", SAMPLE / "train.txt", "--config", SAMPLE / "config.json", "--out", "mine", "--json")
    commands = re.findall(r"`(datacheck fix[^`]*)`", " ".join(item["advice"] for item in result.json["findings"]))
    assert {command.count("--out mine") for command in commands} == {1}


def test_the_apps_advice_to_drop_keeps_the_rule_and_the_listening():
    text = forms.prose("Use `datacheck fix --listen --drop other-voice`.")
    assert (
        text == "Use “Listen to the clips”, and then “Drop these” in “Review”, with only the rows of other-voice shown."
    )


@pytest.mark.parametrize(
    ("good", "savable", "listed", "more"),
    [(94, 34, 128, "0.5 min"), (120, 1, 128, "1.0 s"), (7010, 15, 7200, "15.0 s")],
)
def test_what_can_be_saved_adds_up_with_the_headline(vits, good, savable, listed, more):
    scan = vits.scan()
    own = replace(
        scan.enough.good, seconds=good, savable_seconds=savable, listed_seconds=listed, options=FixOptions(clean=True)
    )
    assert enough.saving(replace(scan, enough=replace(scan.enough, good=own))).endswith(f"up to {more} more.")
