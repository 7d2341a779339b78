"""Installs datacheck and its test tools into .venv, and runs the tests. Arguments go to pytest."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sample_data.demo import install, run

if __name__ == "__main__":
    install("[test]")
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # the tests already run on every core, and their frames are tiny
    sys.exit(run("pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", *sys.argv[1:]))
