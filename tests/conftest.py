import json
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from tests.builders import VitsSet
from tests.serving import App
from tts_datacheck.cli import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
def vits(tmp_path):
    return VitsSet(tmp_path)
