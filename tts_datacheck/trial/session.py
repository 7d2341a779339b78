"""Starts the guest in the trainer's Python, and follows it to its end."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.workspace import Progress, Workspace
from tts_datacheck.trial.events import Ending, Error, Item, Seen, decode_event
from tts_datacheck.trial.guest.channel import TrialJob
from tts_datacheck.trial.invocation import Invocation

_BOOT = Path(__file__).with_name("guest") / "boot.py"
_POLL_SECONDS = 0.1
# The guest times items itself. This is for code that holds the interpreter's lock, and for a trainer that goes on.
_PATIENCES, _GRACE_SECONDS = 2, 20
_ENVIRONMENT = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",  # as a console is; files keep the system's code page
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONFAULTHANDLER": "1",
    "CUDA_VISIBLE_DEVICES": "-1",
    "ACCELERATE_USE_CPU": "true",
    "HF_HUB_OFFLINE": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "WANDB_MODE": "disabled",
    "JOBLIB_MULTIPROCESSING": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # or `git status` would write the index
}


def observe(invocation: Invocation, workspace: Workspace) -> Seen:
    with tempfile.TemporaryDirectory(prefix="datacheck-", ignore_cleanup_errors=True) as name:
        scratch = Path(os.path.realpath(name))
        events, log = scratch / "events.jsonl", scratch / "output.log"
        with log.open("ab") as output, events.open("w+b") as incoming:
            process = _start(invocation, scratch, events, output)
            try:
                seen = _follow(process, incoming, invocation, workspace)
            finally:
                process.kill()
                process.wait()
        with log.open("rb") as file:
            seen.log = file.read(limits.LOG_BYTES)
    if not seen.has_started:
        said = words.shortened(seen.printed().rpartition("\n")[2], 200) or Message("it printed nothing")
        raise DatacheckError(
            "{python} cannot do a trial run ({said}). Is it a Python?", python=words.shown(invocation.python), said=said
        )
    return seen


def _start(invocation: Invocation, scratch: Path, events: Path, output: BinaryIO) -> "subprocess.Popen[bytes]":
    job = TrialJob(
        list(invocation.command), str(events), str(scratch), invocation.gpus, invocation.limit, invocation.patience
    )
    (scratch / "job.json").write_text(json.dumps(asdict(job)), encoding="utf-8")
    # As activating the environment would: conda keeps its libraries, and a bundle its ffmpeg, in these.
    home = invocation.python.parent
    path = os.pathsep.join([str(home), str(home / "Library" / "bin"), os.environ.get("PATH", "")])
    try:
        return subprocess.Popen(
            [invocation.python, _BOOT, scratch / "job.json"],
            cwd=invocation.root,
            env=os.environ | _ENVIRONMENT | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)) | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    except OSError as error:
        raise DatacheckError(
            "Cannot start {python}: {reason}.", python=words.shown(invocation.python), reason=storage.reason(error)
        ) from error


def _follow(process: "subprocess.Popen[bytes]", events: BinaryIO, invocation: Invocation, workspace: Workspace) -> Seen:
    """Start-up has no time limit, as some trainers prepare the whole set there."""
    seen, rest, last_heard, meter = Seen(), b"", time.monotonic(), _Meter(workspace)
    while True:
        workspace.stop_if_cancelled()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        *lines, rest = (rest + events.read()).split(b"\n")
        for line in lines:
            seen.note(decode_event(line))
            last_heard = time.monotonic()
        meter.show(seen)
        is_stuck = seen.loaders and time.monotonic() - last_heard > _PATIENCES * invocation.patience + _GRACE_SECONDS
        if process.returncode is not None or is_stuck:
            meter.finish()
            return _explain_silence(seen, process.returncode)


def _explain_silence(seen: Seen, code: int | None) -> Seen:
    """Native code can end Python, or stall it, with no event. `code` is None for a stall."""
    loader = seen.walking
    if loader and loader.loading is not None:
        error = None if code is None else Error("Fatal error", Message("Python ended with code {code}", code=code))
        loader.items[loader.loading] = Item(loader.loading, error=error, flaw=None if error else "hung")
    if seen.ending.how == "died":
        seen.ending = Ending("died", "epoch" if seen.loaders else "start", str(code))
    return seen


class _Meter:
    """One stage for the start, in seconds, then one for each loader."""

    def __init__(self, workspace: Workspace) -> None:
        self._report, self._began = workspace.on_progress, time.monotonic()
        self._last: Progress | None = None

    def show(self, seen: Seen) -> None:
        loader = seen.walking
        if loader and len(loader.items) < loader.plan.planned:
            label = Message("Loader {number}", number=len(seen.loaders))
            now = Progress(label=label, done=len(loader.items), total=loader.plan.planned, unit="rows")
        elif not seen.loaders:  # of unknown length
            seconds = int(time.monotonic() - self._began) + 1
            now = Progress(label="Starting the trainer", done=seconds, total=0, unit="s")
        else:
            self.finish()
            return
        if self._last and self._last.label != now.label:
            self.finish()
        self._last = now
        self._report(now)

    def finish(self) -> None:
        if last := self._last:
            total = last.total or last.done
            self._report(replace(last, done=total, total=total))
        self._last = None
