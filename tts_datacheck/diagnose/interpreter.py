"""Asks the trainer's own Python about itself, in a subprocess with a time limit."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message

TIME_LIMIT = 45
# It must run on Python 3.6. It answers in several lines, so that the first survives a torch that hangs or crashes.
_PROBE = """
import importlib.machinery, importlib.util, json, locale, sys
def say(**facts):
    print("datacheck:" + json.dumps(facts), flush=True)
def version(name):
    try:
        from importlib.metadata import version
        return version(name)
    except Exception:
        try:
            return __import__(name).__version__
        except Exception:
            return None
say(
    encoding=locale.getpreferredencoding(False),
    folders=[folder for folder in sys.path if folder],
    suffixes=importlib.machinery.EXTENSION_SUFFIXES,
    versions={name: version(name) for name in ("torch", "librosa", "numpy", "matplotlib")},
    missing=[name for name in sys.argv[1:] if name not in sys.modules and not importlib.util.find_spec(name)],
)
try:
    import torch
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    say(gpus=[torch.cuda.get_device_name(index) for index in range(count)])
    say(
        capabilities=[torch.cuda.get_device_capability(index) for index in range(count)],
        architectures=torch.cuda.get_arch_list(),
    )
except Exception as error:
    say(torch_error=type(error).__name__ + ": " + str(error))
"""


@dataclass(frozen=True)
class Interpreter:
    """None stands for unknown."""

    path: str | None = None
    encoding: str | None = None
    folders: list[str] = field(default_factory=list)  # from which it imports
    suffixes: list[str] | None = None
    versions: dict[str, str | None] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    gpus: list[str] | None = None
    torch_error: str | None = None
    timed_out_after: float | None = None  # seconds; a slow torch may still work
    capabilities: list[list[int]] = field(default_factory=list)  # of each GPU, such as [12, 0]
    architectures: list[str] = field(default_factory=list)  # that torch was built for, such as sm_86 or compute_90

    def unsupported_gpus(self) -> list[str]:
        """Machine code runs on later cards of its own major version, and "compute" code on all later ones."""
        matches = (re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", name) for name in self.architectures)
        built = [(match[1], int(match[2]), int(match[3])) for match in matches if match]
        return [
            f"{name} (sm_{major}{minor})"
            for name, (major, minor) in zip(self.gpus or (), self.capabilities, strict=False)
            if built
            and "ZLUDA" not in name.upper()
            and not any((a, b) <= (major, minor) and (kind == "compute" or a == major) for kind, a, b in built)
        ]

    def is_older(self, package: str, *least: int) -> bool:
        """False if the version is not known."""
        numbers = re.match(r"(\d+)\.(\d+)", self.versions.get(package) or "")
        return numbers is not None and tuple(map(int, numbers.groups())) < least


def ask(python: str, imports: Iterable[str], seconds: float = TIME_LIMIT) -> Interpreter:
    """It runs in an empty folder, so that nothing in the checkout can be imported in a package's place."""
    path = shutil.which(python)
    if path is None:
        raise DatacheckError(
            "--python {python} is not a program. Name the python that runs the trainer, such as"
            " venv/Scripts/python.exe.",
            python=python,
        )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    timed_out = False
    # A file, unlike a pipe, cannot be held open by a child that outlives the time limit.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty, tempfile.TemporaryFile() as answer:
        try:
            command = [os.path.abspath(path), "-c", _PROBE, *sorted(imports)]
            subprocess.run(
                command,
                cwd=empty,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=answer,
                stderr=subprocess.DEVNULL,
                timeout=seconds,
            )
            failure = Message("it ended without an answer")
        except subprocess.TimeoutExpired:
            failure, timed_out = Message("it did not answer within {seconds:g} s", seconds=seconds), True
        except OSError as error:
            failure = storage.reason(error)
        answer.seek(0)
        facts = _facts(answer.read(2**20))
    if "versions" not in facts:
        raise DatacheckError(
            "Cannot ask {python} about itself: {failure}. Is it the trainer's Python?", python=python, failure=failure
        )
    reason = facts.pop("torch_error", None)
    if "gpus" not in facts:
        facts |= {"timed_out_after": seconds} if timed_out and not reason else {"torch_error": reason or failure}
    return Interpreter(path, **facts)


def _facts(output: bytes) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for line in re.findall(rb"datacheck:(\{.*\})", output):
        with contextlib.suppress(ValueError):
            facts |= json.loads(line)
    return {name: value for name, value in facts.items() if name in Interpreter.__dataclass_fields__ and name != "path"}
