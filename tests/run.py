"""Installs datacheck and its test tools into .venv, and runs the tests. Arguments go to pytest."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sample_data.demo import install, run

if __name__ == "__main__":
    install("[test]")
    sys.exit(run("pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=4", *sys.argv[1:]))
