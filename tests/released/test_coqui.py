"""The released coqui-tts reads what a repair wrote. DATACHECK_COQUI_PYTHON names a Python that has it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import speech, write
from tests.repair.test_pack import only_set_paths, travel

PYTHON = os.environ.get("DATACHECK_COQUI_PYTHON", "")
pytestmark = pytest.mark.skipif(not PYTHON, reason="DATACHECK_COQUI_PYTHON is not set")

_LOAD = """
import json, sys
from TTS.config import load_config
from TTS.tts.datasets import load_tts_samples
from TTS.tts.models import setup_model

config = load_config(sys.argv[1])
training, held_out = load_tts_samples(config, eval_split_size=config.eval_split_size)
batches = list(setup_model(config).get_data_loader(config, samples=training))
texts = [text.strip() for batch in batches for text in batch["raw_text"]]
print(json.dumps({"steps": len(batches), "texts": texts, "held_out": len(held_out)}))
"""
TEXTS = [f"the {animal} sat down." for animal in ["cat", "dog", "hen", "fox", "owl", "bee", "ant", "elk"]]


def load(config, folder):
    """What the trainer's own loader makes of a config, when it starts in this folder."""
    run = subprocess.run([PYTHON, "-c", _LOAD, config], cwd=folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


@pytest.mark.parametrize("how", [{"to": "coqui-vits"}, {"trainer": "coqui-vits"}], ids=["converted", "ljspeech"])
def test_the_loader_makes_the_predicted_batches_after_the_project_has_moved(how, tmp_path, monkeypatch):
    for number in range(len(TEXTS)):
        write(f"project/voice/wavs/{number}.wav", speech(1.5, number), 22050 if number else 16000)
    rows = "".join(f"{number}|{text}|{text}\n" for number, text in enumerate(TEXTS))
    Path("project/voice/metadata.csv").write_text(rows)
    monkeypatch.chdir("project")
    repair = tts_datacheck.fix("voice/metadata.csv", batch_size=2, language="en", **how)
    monkeypatch.chdir(tmp_path)
    shutil.move("project", "moved")

    root = tmp_path / "moved" / repair.after.root.relative_to(tmp_path / "project")
    loaded, predicted = load(tmp_path / "moved/datacheck-out/config.json", root), repair.after.training
    assert (loaded["steps"], len(loaded["texts"])) == (predicted.steps_per_epoch, predicted.rows_trained)
    assert (len(set(loaded["texts"]) & set(TEXTS)), loaded["held_out"]) == (7, 1)


def test_the_loader_reads_a_packed_set_elsewhere(tmp_path, monkeypatch):
    for number in range(len(TEXTS)):
        write(f"home/wavs/{number}.wav", speech(1.5, number))
    Path("home/metadata.csv").write_text("".join(f"{number}|{text}\n" for number, text in enumerate(TEXTS)))
    monkeypatch.chdir("home")
    repair = tts_datacheck.fix("metadata.csv", to="coqui-vits", language="en", pack="set.zip")
    place = travel(repair.pack)
    only_set_paths(place)
    loaded, predicted = load(next(place.glob("*/config.json")), place), repair.after.training
    assert (loaded["steps"], len(loaded["texts"])) == (predicted.steps_per_epoch, predicted.rows_trained)
