"""How a trainer's version is found."""

import pytest

from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import Version, VersionOrigin
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.releases import Releases, checked_out, stated_in

RELEASES = Releases(
    ("abc1234", "1.9.0", "1.10.0"), lambda context: stated_in(context.root / "pyproject.toml"), ("toy-tts",)
)
HEAD, OTHER = "abc1234" + "0" * 33, "f" * 40


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def find(root, given=None):
    return RELEASES.find(Context(ScanOptions(trainer_version=given), root))


def test_the_user_comes_before_the_checkout_and_that_before_the_python(tmp_path):
    assert find(tmp_path) == Version("1.10.0", VersionOrigin.ASSUMED, True)
    write(tmp_path / "mine/pyvenv.cfg")
    write(tmp_path / "mine/lib/python3.11/site-packages/toy_tts-1.9.0.dist-info/METADATA")
    assert find(tmp_path) == Version("1.9.0", VersionOrigin.PYTHON, True)
    write(tmp_path / "pyproject.toml", '[project]\nname = "toy-tts"\nversion = "2.0.1"\n')
    assert find(tmp_path) == Version("2.0.1", VersionOrigin.CHECKOUT, False)
    assert find(tmp_path, "v1.9") == Version("1.9.0", VersionOrigin.GIVEN, True)
    assert find(tmp_path, HEAD) == Version("abc1234", VersionOrigin.GIVEN, True)


@pytest.mark.parametrize(
    ("variable", "packages"),
    [
        ("VIRTUAL_ENV", "far/Lib/site-packages"),
        ("CONDA_PREFIX", "far/lib/python3.10/site-packages"),
        ("PYTHONPATH", "far"),
        ("UNRELATED", "venv/lib/python3.12/site-packages"),
    ],
)
def test_a_package_is_found_in_the_trainers_python(tmp_path, monkeypatch, variable, packages):
    monkeypatch.setenv(variable, str(tmp_path / "far"))
    write(tmp_path / packages / "toy_tts_extras-7.0.dist-info/METADATA")
    write(tmp_path / packages / "toy_tts-1.9.0.dist-info/METADATA")
    assert find(tmp_path / "root").name == "1.9.0"


@pytest.mark.parametrize(
    ("head", "packed", "name"),
    [
        (HEAD, f"{OTHER} refs/tags/v0\n{HEAD} refs/tags/v1\n", "v1"),
        (HEAD, f"{OTHER} refs/tags/v0\n{OTHER} refs/tags/v2\n^{HEAD}\n", "v2"),
        ("ref: refs/heads/main", f"{HEAD} refs/heads/main\n{OTHER} refs/tags/v1\n", "abc1234"),
        ("ref: refs/heads/unborn", "", None),
    ],
)
def test_git_names_the_tag_or_else_the_commit(tmp_path, head, packed, name):
    write(tmp_path / ".git/HEAD", f"{head}\n")
    write(tmp_path / ".git/packed-refs", packed)
    assert checked_out(tmp_path) == name


@pytest.mark.parametrize(
    ("name", "is_before"), [("1.9.9", True), ("1.10", False), ("1", True), ("main", False), ("1234567", False)]
)
def test_versions_are_ordered_by_number(name, is_before):
    assert Version(name, VersionOrigin.GIVEN, True).is_before("1.10.0") is is_before
