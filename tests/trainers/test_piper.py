"""Piper, beyond its recorded cases."""

import os
import re
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, faults, keywords, speech, write

TEXTS = [f"the kettle sang on stove {letter}." for letter in "abcdefghijkl"]
SETTINGS = {"data.audio_dir": "wavs", "data.batch_size": 2}


def write_list(line="c{number}|{text}", clip="wavs/c{number}.wav"):
    for number in range(len(TEXTS)):
        write(clip.format(number=number), speech(2, number))
    lines = (line.format(number=number, text=text, speaker="ab"[number % 2]) for number, text in enumerate(TEXTS))
    Path("metadata.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def scan(**settings):
    return tts_datacheck.scan("metadata.csv", trainer="piper", settings=SETTINGS | settings)


def fix(**settings):
    return tts_datacheck.fix("metadata.csv", trainer="piper", settings=SETTINGS | settings)


def flag(repair, name):
    return repair.train_command[repair.train_command.index(name) + 1]


def test_an_open_quotation_swallows_lines_and_the_repair_keeps_the_mark():
    write_list()
    text = Path("metadata.csv").read_text().replace("c3|", 'c3|"').replace("stove f.", 'stove f."')
    Path("metadata.csv").write_text(text)
    assert faults(scan()) == [("open-quote", "damage", [4]), ("open-quote", "drop", [5, 6])]
    after = fix().after
    assert (after.verdict, after.rows["text"][3]) == ("ok", f'"{TEXTS[3]}')


def test_speakers_are_counted_into_the_command():
    write_list("c{number}|{speaker}|{text}")
    assert faults(scan()) == [("speaker-count", "damage", [])]
    repair = fix()
    assert (flag(repair, "--model.num_speakers"), flag(repair, "--data.csv_path")) == (
        "2",
        "datacheck-out/metadata.csv",
    )


def test_a_stale_cache_costs_no_row_and_the_command_names_a_new_one():
    case = build_case("piper/stale-cache")
    repair = tts_datacheck.fix(case["target"], **keywords(case))
    assert {fault[0] for fault in faults(repair.before)} == {"stale-cache-folder"}
    assert (repair.rows_set_aside, flag(repair, "--data.cache_dir")) == (0, "cache-2")


@pytest.mark.parametrize(("age", "lines"), [(60, []), (3600, [5])])
def test_cached_audio_that_is_well_older_than_its_clip_is_a_warning(age, lines):
    case = build_case("piper/stale-cache")
    write("wavs/c05.wav", speech(4))  # as long as what is cached
    cached = os.path.getmtime("wavs/c05.wav") - age
    os.utime("cache/5_That bird left town.audio.pt", (cached, cached))
    findings = tts_datacheck.scan(case["target"], **keywords(case)).findings
    assert [line for item in findings if "older than the clips" in item.message for line in item.lines] == lines


def test_a_config_is_read_and_a_flag_stays_out_of_it():
    write_list("c{number}|{speaker}|{text}")
    Path("voice.yaml").write_text("data:\n  csv_path: metadata.csv  # mine\n  audio_dir: wavs\n  espeak_voice: de\n")
    repair = tts_datacheck.fix(config="voice.yaml", settings={"data.batch_size": 2})
    written = repair.config.read_text()
    assert ("num_speakers: 2" in written, "# mine" in written, "batch_size" in written) == (True, True, False)
    assert (flag(repair, "--config"), flag(repair, "--data.batch_size")) == ("datacheck-out/config.yaml", "2")


@pytest.mark.parametrize(
    ("line", "workers", "rule", "words"),
    [
        ("c{number}|{text}|{text}", 2, "text-taken-for-speaker", ("--single-speaker",)),
        ("c{number}|{text}", 8, "fewer-rows-than-workers", ("--max-workers", "6")),
    ],
)
def test_the_older_preprocessing_gets_the_flags_that_it_needs(line, workers, rule, words):
    write_list(line)
    repair = tts_datacheck.fix("metadata.csv", trainer="piper", settings={"max-workers": workers})
    assert ([fault[0] for fault in faults(repair.before)], repair.after.verdict) == ([rule], "ok")
    assert repair.train_command[-len(words) :] == words


def test_a_list_that_names_no_trainer_says_what_each_would_do(datacheck):
    write_list("wavs/c{number}.wav,{text}")
    assert "crash" not in datacheck("scan", "metadata.csv").text
    verbose = datacheck("scan", "metadata.csv", "--verbose").text
    assert re.search(r"--trainer piper: Piper 1\.8\.0 will crash: [^.]+\. Columns are separated by", verbose)
    assert "by |" in datacheck("fix").text.partition("Done:")[2]
    write_list()
    piper = next(item for item in tts_datacheck.scan("metadata.csv").candidates if item.trainer == "piper")
    assert piper.verdict == "ok"  # with the folder of the clips, which its users always name


def test_a_name_that_begins_one_file_suggests_it():
    write_list("c{number}_|{text}", "wavs/c{number}_mic1.wav")
    assert f"c0_ is missing. If it is wavs{os.sep}c0_mic1.wav, correct the list.".replace("\\", "/") in fix().todo


def test_speakers_are_named_in_the_order_of_the_list():
    write_list("c{number}|{number}|{text}")
    (finding,) = (item for item in scan().findings if item.rule == "speaker-count")
    assert "(0, 1, 2" in finding.message


def test_the_folder_of_the_clips_is_found_and_goes_into_the_command():
    write_list()
    found = tts_datacheck.scan("metadata.csv", trainer="piper")
    assert (found.verdict, found.rows["state"].unique().to_list()) == ("ok", ["ok"])
    assert {item.name: item.value for item in found.settings}["data.audio_dir"] == "wavs"
    repair = tts_datacheck.fix("metadata.csv", trainer="piper")
    assert (repair.after.verdict, flag(repair, "--data.audio_dir")) == ("ok", "wavs")
    assert repair.target.read_bytes() == Path("metadata.csv").read_text().encode()


def test_a_command_that_lacks_the_folder_of_the_clips_needs_only_that():
    case = build_case("piper/audio-dir-not-given")
    repair = tts_datacheck.fix(case["target"], **keywords(case))
    assert [fault[:2] for fault in faults(repair.before)] == [("missing-key", "ValueError")]
    assert ([change.after for change in repair.changes], repair.after.verdict) == (["data.audio_dir=wavs"], "ok")
