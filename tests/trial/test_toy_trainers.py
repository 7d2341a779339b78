"""`datacheck try` on the toy trainers. They need a Python with torch and Lightning, which `.ci/run` makes."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.builders import TESTS, VitsSet, speech, tree, write

TRAIN = ("train.py", "-c", "config.json")


@pytest.fixture
def run(datacheck, torch_python):
    shutil.copytree(TESTS / "toy_trainers", ".", dirs_exist_ok=True)

    def try_(*arguments):
        before = tree()
        result = datacheck("try", "--python", torch_python, *arguments)
        assert tree() == before
        return result

    return try_


def found(result):
    return {
        (item["rule"], item["effect"], item["file"], *item["lines"]): item["raises"] for item in result.json["findings"]
    }


def steps(result):
    return [
        (item["split"], item["list"], item["rows"], item["items"], item["steps"]) for item in result.json["loaders"]
    ]


def test_every_fault_is_named_by_its_line_and_fix_sets_the_rows_aside(run, datacheck, tmp_path):
    data = VitsSet(tmp_path, rows=24)
    write("wavs/1.wav", speech(), 16000)
    write("wavs/2.wav", speech(3))
    write("wavs/3.wav", np.stack([speech(), speech()], axis=1))
    write("wavs/4.wav", np.zeros(22050))
    write("wavs/mute.wav", np.zeros(22050))
    write("wavs/13.WAV", speech(), format="WAV")
    texts = {5: "long " * 30, 6: "nan.", 7: "loud.", 8: "pass on.", 9: "complain.", 10: "hang."}
    for line, text in texts.items():
        data.set_row(line, f"wavs/{line}.wav|{text}")
    data.set_row(11, "wavs/mute.wav|silence.")
    data.set_row(12, "wavs/13.WAV|upper case.")
    write("logs/G_100.pth", speech())
    result = run("--json", "--gpus", 2, "--patience", 4, "--", "python", *TRAIN)
    assert found(result) == {
        ("loader-raises", "crash", "train.txt", 1): "ValueError",
        ("never-loaded", "drop", "train.txt", 2, 5, 8): None,
        ("unbatchable", "crash", "train.txt", 3): "RuntimeError",
        ("silent-item", "damage", "train.txt", 4): None,
        ("non-finite-item", "damage", "train.txt", 6): None,
        ("unscaled-item", "damage", "train.txt", 7): None,
        ("loader-prints", "advice", "train.txt", 9): None,
        ("loader-hangs", "crash", "train.txt", 10): None,
        ("silent-item", "advice", "train.txt", 11): None,
        ("overwrites-audio", "crash", "train.txt", 12): None,
    }
    assert (result.code, result.json["verdict"]) == (1, "crash")
    assert steps(result) == [("validation", "val.txt", 2, 2, 1), ("train", "train.txt", 24, 23, 3)]
    held_back = {(item["action"], item["path"]) for item in result.json["withheld"]}
    assert {("overwrite", "config.json"), ("remove", "logs"), ("create", "wavs/20.spec.pt")} <= held_back
    assert 'data-rule="loader-hangs"' in Path("datacheck-out/report.html").read_text(encoding="utf-8")

    changes = datacheck("fix", "--json").json["changes"]
    assert {item["line"] for item in changes if "In a trial run" in item["reason"]} >= {2, 6, 7, 8, 10}
    assert {item["line"] for item in changes if item["action"] == "set-aside"} <= {2, 4, 5, 6, 7, 8, 10, 11}
    assert {item["line"] for item in changes if item["action"] == "convert"} >= {1, 3}


def test_a_healthy_set_passes_with_a_command_that_is_worked_out(run, vits):
    result = run("--config", "config.json", "--yes", "--limit", 4)
    assert result.code == 0
    assert "no sandbox" in result.err and "Command: train.py -c config.json -m my_voice" in result.err
    assert "train.py will train on all 8 rows" in result.text
    assert "8 rows listed, 8 items in the dataset, 4 items tried, 2 steps an epoch" in result.text
    assert "4 items of the training loader, because of --limit" in result.text
    assert "overwritten config.json" in result.text


def test_a_crash_before_the_loaders_is_explained_and_placed(run, vits):
    os.remove("wavs/3.wav")
    os.remove("wavs/6.wav")
    result = run("--json", "--", *TRAIN)
    assert found(result) == {("start-up-crash", "crash", "train.txt", 3, 6): "FileNotFoundError"}
    assert result.json["causes"][0]["id"] == "missing-audio"


def test_faults_of_a_whole_loader(run, vits):
    for number in range(1, 9):
        write(f"wavs/{number}.wav", speech(3), 44100)
    assert found(run("--json", "--", *TRAIN)) == {
        ("nothing-loads", "crash", "train.txt", *range(1, 9)): "ValueError",
        ("sampler-fails", "crash", "train.txt"): "ZeroDivisionError",
    }


def test_a_row_that_ends_python_is_named(run, vits):
    vits.set_row(5, "wavs/5.wav|abort.")
    assert found(run("--json", "--", *TRAIN)) == {("loader-raises", "crash", "train.txt", 5): "Fatal error"}


def test_a_row_is_not_blamed_for_the_reference_that_it_drew(run, vits):
    os.remove("wavs/3.wav")
    vits.set_row(7, "wavs/7.wav|at times.")
    assert found(run("--json", "--", "with_references.py")) == {
        ("loader-raises", "crash", "train.txt", 3): "FileNotFoundError",
        ("loader-raises", "crash", "train.txt", 7): "KeyError",
    }


def test_a_loader_that_fills_a_cache_is_run_and_not_reported(run, vits):
    result = run("--json", "--", "with_cache.py")
    assert not found(result)
    assert steps(result) == [("train", "train.txt", 8, 8, 2), ("validation", "val.txt", 2, 2, 1)]


def test_neither_a_substitute_nor_a_lone_nan_is_a_fault(run, vits):
    vits.set_row(3, "wavs/3.wav|known bad.")
    assert not found(run("--json", "--", "with_draws.py"))


def test_a_late_loader_is_found_and_a_shuffled_tail_is_not_lost(run, vits):
    Path("metadata.csv").write_text("id,text\n" + "".join(f"{number},words\n" for number in range(1, 11)))
    os.remove("wavs/9.wav")
    result = run("--json", "--platform", "windows", "--", "late_validation.py")
    assert steps(result) == [("train", "metadata.csv", 10, 7, 2), ("validation", "metadata.csv", 10, 2, 2)]
    assert list(found(result)) == [
        ("loader-raises", "crash", "metadata.csv", 10),
        ("unpicklable-loader", "crash", "metadata.csv"),
    ]


def test_lightning_is_asked_for_its_loaders(run, vits):
    os.remove("wavs/2.wav")
    Path("wavs/10.wav").write_text("This is no clip, and is long enough to say so.")
    result = run("--json", "--", "with_lightning.py")
    assert found(result) == {
        ("loader-raises", "crash", "train.txt", 2): "FileNotFoundError",
        ("loader-raises", "crash", "val.txt", 2): "Error",
    }
    assert json.loads(Path("datacheck-out/last-try.json").read_text())["version"] == 1


def loader_of(item):
    Path("a.bin").write_bytes(bytes(32))
    Path("own.py").write_text(
        "import subprocess, numpy, torch\nclass Rows(torch.utils.data.Dataset):\n"
        "    rows = [line.split('|')[0] for line in open('train.txt')]\n"
        "    def __len__(self): return len(self.rows)\n"
        f"    def __getitem__(self, index):\n        open(self.rows[index]).close()\n        {item}\n"
        "        return torch.ones(8)\nfor batch in torch.utils.data.DataLoader(Rows(), 2): pass\n"
    )


@pytest.mark.parametrize(
    "item",
    [
        "torch.from_file('a.bin', shared=True, size=8).fill_(1); assert torch.from_file('a.bin', size=8).all()",
        "torch.UntypedStorage.from_file('a.bin', True, 8).fill_(1)",
        "torch.FloatStorage.from_file('a.bin', True, 8).fill_(1)",
        "torch.serialization.save(1, 'a.bin')",
        "torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save('a.bin')",
        "numpy.memmap('a.bin', mode='r+')[:] = 1",
        "numpy.ones(4).tofile('a.bin')",
    ],
)
def test_torch_and_numpy_write_only_to_the_overlay(item, run, vits):
    loader_of(item)
    result = run("--json", "own.py").json
    assert ([change["path"] for change in result["withheld"]], result["findings"]) == (["a.bin"], [])


def test_no_verdict_is_given_where_every_row_needs_what_is_refused(run, vits):
    loader_of("subprocess.run(['cp', 'a.bin', 'b.bin'])")
    result = run("own.py")
    assert (result.code, "No row could be checked" in result.err) == (2, True)
