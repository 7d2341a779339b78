import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tts_datacheck import DatacheckError
from tts_datacheck.diagnose import interpreter, machine
from tts_datacheck.diagnose.scripts import read_scripts

SCRIPT = """\
import os
import torch.distributed as dist
import pictures

def main():
    assert torch.cuda.is_available()
    os.environ['MASTER_PORT'] = '80000'
    dist.init_process_group(backend='nccl', init_method='env://', rank=0)  # ранг
    loader = DataLoader(rows, num_workers=8)
"""
HELPERS = """\
import numpy as np
import torch
from librosa.filters import mel as mel_filters

def spectrum(y):
    bank = mel_filters(22050, (1024), 80)
    if torch.__version__ < "2":
        old = torch.stft(y, 512)
    return torch.stft(y, 1024,
                      center=False)

def pixels(fig):
    return np.fromstring(fig.canvas.tostring_rgb(), dtype=np.uint8, sep='')"""
CURED = """\
    bank = mel_filters(sr=22050, n_fft=(1024), n_mels=80)
    if torch.__version__ < "2":
        old = torch.stft(y, 512)
    return torch.view_as_real(torch.stft(y, 1024,
                      center=False, return_complex=True))

def pixels(fig):
    return np.frombuffer(np.asarray(fig.canvas.buffer_rgba())[..., :3].tobytes(), dtype=np.uint8)"""
NEW = {"torch": "2.9.1", "librosa": "0.11.0", "numpy": "2.4.0", "matplotlib": "3.10.1"}
OLD = {"torch": "1.6.0", "librosa": "0.8.0", "numpy": "1.18.5", "matplotlib": "3.3.1"}
LIBRARY_FAULTS = {"stft-return-complex", "librosa-positional", "matplotlib-tostring-rgb", "numpy-fromstring"}
needs_posix = pytest.mark.skipif(os.name == "nt", reason="the stand-in for Python is a shell script")


@pytest.fixture(autouse=True)
def checkout(in_empty_folder, monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 64e9)
    Path("train.py").write_text(SCRIPT, encoding="utf-8")
    Path("pictures.py").write_text(HELPERS)
    Path("never_imported.py").write_text("import torch\ntorch.stft(y, 512)\n")


def python(body=None, **facts):
    answer = json.dumps(
        {"encoding": "UTF-8", "suffixes": [".so"], "versions": NEW, "missing": [], "gpus": ["RTX"], **facts}
    )
    Path("python").write_text(f"#!/bin/sh\n{body or f'echo datacheck:{answer!r}'}\n")
    os.chmod("python", 0o755)
    return "./python"


def found(run, severity="error"):
    return {finding["rule"] for finding in run.json["findings"] if finding["severity"] == severity}


@needs_posix
@pytest.mark.skipif(not shutil.which("git"), reason="git applies the patch")
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_patch_applies_and_cures_what_was_found(line_end, datacheck):
    for path in (Path("train.py"), Path("pictures.py")):
        path.write_bytes(path.read_bytes().replace(b"\n", line_end))
    arguments = ("doctor", "--platform", "windows", "--python", python(), "--json")
    run = datacheck(*arguments)
    assert (run.code, found(run)) == (1, {"nccl-unavailable", "invalid-port", "libuv-unavailable", *LIBRARY_FAULTS})
    assert {finding["file"] for finding in run.json["findings"]} == {"train.py", "pictures.py"}
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "apply", run.json["patch"]], check=True)
    assert Path("pictures.py").read_bytes().endswith(CURED.encode().replace(b"\n", line_end))
    again = datacheck(*arguments)
    assert (again.code, again.json["findings"], again.json["patch"]) == (0, [], None)


@needs_posix
def test_old_libraries_on_linux_are_no_fault(datacheck):
    assert found(datacheck("doctor", "--platform", "linux", "--python", python(versions=OLD), "--json")) == {
        "invalid-port"
    }


def test_without_python_library_faults_are_warnings(datacheck):
    run = datacheck("doctor", "--platform", "linux", "--json")
    assert (found(run), found(run, "warning")) == ({"invalid-port"}, LIBRARY_FAULTS)
    assert any("--python" in item for item in run.json["not_checked"])


@needs_posix
@pytest.mark.parametrize(
    ("facts", "rule"),
    [
        ({"gpus": []}, "no-cuda"),
        ({"gpus": ["RTX"]}, "too-few-gpus"),
        ({"capabilities": [[12, 0]], "architectures": ["sm_86", "sm_90"]}, "gpu-unsupported"),
        ({"gpus": ["Radeon [ZLUDA]"] * 2}, "zluda-limits"),
        ({"missing": ["librosa"]}, "missing-package"),
    ],
)
def test_what_the_trainers_python_says(facts, rule, datacheck):
    assert rule in datacheck("doctor", "--gpus", "2", "--python", python(**facts)).out


def test_a_real_python_is_asked_and_nothing_of_the_checkout_is_imported():
    Path("numpy.py").write_text("open('imported', 'w')")
    asked = interpreter.ask(sys.executable, ["numpy", "no_such_package"])
    assert asked.is_older("numpy", 99, 0) and not asked.is_older("numpy", 1, 20)
    assert (asked.missing, Path("imported").exists()) == (["no_such_package"], False)


@needs_posix
def test_a_python_that_hangs_is_given_up_on():
    with pytest.raises(DatacheckError, match="did not answer"):
        interpreter.ask(python("exec sleep 30"), [], seconds=0.2)


