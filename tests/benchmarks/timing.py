"""Times whole processes side by side."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
RIVAL = (sys.executable, HERE / "rivals.py")
LHOTSE = (os.environ.get("DATACHECK_LHOTSE_PYTHON", sys.executable), RIVAL[1], "lhotse")
DATACHECK = (sys.executable, "-m", "tts_datacheck")
ROUNDS = 3


def measure(command):
    """Wall seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):  # 1 stands for findings
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def side_by_side(commands, rounds=ROUNDS, cached=False):
    """The median of interleaved rounds."""
    runs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            if not cached:
                shutil.rmtree("datacheck-out", ignore_errors=True)
            runs[name].append(measure(command))
    medians = [statistics.median(seconds for seconds, _ in results) for results in runs.values()]
    for (name, results), median in zip(runs.items(), medians, strict=True):
        print(
            f"  {name:<34}{median:7.2f} s {max(size for _, size in results):7.0f} MB {median / medians[0]:6.2f}x",
            flush=True,
        )
    return medians


def scan(name, *flags):
    return (*DATACHECK, "scan", "--config", f"{name}.json", *flags)


def earlier(command):
    """The same command in the checkout that $DATACHECK_EARLIER names, if any."""
    checkout = os.environ.get("DATACHECK_EARLIER")
    return {"the earlier checkout": ("env", f"PYTHONPATH={checkout}", *command)} if checkout else {}
