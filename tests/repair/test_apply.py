"""--apply and undo: whatever happens, the originals come back."""

import errno
import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tts_datacheck
from tests.builders import CASES, TESTS, VitsSet, build_case, edit_json, keywords, lines_of, speech, tree, write
from tests.config.test_checkout import SCRIPT
from tests.trainers import test_cases
from tts_datacheck import DatacheckError
from tts_datacheck.core.workspace import CancelledError, Workspace
from tts_datacheck.project import journal

# Dies without any cleaning up, as after a power cut, at one rename once the backup has begun.
KILLED = """
import os, sys
from tts_datacheck.cli import main
replace, left = os.replace, [int(sys.argv[1])]
def dying(source, destination):
    left[0] -= os.path.isdir("datacheck-backups")
    return replace(source, destination) if left[0] >= 0 else os._exit(9)
os.replace = dying
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def broken(vits):
    """It needs new lists, a new config, a new clip and a patch."""
    write("wavs/1.wav", speech(), 16000)
    Path("wavs/1.mel.pt").write_bytes(b"stale")
    vits.write([], "val.txt")
    Path("train.py").write_text(SCRIPT, encoding="utf-8")
    return vits


def copies():
    return [path.as_posix() for path in Path("datacheck-audio").rglob("*.wav")]


def test_the_usual_command_works_after_apply_and_undo_restores_every_byte(broken):
    originals, date = tree(), os.stat("wavs/1.wav").st_mtime_ns
    repair = broken.fix(rebucket=True, apply=True)
    assert tts_datacheck.scan(config="config.json").verdict == "ok"
    changed = {name for name, data in tree().items() if originals.get(name) != data}
    assert changed == {"train.txt", "val.txt", "config.json", "train.py", "datacheck-audio/originals.json", *copies()}
    assert changed == set(repair.to_json()["changed"])
    assert "datacheck-out" not in Path("train.txt").read_text() + Path("config.json").read_text()
    assert len(tts_datacheck.undo()) == 6
    assert not os.path.exists("datacheck-audio")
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
    Path(copies()[0].replace(".wav", ".mel.pt")).write_bytes(b"of the converted clip")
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

        for folder in ("datacheck-out", "datacheck-backups"):
            shutil.rmtree(folder, ignore_errors=True)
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


def with_flac(folder, seed):
    """Its first row has to use a copy."""
    built = VitsSet(folder)
    write(built.root / "wavs/1.flac", speech(1, seed), format="FLAC")
    built.set_row(1, "wavs/1.flac|a voice of its own.")
    return built


def first_clip(built):
    return (built.root / (built.root / "train.txt").read_text("utf-8").split("|")[0]).read_bytes()


@pytest.mark.parametrize("spoilt", [False, True], ids=["kept", "set aside"])
def test_the_repair_of_another_set_leaves_the_clips_of_an_applied_list(spoilt, tmp_path):
    one, other = with_flac(tmp_path / "one", 30), with_flac(tmp_path / "other", 40)
    one.fix(apply=True, out="datacheck-out")
    voice = first_clip(one)
    if spoilt:
        other.set_row(1, "wavs/1.flac|" + "é" * 5)
    assert other.fix(apply=True, out="datacheck-out").after.verdict == "ok"
    assert first_clip(one) == voice != first_clip(other)


@pytest.mark.parametrize("copied", [False, True])
def test_undo_follows_a_set_that_was_renamed(copied, tmp_path, monkeypatch):
    built = VitsSet(tmp_path / "project/set")
    built.write([], "val.txt")
    originals = tree("project")
    built.fix(apply=True, out="project/datacheck-out")
    if copied:
        shutil.copytree("project", "copy")
    monkeypatch.chdir("copy" if copied else "project")
    os.rename("set", "renamed")
    assert tts_datacheck.undo()
    os.rename("renamed", "set")
    assert tree() == originals
    assert (tree(tmp_path / "project") != originals) == copied


@pytest.mark.parametrize("stop", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize(
    "name", ["datacheck-backups/*/*-train.txt", "datacheck-audio/*/wavs/1.wav", "val.txt", "train.py"]
)
def test_an_interruption_rolls_back(stop, name, broken, monkeypatch):
    originals, real = tree(), os.replace

    def interrupted(source, destination):
        real(source, destination)
        if os.path.isdir("datacheck-backups") and Path(destination).match(name):
            monkeypatch.setattr(os, "replace", real)
            raise stop

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(stop):
        broken.fix(rebucket=True, apply=True)
    assert tree() == originals
    assert journal.runs(Path("datacheck-out")) == []


@pytest.mark.parametrize("changed", ["train.txt", "train.py"], ids=["first file", "last file"])
def test_cancelling_rolls_back(changed, broken):
    originals = tree()
    workspace = Workspace(cancelled=lambda: Path(changed).read_bytes() != originals[changed])
    with pytest.raises(CancelledError):
        broken.fix(rebucket=True, apply=True, workspace=workspace)
    assert tree() == originals
    assert broken.fix(rebucket=True, apply=True).applied


def test_rows_that_apply_set_aside_stay_in_the_log_until_it_is_undone(vits):
    def logged():
        return [row.split("|")[0] for row in pl.read_csv("datacheck-out/set-aside.csv")["row"]]

    vits.write([*vits.rows, "wavs/gone.wav|it is gone."])
    vits.fix(apply=True)
    vits.fix()
    assert logged() == ["wavs/gone.wav"]
    os.remove("wavs/2.wav")
    for applies in (False, False, True, True):
        vits.fix(apply=applies)
        assert logged() == ["wavs/gone.wav", "wavs/2.wav"]
    tts_datacheck.undo()
    tts_datacheck.undo()
    vits.fix()
    assert logged() == ["wavs/2.wav", "wavs/gone.wav"]


def dated_tree():
    return {name: (data, os.stat(name).st_mtime_ns) for name, data in tree().items()}


SAVED_AS = {
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "no final newline": lambda data: data.rstrip(b"\n"),
    "blank last line": lambda data: data + b"\n",
    "trailing spaces": lambda data: data.replace(b"\n", b" \n"),
    "byte order mark": lambda data: b"\xef\xbb\xbf" + data,
}


@pytest.mark.parametrize("case", [name for name in CASES if name.endswith("/healthy")])
def test_apply_leaves_a_healthy_set_as_it_was_saved(case, datacheck):
    arguments = test_cases.arguments(build_case(case))
    if case in ("vits/healthy", "vits2/healthy"):  # they were recorded in letters, of which a repair makes phonemes
        arguments = [*arguments, "--ignore", "not-phonemes"]
    texts = {name: data for name, data in tree().items() if b"\0" not in data and name.count("/") < 3}
    for form, saved_as in SAVED_AS.items():
        for name, data in texts.items():
            Path(name).write_bytes(data if name.endswith(".json") and "mark" in form else saved_as(data))
        scan = datacheck("scan", *arguments, "--json", "--no-audio").json
        if all(item["effect"] == "advice" for item in scan["findings"]):
            before = dated_tree()
            assert datacheck("fix", "--apply", "--no-audio").code == 0
            assert dated_tree() == before, form


def test_deleting_out_loses_neither_the_set_nor_the_originals_nor_the_undo(broken):
    broken.write([*broken.rows, "wavs/gone.wav|it is gone."])
    originals = tree()
    broken.fix(rebucket=True, apply=True)
    shutil.rmtree("datacheck-out")
    assert tts_datacheck.scan(config="config.json").verdict == "ok"
    assert Path("wavs/1.wav").read_bytes() == originals["wavs/1.wav"]
    assert "wavs/gone.wav" in Path("datacheck-backups/0001/set-aside.csv").read_text(encoding="utf-8")
    tts_datacheck.undo()
    assert tree() == originals


def test_undo_names_a_repair_that_had_another_out_and_takes_the_sets_folder(tmp_path, datacheck):
    built = VitsSet(tmp_path / "set")
    built.write([], "val.txt")
    originals = tree()
    built.fix(apply=True, out="set/datacheck-out")
    assert "datacheck undo set" in datacheck("undo").err
    assert (datacheck("undo", "set").code, tree()) == (0, originals)


def test_undo_leaves_a_later_run_of_another_out(broken):
    broken.fix(apply=True)
    broken.fix(rebucket=True, apply=True, out="other")
    with pytest.raises(DatacheckError, match="last repair had another --out"):
        tts_datacheck.undo()


def test_a_new_take_of_a_converted_clip_is_noticed_and_taken(broken):
    broken.fix(apply=True)
    os.utime("wavs/1.wav", (1, 1))
    assert lines_of(broken.scan(), "stale-copy") == []
    write("wavs/1.wav", speech(1.5, 40), 16000)
    assert lines_of(broken.scan(), "stale-copy") == [1]
    after = broken.fix(apply=True).after
    assert (lines_of(after, "stale-copy"), round(after.rows["seconds"][0], 1)) == ([], 2.1)


def test_rvcs_own_slices_are_replaced_as_its_page_lists_them_again():
    case = build_case("rvc/wrong-rate")
    listed = Path("logs/voice/filelist.txt").read_bytes()
    repair = tts_datacheck.fix(case["target"], case["config"], **keywords(case), apply=True)
    assert (repair.after.verdict, Path("logs/voice/filelist.txt").read_bytes()) == ("ok", listed)


def test_two_configs_on_the_same_clips_both_train_after_apply(vits):
    for number in range(1, 11):
        write(f"wavs/{number}.wav", speech(2 + number / 10, number), 44100)
    for name in ("train.txt", "val.txt", "config.json"):
        Path(f"44k-{name}").write_text(re.sub(r'"(train|val)\.txt', r'"44k-\1.txt', Path(name).read_text()))
    edit_json("44k-config.json", data__sampling_rate=44100)
    assert vits.fix(apply=True).after.verdict == "ok"
    assert tts_datacheck.scan(config="44k-config.json").verdict == "ok"


@pytest.mark.parametrize(
    ("name", "line", "options"),
    [
        ("metadata.csv", "{}|the clip says this.", {"sample_rate": 16000}),
        ("metadata.csv", "{0}|the clip says this.|the clip says this.", {"trainer": "coqui-vits"}),
        ("set.jsonl", '{{"audio_filepath": "wavs/{}.wav", "text": "the clip says this."}}', {"sample_rate": 16000}),
    ],
)
def test_a_set_that_names_copies_can_still_be_moved(name, line, options):
    for number in range(12):
        write(f"set/wavs/{number}.wav", np.stack([speech(2, number)] * 2, axis=1))
    Path("set", name).write_text("".join(line.format(number) + "\n" for number in range(12)))
    tts_datacheck.fix(f"set/{name}", apply=True, **options)
    os.rename("set", "moved")
    rows = tts_datacheck.scan(f"moved/{name}", **options).rows
    assert rows["channels"].to_list() == [1] * 12


@pytest.mark.parametrize("saved", ["wavs/1.wav", "train.txt", "config.json", "train.py"])
def test_a_file_that_is_saved_while_the_repair_runs_stops_it(saved, broken):
    def save_anew(progress):
        if progress.label == "Converting audio" and progress.done == progress.total:
            Path(saved).write_bytes(Path(saved).read_bytes() + b"\n\n")

    with pytest.raises(DatacheckError, match=f"{saved} changed while the repair ran"):
        broken.fix(rebucket=True, apply=True, workspace=Workspace(on_progress=save_anew))
    assert not list(Path().glob("datacheck-[ab]*"))


def test_a_repair_that_changes_nothing_names_no_file(vits, datacheck):
    run = datacheck("fix", "--config", "config.json", "--apply", "--no-audio")
    assert "None of your files had to change" in run.text
    assert not os.path.exists("datacheck-backups")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_lock_is_open_to_colleagues(tmp_path):
    with journal.locked(tmp_path / journal.LOCK, "it"):
        assert (tmp_path / journal.LOCK).stat().st_mode & 0o666 == 0o666


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP])  # on ENOSYS, filelock makes do with a plain file
def test_a_drive_without_locks_is_named_as_the_cause(number, vits, monkeypatch):
    def unsupported(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    with pytest.raises(DatacheckError, match="datacheck-out cannot lock files"):
        vits.fix()


def test_a_new_take_is_noticed_behind_a_copy_of_a_copy(broken):
    broken.fix(apply=True)
    broken.fix(apply=True, normalize_loudness=-30)
    write("wavs/1.wav", speech(1.5, 40), 16000)
    assert lines_of(broken.scan(), "stale-copy") == [1]


def test_a_list_that_was_moved_away_before_an_undo_keeps_its_clips(vits):
    write("wavs/1.wav", speech(2, 1), 44100)
    vits.fix(apply=True)
    Path("train.txt").rename("mine.txt")
    tts_datacheck.undo()
    paths = [line.split("|")[0] for line in Path("mine.txt").read_text().splitlines()]
    assert "datacheck-audio" in paths[0]
    assert all(map(os.path.isfile, paths))
    assert "datacheck-audio" not in Path("train.txt").read_text()