@needs_posix
def test_a_slow_torch_is_not_known_and_one_that_dies_is_a_fault(datacheck, monkeypatch):
    monkeypatch.setattr(interpreter, "TIME_LIMIT", 1)
    versions = """echo 'datacheck:{"versions": {}}'"""
    slow = datacheck("doctor", "--python", python(f"{versions}; exec sleep 30"), "--json")
    assert "no-cuda" not in found(slow) | found(slow, "warning")
    assert any("sees a GPU is not known" in item for item in slow.json["not_checked"])
    assert "no-cuda" in found(datacheck("doctor", "--python", python(versions), "--json"))


def test_the_alignment_module_espeak_and_ffmpeg(datacheck, monkeypatch):
    Path("monotonic_align/monotonic_align").mkdir(parents=True)
    Path("monotonic_align/core.pyx").touch()
    Path("monotonic_align/__init__.py").write_text("from .monotonic_align.core import path")
    Path("train.py").write_text(
        "import ffmpeg\nfrom phonemizer.backend import EspeakBackend\nbackend = EspeakBackend('en')\n"
    )
    monkeypatch.setenv("PHONEMIZER_ESPEAK_LIBRARY", "nowhere")
    monkeypatch.setenv("PATH", "")
    assert found(datacheck("doctor", "--json")) == {"alignment-unbuilt", "espeak-missing", "ffmpeg-missing"}
    Path(f"monotonic_align/monotonic_align/core.{'pyd' if os.name == 'nt' else 'so'}").touch()
    assert "alignment-unbuilt" not in found(datacheck("doctor", "--json"))


@needs_posix
def test_what_a_fresh_piper_lacks(datacheck):
    for name in ("piper_tts-1.8.0.dist-info/RECORD", "jsonargparse-5.0.0.dist-info/RECORD", "piper/train/vits/mos.py"):
        Path("site", name).parent.mkdir(parents=True)
        Path("site", name).touch()
    Path("site/lightning/pytorch").mkdir(parents=True)
    Path("site/lightning/pytorch/cli.py").write_text("self.parser.add_instantiator(\n")
    Path("train.py").unlink()
    run = datacheck("doctor", "--python", python(folders=["site"]), "--json")
    advice = {item["rule"]: item["advice"] for item in run.json["findings"]}
    assert (found(run), found(run, "note")) == ({"package-version", "alignment-unbuilt"}, {"wrong-value"})
    assert ("jsonargparse" in advice["package-version"], "git clone" in advice["alignment-unbuilt"]) == (True, True)


def test_workers_against_memory(datacheck, monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 2e9)
    assert "too-many-workers" in found(datacheck("doctor", "--json"), "warning")
    assert b"+    loader = DataLoader(rows, num_workers=" in Path("datacheck-out/doctor.patch").read_bytes()


def test_a_locale_that_misreads_the_list_and_a_path_too_long_for_windows(vits, datacheck):
    Path("train.py").write_text("def load(filename):\n    return open(filename).read()\n")
    arguments = ("doctor", "--platform", "windows", "--config", "config.json", "--json")
    assert datacheck(*arguments).json["findings"] == []
    vits.set_row(2, f"wavs/{'é' * 120}/{'b' * 140}.wav|long.")
    assert {(item["rule"], *item["lines"]) for item in datacheck(*arguments).json["findings"]} == {
        ("locale-encoding", 2),
        ("path-too-long", 2),
    }


def test_room_and_permission_for_caches(vits, datacheck, monkeypatch):
    Path("train.py").write_text("")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(0, 0, 1000))
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert found(datacheck("doctor", "--config", "config.json", "--json")) == {"cache-room", "cache-permission"}


def test_scan_mentions_doctor_and_keeps_its_verdict_on_the_data(vits, datacheck):
    run = datacheck("scan", "--config", "config.json", "--quick")
    assert (run.code, "`datacheck doctor`" in run.text) == (0, True)


@pytest.mark.parametrize(
    ("card", "built", "runs"),
    [
        ([8, 9], ["sm_80", "sm_86"], True),
        ([12, 0], ["sm_90", "compute_90"], True),
        ([12, 0], ["sm_90a", "sm_100"], False),
        ([6, 1], ["sm_70", "compute_120"], False),
        ([11, 0], ["gfx1100"], True),
    ],
)
def test_a_card_runs_code_of_its_own_generation_or_portable_code_of_an_earlier_one(card, built, runs):
    python = interpreter.Interpreter(gpus=["Card"], capabilities=[card], architectures=built)
    assert (python.unsupported_gpus() == []) == runs


def test_a_trainer_that_is_a_package_is_followed_and_its_optional_imports_are_not_demanded(datacheck):
    files = {
        "__main__.py": "from piper.train import monotonic_align\nimport lightning\ndef f():\n    from . import extra",
        "extra.py": "import MeCab",
        "monotonic_align/__init__.py": "from .monotonic_align.core import path",
        "monotonic_align/core.pyx": "",
    }
    for name, text in files.items():
        (path := Path("checkout/src/piper/train", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert read_scripts(Path("checkout").absolute()).required == {"lightning"}
    findings = datacheck("doctor", "--root", "checkout", "--json").json["findings"]
    assert [finding["rule"] for finding in findings] == ["alignment-unbuilt"]


def test_a_folder_with_nothing_to_check_is_not_called_healthy(datacheck):
    Path("train.py").unlink()
    run = datacheck("doctor")
    assert (run.code, "nothing to check" in run.err) == (2, True)
