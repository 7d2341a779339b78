"""Installs datacheck into .venv, then scans and repairs the sample. It needs only Python.

With arguments, such as `app`, it installs the extra for listening too, and runs that command instead.
"""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
PYTHON = PROJECT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: str = "") -> None:
    """pip has little to do after the first time."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("datacheck needs Python 3.10 or later.")
    print("Setting up .venv. The first time, this takes a minute or two.", flush=True)
    has_pip = PYTHON.exists() and run("pip", "--version", quietly=True) == 0
    made = has_pip or subprocess.call([sys.executable, "-m", "venv", PROJECT / ".venv"]) == 0
    if not made or run("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}"):
        sys.exit("The set-up failed, for the reason above.")


def run(module: str, *arguments: str, quietly: bool = False) -> int:
    output = subprocess.DEVNULL if quietly else None
    return subprocess.call([PYTHON, "-m", module, *arguments], cwd=PROJECT, stdout=output, stderr=output)


def datacheck(*arguments: str) -> int:
    print(f"\n$ datacheck {' '.join(arguments)}", flush=True)
    return run("tts_datacheck", *arguments)


if __name__ == "__main__":
    if sys.argv[1:]:
        install("[listen]")
        sys.exit(subprocess.call([PYTHON, "-m", "tts_datacheck", *sys.argv[1:]]))
    install()
    datacheck("scan", "sample_data/train.txt", "--config", "sample_data/config.json")
    sys.exit(datacheck("fix", "--rebucket", "--clean"))
