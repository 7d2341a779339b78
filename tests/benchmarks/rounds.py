"""Rounds of repair through one interface, on the set in the current folder: rounds.py command|python|app."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import DATACHECK


class Command:
    def fix(self, *flags):
        subprocess.run(
            (*DATACHECK, "fix", "--config", "train.json", "--normalize-loudness", "-30", *flags), capture_output=True
        )

    def apply(self):
        self.fix("--apply")

    def undo(self):
        subprocess.run((*DATACHECK, "undo"), check=True, capture_output=True)

    def copy(self, dropped=None):
        self.fix(*(("--decisions", save_drop(dropped)) if dropped else ()))


class Python:
    def fix(self, **options):
        import tts_datacheck

        tts_datacheck.fix(config="train.json", normalize_loudness=-30, **options)

    def apply(self):
        self.fix(apply=True)

    def undo(self):
        import tts_datacheck

        tts_datacheck.undo()

    def copy(self, dropped=None):
        self.fix(decisions=dropped and save_drop(dropped))


class App:
    """It is already running. It checks and plans before it repairs, and checks again after each step."""

    def __init__(self, running):
        self.running = running

    def press(self, action):
        from tests.app.pressing import Page

        page = Page(self.running, self.here, "repair").repair(normalize_loudness="-30", clean="")
        page = page.repair(action, normalize_loudness="-30")
        assert '"notice error" role="alert"' not in page.html, "The app refused a step"

    def apply(self):
        self.here = self.running.open(os.path.abspath("train.txt"), config=os.path.abspath("train.json"))
        self.press("apply")

    def undo(self):
        self.running.json(f"{self.here}/undo", {})
        self.running.wait(self.here)

    def copy(self, dropped=None):
        from tests.app.pressing import Page

        if dropped:
            repairs = json.loads(Page(self.running, self.here, "review").texts["page"])["repairs"]
            patches = [{"row": dropped, "set": {"mark": "drop"}}]
            self.running.json(f"{self.here}/decisions", {"repairs": repairs, "patches": patches})
        self.press("copy")


def save_drop(row):
    Path("decisions.json").write_text(json.dumps({"version": 3, "rows": [row | {"mark": "drop"}]}))
    return "decisions.json"


def timed(step, *arguments):
    start = time.perf_counter()
    step(*arguments)
    return f"{time.perf_counter() - start:7.2f} s"


def run(interface):
    listed = Path("train.txt").read_text(encoding="utf-8")
    path, text = listed.splitlines()[0].split("|")
    applying = timed(interface.apply)
    assert Path("train.txt").read_text(encoding="utf-8") != listed
    undoing = timed(interface.undo)
    assert Path("train.txt").read_text(encoding="utf-8") == listed
    interface.copy()
    print(applying, undoing, timed(interface.copy, {"path": path, "text": text, "split": "train"}))
    assert any("You marked it" in log.read_text(encoding="utf-8") for log in Path().glob("**/set-aside.csv"))


if __name__ == "__main__":
    if sys.argv[1] == "app":
        from tests import serving

        with tempfile.TemporaryDirectory() as home:
            running = serving.App(home)
            try:
                run(App(running))
            finally:
                running.kill()
    else:
        run({"command": Command, "python": Python}[sys.argv[1]]())
