"""The compiled loops are compiled once, whatever becomes of their cache, and only a run that decodes loads them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import TESTS
from tests.cli.test_commands import SCAN, in_a_process

LOOP = """
from tts_datacheck.audio.compiling import compiled

@compiled("i8(i8)")
def double(number):
    return 2 * number

print(double(21))
"""
MESSAGE = "Compiling the sound checks"


@pytest.fixture
def start():
    Path("loop.py").write_text(LOOP)

    def started(**variables):
        environment = os.environ | {"PYTHONPATH": str(TESTS.parent), "NUMBA_CACHE_DIR": "kept"} | variables
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([sys.executable, "loop.py"], env=environment, text=True, **pipes)

    return started


def has_compiled(process):
    out, err = process.communicate()
    assert out.strip() == "42", err
    return MESSAGE in err


def test_runs_that_start_together_leave_a_cache_that_works_and_a_damaged_one_is_made_again(start):
    assert any(list(map(has_compiled, [start(), start()])))
    assert not has_compiled(start())
    for path in Path("kept").rglob("*.nb?"):
        path.write_bytes(b"damaged")
    assert [has_compiled(start()) for _ in range(3)] == [True, True, False]


@pytest.mark.skipif(os.name == "nt", reason="Windows names its cache folder itself")
def test_it_works_where_no_folder_can_be_written_to(start):
    for name in ("kept", "__pycache__", "home"):
        Path(name).touch()
    assert has_compiled(start(HOME="home", XDG_CACHE_HOME="home"))


@pytest.mark.parametrize("flags", [("--quick",), ()])
def test_a_quick_scan_and_a_rescan_do_not_load_numba(flags, vits, datacheck):
    datacheck(*SCAN, *flags)
    script = f"import sys; from tts_datacheck.cli import main; main({[*SCAN, *flags]}); print('numba' in sys.modules)"
    assert in_a_process("-c", script).stdout.split()[-1] == b"False"
