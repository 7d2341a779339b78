"""What differs on Windows. Some of these can only fail there."""

import locale
import os
import threading
from pathlib import Path

import pytest

from tests.builders import faults, speech, tree, write
from tests.cli.test_commands import SCAN, in_a_process
from tts_datacheck import DatacheckError
from tts_datacheck.core import storage

only_on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace a file that is open")


@only_on_windows
@pytest.mark.parametrize("held", ["changes.csv", "wavs/1.wav"])
def test_a_file_that_is_held_open_is_named_and_nothing_is_half_written(held, vits):
    write("wavs/1.wav", speech(), 16000)
    vits.fix()
    vits.set_row(2, "wavs/2.wav|another text.")
    before = tree("datacheck-out", skip=("cache",))
    [path] = Path("datacheck-out").rglob(Path(held).name)
    with path.open("rb"), pytest.raises(DatacheckError, match=f"{path.name} is open in another program"):
        vits.fix()
    assert tree("datacheck-out", skip=("cache",)) == before


@only_on_windows
def test_a_list_that_is_open_rolls_a_repair_in_place_back(vits):
    write("wavs/1.wav", speech(), 16000)
    before = tree()
    with open("train.txt", "rb"), pytest.raises(DatacheckError, match=r"train\.txt is open in another program"):
        vits.fix(apply=True)
    assert tree() == before


@only_on_windows
def test_a_file_that_is_let_go_of_soon_is_waited_for(vits):
    vits.fix()
    with open("datacheck-out/changes.csv", "rb") as held:
        threading.Timer(0.1, held.close).start()
        storage.write_bytes(Path("datacheck-out/changes.csv"), b"new")
    assert Path("datacheck-out/changes.csv").read_bytes() == b"new"


def test_a_space_after_a_path_crashes_everywhere_but_on_windows(vits):
    vits.set_row(2, "wavs/2.wav |this is clip b.")
    assert faults(vits.scan(platform="linux")) == [("stray-characters", "FileNotFoundError", [2])]
    assert faults(vits.scan(platform="windows")) == []


def test_a_command_can_be_pasted_whatever_the_code_page(vits):
    vits.set_row(1, "gone.wav|gone.")
    run = in_a_process("-m", "tts_datacheck", *SCAN, "--quick", "--out", "输出", PYTHONIOENCODING="cp1252")
    assert "Next: datacheck fix --out 输出" in run.stdout.decode("utf-8").replace("'", "")


@pytest.mark.skipif("DATACHECK_CODE_PAGE" not in os.environ, reason="only .ci/windows asks for a code page")
def test_the_code_page_is_the_one_that_was_asked_for():
    assert locale.getpreferredencoding(False) == f"cp{os.environ['DATACHECK_CODE_PAGE']}"
