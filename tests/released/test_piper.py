"""From a recording to the first step of the released Piper, in the Python that DATACHECK_PIPER_PYTHON names."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.recorded import record
from tests.recordings.test_with_words import SAID

PYTHON = os.environ.get("DATACHECK_PIPER_PYTHON")
pytestmark = [pytest.mark.skipif(not PYTHON, reason="DATACHECK_PIPER_PYTHON is not set"), pytest.mark.model]

# Piper's wheel lacks its compiled alignment. This one spreads the frames evenly over the phonemes.
STAND_IN = """
import sys, types

def maximum_path_c(paths, values, frames, tokens):
    for path, frame_count, token_count in zip(paths, frames, tokens):
        for frame in range(frame_count):
            path[frame, frame * token_count // frame_count] = 1

name = "piper.train.vits.monotonic_align.monotonic_align"
sys.modules[name] = types.ModuleType(name)
sys.modules[name + ".core"] = core = types.ModuleType(name + ".core")
core.maximum_path_c = maximum_path_c
"""
# Validation would download a scorer.
ONE_STEP = ("--trainer.max_steps", "1", "--data.validation_split", "0")


def test_a_packed_set_trains_a_step_elsewhere(datacheck, tmp_path):
    Path("home").mkdir()
    os.chdir("home")
    record("rec/talk.wav", *SAID, script=" ".join(SAID))
    flags = ("--trainer", "piper", "--language", "en", "--model", "tiny", "--jobs", "1", "--no-audio", "--json")
    told = datacheck("prepare", "rec", *flags, "--pack", "set.zip").json
    there = tmp_path / "rented machine"
    with zipfile.ZipFile(told["pack"]) as archive:
        archive.extractall(there)
    os.chdir(tmp_path)
    shutil.rmtree("home")
    Path("sitecustomize.py").write_text(STAND_IN)

    command = [PYTHON, there / "start.py", *ONE_STEP]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True, timeout=600)

    packed = json.loads((there / "start.json").read_text())["command"]
    assert sorted(part for part in packed if "/" not in part) == sorted(
        part for part in told["command"] if "/" not in part
    )
    assert len(list(there.rglob("*.spec.pt"))) == len(told["clips"])
    assert list(there.rglob("*.ckpt"))
