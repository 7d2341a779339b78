"""A trainer's healthy case with one thing changed, and what the trainer then does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import tts_datacheck
from tests.builders import build_case, faults, keywords, tree
from tests.cases.build import build


def put(path, **spec):
    """One file, described as in a case."""
    build({"files": [{"path": path, **spec}]}, Path())


def substitute(path, old, new, count=1):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_bytes(text.replace(old, new, count).encode())


@dataclass(frozen=True)
class Variation:
    change: Callable[[], object]
    faults: list[tuple]
    is_curable: bool = True
    options: dict = field(default_factory=dict)

    def build(self, trainer):
        """The arguments of a scan."""
        case = build_case(f"{trainer}/healthy")
        self.change()
        return {"target": case["target"], "config": case["config"], **keywords(case), **self.options}

    def check(self, trainer):
        """The scan, the repair in place, and that it can be undone."""
        arguments = self.build(trainer)
        originals = tree()
        repair = tts_datacheck.fix(**arguments, apply=True)
        assert (repair.before.trainer, repair.before.fork_signs) == (trainer, ())
        assert sorted(faults(repair.before)) == sorted(self.faults), faults(repair.before)
        assert (repair.after.verdict == "ok") == self.is_curable, faults(repair.after)
        if tree() != originals:
            tts_datacheck.undo()
        assert tree() == originals
