"""What users stored with earlier releases opens whole.

stored/1 is a project as the first release left it after `scan`, a review in its report, and `fix --decisions --apply`.
Its folder is written as /project, its datacheck-out is named out, and the tests make its audio again.
"""

import json
import os
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import TESTS, speech, tree, write
from tts_datacheck import DatacheckError
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.project import record, store
from tts_datacheck.project.options import carry_on, to_keep
from tts_datacheck.scanning.preferences import read_preferences

OUT = Path("datacheck-out")
BACKUP = OUT / "backups/0001"
COPY = OUT / "audio/cf6273a9/wavs/1.wav"


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(TESTS / "stored/1", tmp_path, dirs_exist_ok=True)
    os.rename("out", OUT)
    for path in OUT.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"/project", json.dumps(tmp_path.as_posix())[1:-1].encode()))
    for number in range(2, 9):
        write(f"wavs/{number}.wav", speech(1 + number / 20, number))
    write("wavs/1.flac", speech(1, 30), format="FLAC")
    write(COPY, speech(1, 30))


def test_the_journal_undoes():
    restored = {path.name: path.read_bytes() for path in tts_datacheck.undo()}
    assert restored == {path.name[7:]: path.read_bytes() for path in BACKUP.glob("0*")}
    assert len(restored) == 3


def test_the_last_scan_gives_every_argument(tmp_path):
    assert store.current(tmp_path / OUT).options == ScanOptions(
        target=tmp_path / "train.txt",
        config=tmp_path / "config.json",
        root=tmp_path,
        min_val=1,
        gpus=1,
        batch_size=2,
        boundaries=(32, 300, 400),
        platform="linux",
        ignore=("clipping",),
    )


def test_a_new_repair_owns_the_old_output_and_keeps_what_the_applied_list_needs(tmp_path, datacheck):
    log, copy = (OUT / "set-aside.csv").read_bytes(), COPY.read_bytes()
    assert datacheck("fix", "--no-audio", "--normalize-loudness", "-30").code == 0
    assert COPY.read_bytes() == copy
    assert {path.name for path in OUT.glob("*.json")} == {"config.json", "project.json"}
    assert (OUT / "set-aside.csv").read_bytes() == log
    assert tts_datacheck.scan(OUT / "train.txt", OUT / "config.json", quick=True).root == tmp_path


def test_the_decisions_give_the_list_that_they_gave(datacheck):
    repaired = Path("train.txt").read_bytes()
    tts_datacheck.undo()
    assert datacheck("fix", "--decisions", "decisions.json", "--no-audio").code == 0
    assert (OUT / "train.txt").read_bytes().splitlines()[1:] == repaired.splitlines()[1:]


def test_the_preferences_hold():
    preferences = read_preferences(Path())
    assert (preferences.ignore, preferences.thresholds["dc_offset"]) == (("noisy",), 0.1)


def test_every_option_of_the_dataset_is_remembered(tmp_path):
    given = ScanOptions(root=tmp_path, settings={"a.b": [1, "x"], "c": 0.5}, encoding="gbk", ignore=("noisy",), jobs=3)
    record.write(record.Project(folder=tmp_path / OUT, options=to_keep(given, tmp_path)))
    assert set(json.loads((OUT / record.NAME).read_text())["options"]) == {item.name for item in fields(given)}
    now = ScanOptions(settings={"c": 1}, ignore=("clipping",))
    assert carry_on(store.current(tmp_path / OUT), now, FixOptions())[0] == ScanOptions(
        root=tmp_path, settings={"a.b": [1, "x"], "c": 1}, encoding="gbk", ignore=("noisy", "clipping")
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (BACKUP / "journal.json", '"applied"', '"done"', "$.state"),
        (BACKUP / "journal.json", '"derived": false', '"derived": 3', "original files are still beside it"),
        (OUT / "last-scan.json", '"gpus": 1', '"gpus": "one"', "$.arguments.gpus"),
        (OUT / "last-scan.json", '"val": null', '"val": 3', "run `datacheck scan` again"),
        (OUT / "fix.json", '"files": {', '"files": [', "is damaged"),
        (OUT / "fix.json", '"version": 1', '"version": 2', "newer datacheck"),
        ("decisions.json", '"drop"', '"delete"', "$.rows[0].mark"),
        ("decisions.json", "better", r"\ud800", "$.rows[2]"),
        ("decisions.json", '"rows": [', '"rows": ' + "[" * 100_000, "Save one from the report"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_file_is_named_with_its_fault(name, old, new, said, datacheck):
    Path(name).write_text(Path(name).read_text().replace(old, new))
    originals = tree()
    run = datacheck("fix", "--decisions", "decisions.json", "--apply")
    assert (run.code, tree()) == (2, originals)
    assert Path(name).name in run.err
    assert said in run.err


def test_a_damaged_backup_restores_nothing():
    (BACKUP / "000002-config.json").write_bytes(b"{}")
    repaired = tree()
    with pytest.raises(DatacheckError, match="missing or damaged"):
        tts_datacheck.undo()
    assert tree() == repaired
