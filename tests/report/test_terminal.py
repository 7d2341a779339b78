"""What a scan prints claims no more than it found, and points at things that can be opened."""

from pathlib import Path

import numpy as np

import tts_datacheck
from tests.builders import SAMPLE, speech, write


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
    assert lines[0] == "1 of 2 rows are not fit to train on."
    assert "metadata.csv: 2 rows listed (1.0 s)." in lines


def test_a_scan_with_warnings_does_not_end_on_an_all_clear(vits, datacheck):
    write("wavs/1.wav", np.clip(speech(1, 1) * 30, -1, 1))
    text = " ".join(datacheck("scan", "train.txt", "-c", "config.json").text.split())
    assert ("warning[clipping]" in text, "Nothing has to be repaired" in text) == (True, False)


def test_a_plan_says_that_it_counts_on_an_edit_of_the_script(datacheck):
    plan = datacheck("fix", SAMPLE / "train.txt", "--config", SAMPLE / "config.json", "--rebucket", "--dry-run")
    assert "train on all 20 rows, once its script is patched" in plan.text
