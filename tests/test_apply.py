"""--apply and undo: whatever happens, the originals come back."""

import errno
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import TESTS, VitsSet, speech, tree, write
from tests.test_checkout import SCRIPT
from tts_datacheck import DatacheckError
from tts_datacheck.repair import journal

# Dies without any cleaning up, as after a power cut, at one rename once the backup has begun.
KILLED = """
import os, sys
from tts_datacheck.cli import main
replace, left = os.replace, [int(sys.argv[1])]
def dying(source, destination):
    left[0] -= os.path.isdir("datacheck-out/backups")
    return replace(source, destination) if left[0] >= 0 else os._exit(9)
os.replace = dying
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def broken(vits):
    """It needs new lists, a new config, a new clip, a cache removed and a patch."""
    write("wavs/1.wav", speech(), 16000)
    Path("wavs/1.mel.pt").write_bytes(b"stale")
    vits.write([], "val.txt")
    Path("train.py").write_text(SCRIPT, encoding="utf-8")
    return vits


def test_the_usual_command_works_after_apply_and_undo_restores_every_byte(broken):
    originals, date = tree(), os.stat("wavs/1.wav").st_mtime_ns
    broken.fix(rebucket=True, apply=True)
    assert tts_datacheck.scan(config="config.json").verdict == "ok"
    changed = {name for name in originals if tree().get(name) != originals[name]}
    assert changed == {"train.txt", "val.txt", "config.json", "train.py", "wavs/1.wav", "wavs/1.mel.pt"}
    assert "datacheck-out" not in Path("train.txt").read_text() + Path("config.json").read_text()
    assert len(tts_datacheck.undo()) == 6
    assert (tree(), os.stat("wavs/1.wav").st_mtime_ns) == (originals, date)


def test_undo_goes_back_run_by_run_and_no_later_run_clears_a_backup(broken):
    originals = tree()
    broken.fix(apply=True)
    between = tree()
    broken.fix(rebucket=True, apply=True)
    broken.fix(rebucket=True, apply=True)  # changes nothing, and so is no run
    broken.fix()
    tts_datacheck.undo()
    assert tree() == between
    tts_datacheck.undo()
    assert tree() == originals
    with pytest.raises(DatacheckError, match="nothing to undo"):
        tts_datacheck.undo()


def test_undo_refuses_to_overwrite_later_work(broken):
    originals = tree()
    broken.fix(apply=True)
    Path("train.txt").write_text("edited since\n")
    edited = tree()
    with pytest.raises(DatacheckError, match=r"train\.txt has changed"):
        tts_datacheck.undo()
    assert tree() == edited
    os.remove("train.txt")
    tts_datacheck.undo()
    assert tree() == originals


def test_undo_takes_away_a_cache_that_training_made_from_the_converted_clip(broken):
    os.remove("wavs/1.mel.pt")
    originals = tree()
    broken.fix(apply=True)
    Path("wavs/1.mel.pt").write_bytes(b"of the converted clip")
    tts_datacheck.undo()
    assert tree() == originals


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_a_failure_at_each_write_loses_nothing(lasting, broken, monkeypatch):
    originals, real = tree(), os.replace
    for failing in itertools.count():
        calls = itertools.count()

        def full_disk(source, destination, failing=failing, calls=calls):
            call = next(calls) if "cache" not in Path(destination).parts else -1
            if call == failing or (lasting and call > failing):
                raise OSError(errno.ENOSPC, "No space left on device")
            real(source, destination)

        shutil.rmtree("datacheck-out", ignore_errors=True)
        monkeypatch.setattr(os, "replace", full_disk)
        try:
            broken.fix(rebucket=True, apply=True)
            break
        except DatacheckError as error:
            assert "space" in str(error)
            monkeypatch.setattr(os, "replace", real)
            if "datacheck undo" in str(error):
                tts_datacheck.undo()
        assert tree() == originals
    assert failing > 20


@pytest.mark.parametrize(("command", "renames"), [("fix", 3), ("fix", 7), ("fix", 9), ("fix", 12), ("undo", 3)])
def test_after_a_kill_the_next_command_says_how_to_recover(command, renames, broken, datacheck):
    originals, repair = tree(), ["fix", "--config", "config.json", "--rebucket", "--apply", "--no-cache", "--no-audio"]
    if command == "undo":
        datacheck(*repair)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, str(renames), *(repair if command == "fix" else ["undo"])],
        env=os.environ | {"PYTHONPATH": str(TESTS.parent)},
    )
    assert killed.returncode == 9
    if tree() != originals:
        assert "datacheck undo" in datacheck("scan", "--config", "config.json", "--quick").err
        assert datacheck(*repair).code == 2
        assert datacheck("undo").code == 0
    assert tree() == originals


def test_a_second_run_at_once_is_told_to_wait(broken):
    with (
        journal.locked(Path("datacheck-out", journal.LOCK), "it"),
        pytest.raises(DatacheckError, match="Another datacheck"),
    ):
        broken.fix(apply=True)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_apply_leaves_clips_outside_the_set_alone(tmp_path):
    built = VitsSet(tmp_path / "set")
    for name in ("linked", "above", "in-linked-folder"):
        write(f"archive/{name}.wav", speech(), 16000)
    os.symlink(tmp_path / "archive/linked.wav", "set/wavs/link.wav")
    os.symlink(tmp_path / "archive", "set/shortcut")
    for line, path in enumerate(("wavs/link.wav", "../archive/above.wav", "shortcut/in-linked-folder.wav"), 1):
        built.set_row(line, f"{path}|outside.")
    archive = tree("archive")
    assert built.fix(apply=True).after.verdict == "ok"
    assert tree("archive") == archive
    assert os.path.islink("set/wavs/link.wav")


def test_undo_in_a_copied_project_restores_the_copy(tmp_path):
    built = VitsSet(tmp_path / "one")
    built.write([], "val.txt")
    originals = tree("one")
    built.fix(apply=True)
    repaired = tree("one")
    shutil.copytree("one", "two")
    tts_datacheck.undo("two/datacheck-out")
    assert (tree("one"), tree("two")) == (repaired, originals)


def test_a_journal_of_version_1_is_undone():
    """Its form is fixed: users keep these."""
    before, after = (hashlib.sha256(data).hexdigest() for data in (b"old", b"new"))
    folder = Path("datacheck-out/backups/0001")
    folder.mkdir(parents=True)
    Path("list.txt").write_bytes(b"new")
    (folder / "000000-list.txt").write_bytes(b"old")
    entry = {
        "path": "/elsewhere/list.txt",
        "relative": "../list.txt",
        "before": before,
        "after": after,
        "derived": False,
    }
    (folder / "journal.json").write_text(json.dumps({"version": 1, "state": "applied", "entries": [entry]}))
    tts_datacheck.undo()
    assert Path("list.txt").read_bytes() == b"old"
