import ctypes.util
import gc
import importlib
import json
import os
from dataclasses import dataclass

import pytest
import soundfile
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from tests.builders import TESTS, VitsSet
from tests.serving import App
from tts_datacheck.cli import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # as the program does
os.environ.pop("DATACHECK_LANG", None)
os.environ["LANGUAGE"] = "en"  # whatever the system's is


def pytest_configure(config):
    for mark in ("browser: needs Chromium", "torch: needs a Python with torch", "model: downloads a model"):
        config.addinivalue_line("markers", mark)
    if not ctypes.util.find_library("espeak-ng"):  # so that the tests need nothing that pip cannot install
        import espeakng_loader

        os.environ.setdefault("PHONEMIZER_ESPEAK_LIBRARY", espeakng_loader.get_library_path())
        os.environ.setdefault("ESPEAK_DATA_PATH", espeakng_loader.get_data_path())


def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, mark in (("browser", pytest.mark.browser), ("torch_python", pytest.mark.torch)):
            if fixture in item.fixturenames:
                item.add_marker(mark)


def pytest_collection_finish():
    importlib.import_module("tts_datacheck.measure.audio.signal")  # compiles it, which would add a line to some output
    threadpool_limits(1, "blas")  # as the program does: idle BLAS threads spin
    gc.freeze()  # what is imported lives to the end, and each collection would go through it all again


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Without the terminal's line breaks."""
        return " ".join(self.out.split())


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATACHECK_DEBUG", "1")  # so that a bug fails as itself, and not as exit code 2
    # No test cuts the power, so none has to wait for the disk.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(soundfile.SoundFile, "flush", lambda file: None)


@pytest.fixture
def datacheck(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        return Run(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    running = App(tmp_path_factory.mktemp("home"))
    yield running
    running.kill()


@pytest.fixture
def torch_python():
    environment = TESTS.parent / ".venv" / "torch"
    python = os.environ.get("DATACHECK_TORCH_PYTHON") or (os.name != "nt" and environment.exists() and environment)
    if not python:
        assert not os.environ.get("DATACHECK_NEEDS_TORCH"), f"{environment} does not exist"
        pytest.skip("There is no Python with torch. docs/architecture.md says where it is looked for.")
    return python


@pytest.fixture
def vits(tmp_path):
    return VitsSet(tmp_path)
