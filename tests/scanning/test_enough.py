"""Is it enough? Usable minutes beside the trainer's documentation, and the batch size."""

from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import VitsSet, speech, write
from tts_datacheck.trainers import TRAINERS


def test_every_trainer_has_an_amount():
    assert all(trainer.amount.says for trainer in TRAINERS.values())


@pytest.fixture
def two_speakers():
    """Anna has 70 s. Ben has 30 s that are usable, a clip that is listed twice, and one without words."""
    rows = [("anna", 10, "hello")] * 7 + [("ben", 10, "hello")] * 3 + [("ben", 12, "")]
    lines = []
    for number, (speaker, seconds, text) in enumerate(rows):
        write(f"wavs/{number}.wav", speech(seconds, number))
        lines.append(f"wavs/{number}.wav|{speaker}|en|{text}\n")
    Path("voices.list").write_text("".join([*lines, lines[-2]]))
    return "voices.list"


@pytest.mark.parametrize("quick", [False, True])
def test_only_usable_clips_count_and_each_once(two_speakers, quick):
    enough = tts_datacheck.scan(two_speakers, trainer="gpt-sovits-s2", quick=quick).to_json()["enough"]
    assert enough["minutes_asked"] == 1
    assert enough["speakers"] == [
        {"speaker": "ben", "minutes": 0.5, "listed_minutes": 0.7, "clips": 3, "enough": False},
        {"speaker": "anna", "minutes": 1.167, "listed_minutes": 1.167, "clips": 7, "enough": True},
    ]


def test_the_terminal_and_the_report_say_it(two_speakers, datacheck):
    said = datacheck("scan", two_speakers, "--trainer", "gpt-sovits-s2", "--verbose").text
    report = Path("datacheck-out/report.html").read_text("utf-8")
    assert "Usable speech: ben: 0.5 min of 0.7 min (3 clips); anna: 1.2 min (7 clips)." in said
    assert "0.5 min of 0.7 min (3 clips), too little" in report
    assert all("So 1 of 2 speakers have too little" in text for text in (said, report))


@pytest.mark.parametrize(
    ("size", "gpus", "suits", "better"), [(4, 1, True, None), (16, 1, False, 4), (4, 2, False, None)]
)
def test_a_batch_size_suits_if_the_set_fills_four_batches(size, gpus, suits, better, tmp_path):
    scan = VitsSet(tmp_path, rows=20).scan(batch_size=size, gpus=gpus, quick=True)
    assert scan.to_json()["enough"]["batch"] == {"size": size, "rows": 20, "suits": suits, "better_size": better}
    assert scan.enough.speakers["enough"].to_list() == [None]
