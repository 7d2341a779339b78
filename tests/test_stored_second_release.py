"""What the second release stored opens whole.

stored/2 is a project as that left it after `fix --decisions --apply`, which replaced wavs/1.wav and left two copies in
--out. Beside it lie the app's two records and one of `prepare`. Its folder is written as /project.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import TESTS, speech, tree, write
from tts_datacheck.app.session import Recents
from tts_datacheck.core.storage import read_record
from tts_datacheck.project import store
from tts_datacheck.project.decisions import read_patches
from tts_datacheck.recordings.earlier_cuts import Cuts

BACKUP = Path("datacheck-out/backups/0001")


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(TESTS / "stored/2", tmp_path, dirs_exist_ok=True)
    os.rename("out", "datacheck-out")
    for path in Path().rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"/project", json.dumps(tmp_path.as_posix())[1:-1].encode()))
    for line in Path("train.txt").read_text().splitlines()[1:] + Path("val.txt").read_text().splitlines():
        write(line.partition("|")[0], speech(1.2, sum(line.encode())))


def test_the_journal_undoes():
    restored = {path.name: path.read_bytes() for path in tts_datacheck.undo()}
    assert restored == {path.name[7:]: path.read_bytes() for path in BACKUP.glob("0*")}
    assert restored.keys() == {"1.wav", "train.txt"}


def test_one_more_apply_moves_the_copies_in_with_the_set_and_both_runs_undo():
    applied = tree()
    tts_datacheck.fix(config="config.json", apply=True)
    assert "datacheck-out" not in Path("train.txt").read_text()
    assert tts_datacheck.scan(config="config.json").verdict == "ok"
    tts_datacheck.undo()
    assert tree() == applied
    assert len(tts_datacheck.undo()) == 2


def test_the_other_records_open(tmp_path):
    (decision,) = (patch.decision for patch in read_patches(Path("decisions.json")))
    for name in ("decisions.json", "datacheck-app.json"):
        os.renames(name, f"app/train-txt/{name}")
    choices = store.load(tmp_path / "app/train-txt")
    assert choices.decisions == (decision,)
    assert (decision.path, decision.start, decision.end) == ("wavs/3.wav", 0.1, 1.0)
    assert (choices.options.language, choices.repair.rebucket) == ("de", True)
    assert [item.target for item in read_record(Path("recent.json"), Recents).sets] == [tmp_path / "train.txt"]
    assert [(piece.start, piece.end) for piece in read_record(Path("cuts.json"), Cuts).pieces] == [(0, 6.016)]
