"""What the second release's app stored becomes a project.

stored/2-app is a folder as that app left it. Of a list, one row was corrected and kept and one dropped, the repair was
put in place, and then that row was corrected again and another dropped. Of a recording, one clip was dropped, and the
set written at -23 LUFS. The folder is written as /project, and the tests make its audio again, so it has also moved.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import TESTS, speech, write
from tests.project.test_recordings import talk
from tests.project.test_rounds import edit, listed, no_recent_sets  # noqa: F401
from tests.project.visitor import Visitor


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(TESTS / "stored/2-app", tmp_path, dirs_exist_ok=True)
    os.rename("out", "datacheck-out")
    for number in range(1, 11):
        write(f"wavs/{number}.wav", speech(1 + number / 20, number))
    talk("rec/a.wav")


def test_options_and_decisions_open_and_those_that_were_put_in_place_return_with_an_undo():
    app = Visitor().open("train.txt")
    assert app.view.project.options.gpus == 2
    assert [item.choices for item in app.view.decided.all] == [
        {"mark": "keep", "new_text": "second."},
        {"mark": "drop"},
    ]
    app.post("undo")
    written = listed(tts_datacheck.fix().target)
    assert (written["1"], {"2", "3"} & written.keys()) == ("second.", set())
    assert not list(Path("datacheck-out/train-txt").glob("datacheck-app.json"))


def test_a_prepared_set_keeps_its_decisions_its_options_and_its_place():
    app = Visitor().open("rec", from_recordings="1")
    app.post("repair", action="copy")
    written = app.view.written
    assert (written.target, written.after.rows.height) == (Path("datacheck-out/rec-prepared/dataset").resolve(), 5)
    assert written.after.rows["loudness"].to_list() == [pytest.approx(-23, abs=0.2)] * 5


def test_a_clip_that_was_decided_on_keeps_its_cuts_when_its_recording_is_cut_again():
    (record,) = Path("datacheck-out").rglob("cuts.json")
    stored = json.loads(record.read_bytes())
    stored["made_from"] = [f"{os.stat('rec/a.wav').st_size} {os.stat('rec/a.wav').st_mtime_ns}", "another method"]
    stored["pieces"][1]["end"] = 12.784
    record.write_text(json.dumps(stored))
    edit("datacheck-out/rec-prepared/decisions.json", "6432", "6000")
    (decision,) = Visitor().open("rec", from_recordings="1").view.decided.of_rows.values()
    assert (decision.offset, decision.seconds) == (6.784, 6)
