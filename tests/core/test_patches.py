import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_datacheck.core.patches import unified

FILES = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"c", b"same\n" * 8]), max_size=12).map(b"".join)


@pytest.mark.skipif(not shutil.which("git"), reason="git applies the patch")
@settings(max_examples=30)
@given(FILES, FILES)
def test_git_makes_the_new_file_from_the_old(before, after):
    Path("train.py").write_bytes(before)
    if patch := unified("train.py", before, after):
        subprocess.run(["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"], input=patch, check=True)
    assert Path("train.py").read_bytes() == after


def test_a_patch_has_only_the_changed_lines_and_three_around_them():
    before = b"".join(b"%d\n" % number for number in range(1, 21))
    patch = unified("train.py", before, before.replace(b"10\n", b"ten\n"))
    assert patch == b"--- a/train.py\n+++ b/train.py\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n"
