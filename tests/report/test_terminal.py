"""What a scan prints claims no more than it found, and points at things that can be opened."""

from pathlib import Path

import numpy as np
import pytest

import tts_datacheck
from tests.builders import SAMPLE, speech, write
from tts_datacheck.report import headline
from tts_datacheck.report.screen import Screen


def test_a_folders_clips_count_under_every_usual_extension():
    for seed, (suffix, container) in enumerate([("wav", "WAV"), ("caf", "CAF"), ("W64", "W64"), ("oga", "FLAC")]):
        write(f"raw/{seed}.{suffix}", speech(1, seed), format=container)
    assert tts_datacheck.scan("raw").training.rows == 4


def test_many_findings_in_a_folder_name_clips_and_not_line_numbers(datacheck):
    write("raw/quiet.wav", np.zeros(22050))
    write("raw/hot.wav", np.clip(speech(1, 1) * 30, -1, 1))
    write("raw/offset.wav", speech(1, 2) / 2 + 0.1)
    write("raw/slow.wav", speech(1, 3), 16000)
    Path("raw/empty.wav").touch()
    assert "See raw/empty.wav." in datacheck("scan", "raw").text


def test_a_corpus_with_faults_is_not_also_called_usable_or_trained(datacheck):
    write("wavs/1.wav", speech())
    Path("metadata.csv").write_text("1|One.\n2|Gone.\n")
    lines = datacheck("scan", "metadata.csv").out.splitlines()
    assert lines[0] == "1 of 2 rows are not fit to train on: missing audio."
    assert "metadata.csv: 2 rows listed (1.0 s)." in lines


def test_a_scan_with_warnings_does_not_end_on_an_all_clear(vits, datacheck):
    write("wavs/1.wav", np.clip(speech(1, 1) * 30, -1, 1))
    vits.configure(train__batch_size=2)
    scan = datacheck("scan", "train.txt", "-c", "config.json")
    assert scan.out.splitlines()[0] == "VITS2 will train on all 8 rows. 8.8 s of 9.8 s are good."
    assert ("warning[clipping]" in scan.text, "Nothing has to be repaired" in scan.text) == (True, False)
    assert headline.of_scan(vits.scan()).tone == "warning"


def test_a_plan_says_that_it_counts_on_an_edit_of_the_script(datacheck):
    plan = datacheck("fix", SAMPLE / "train.txt", "--config", SAMPLE / "config.json", "--rebucket", "--dry-run")
    assert "train on all 20 rows, once its script is patched" in plan.text


def test_a_mistyped_trainer_gets_a_guess(vits, datacheck):
    assert "Did you mean gpt-sovits?" in datacheck("scan", "train.txt", "--trainer", "gptsovit").err


def test_a_long_clip_that_counts_as_short_is_to_be_converted_and_not_joined(vits):
    write("wavs/1.wav", speech(2) / 300, format="FLAC")
    vits.configure(train__segment_size=256)
    (finding,) = (item for item in vits.scan(boundaries=[60, 300]).findings if item.rule == "too-short")
    assert finding.advice == (
        "The sampler goes by file size, so it misjudges 1 clip in another format, which `datacheck fix` converts."
    )


def test_a_text_is_cut_short_after_a_whole_word():
    assert Screen().word("one, another, something more", 22) == "one, another..."


@pytest.mark.parametrize("command", ["scan", "fix", "prepare"])
def test_every_option_has_its_group_in_the_help(command, datacheck):
    assert datacheck(command, "--help").text.endswith("Other options: -h, --help Show this help.")
