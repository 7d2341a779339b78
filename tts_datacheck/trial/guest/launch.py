"""Runs a command as Python or a launcher would, but all in this process: the guards would not follow it elsewhere."""

from __future__ import annotations

import concurrent.futures
import importlib.metadata
import importlib.util
import multiprocessing.context
import multiprocessing.dummy
import multiprocessing.pool
import multiprocessing.process
import os
import re
import runpy
import sys
import threading
from typing import Any, Callable

from .programs import is_python, program_of

_LAUNCHERS = ("torchrun", "accelerate", "deepspeed")
_LAUNCHER_MODULES = ("torch.distributed.run", "torch.distributed.launch", "accelerate.commands.launch")


class NoProgramError(Exception):
    """The command names nothing that this Python can run."""


def starts_a_trainer(words: list[str]) -> bool:
    """Web UIs and wrappers start the real script as a child."""
    is_ours = bool(words) and (is_python(words[0]) or program_of(words) in _LAUNCHERS)
    names = [os.path.basename(word) for before, word in zip(words, words[1:]) if before == "-m" or word.endswith(".py")]
    return is_ours and any(re.search("train|finetun", name) for name in names)


def run(command: list[str], gpus: int) -> None:
    words = _without_launcher(_without_python(command), gpus)
    if words[0] == "-m":
        sys.path.insert(0, os.getcwd())
        sys.argv = words[1:]
        if not importlib.util.find_spec(words[1].partition(".")[0]):
            raise NoProgramError(f"there is no module {words[1]}")
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    elif words[0].endswith((".py", ".pyw")):
        if not os.path.isfile(words[0]):
            raise NoProgramError(f"there is no {words[0]}")
        sys.path.insert(0, os.path.dirname(os.path.realpath(words[0])))
        sys.argv = words
        runpy.run_path(os.path.abspath(words[0]), run_name="__main__")
    else:
        sys.argv = words
        sys.exit(_installed_program(program_of(words))())


def _without_python(words: list[str]) -> list[str]:
    """Nor its own options, such as -u."""
    words = words[1:] if is_python(words[0]) else words
    while words and words[0].startswith("-") and words[0] not in ("-m", "-c"):
        words = words[2:] if words[0] in ("-W", "-X") else words[1:]
    if not words or words in (["-m"],) or words[0] == "-c":
        raise NoProgramError("the command names no script")
    return words


def _without_launcher(words: list[str], gpus: int) -> list[str]:
    launcher = words[1] if words[0] == "-m" else program_of(words)
    if launcher not in (*_LAUNCHERS, *_LAUNCHER_MODULES):
        return words
    if not launcher.startswith("accelerate"):  # which would take these for a call to join a group of CPUs
        ranks = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": str(gpus), "LOCAL_WORLD_SIZE": str(gpus)}
        os.environ.update(ranks, MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
    for index, word in list(enumerate(words))[1:]:
        if word.endswith(".py"):
            return words[index:]
        if word in ("-m", "--module") and words[index + 1 :]:
            return ["-m", *words[index + 1 :]]
    raise NoProgramError(f"{launcher} is given no script")


def _installed_program(name: str) -> Any:
    for package in importlib.metadata.distributions():
        for entry in package.entry_points:
            if entry.group == "console_scripts" and entry.name.lower() == name:
                return entry.load()
    raise NoProgramError(f"{name} is neither a Python script nor a program that is installed in this Python")


class _Manager:
    """Within one process, plain containers are shared already."""

    def __getattr__(self, name: str) -> Any:
        return getattr(multiprocessing.dummy, name)

    def __enter__(self) -> _Manager:
        return self

    def __exit__(self, *details: object) -> None:
        pass


def _pool(processes: int | None = None, initializer: Any = None, initargs: Any = (), *rest: Any, **_: Any) -> Any:
    return multiprocessing.pool.ThreadPool(1, initializer, initargs)


class _Executor(concurrent.futures.ThreadPoolExecutor):
    def __init__(
        self, max_workers: Any = None, mp_context: Any = None, initializer: Any = None, initargs: Any = (), **_: Any
    ) -> None:
        super().__init__(1, initializer=initializer, initargs=initargs)


def keep_in_one_process(run_rank: Callable[[Callable[[], None]], None]) -> None:
    """`run_rank` is given the body of each process that the trainer starts and waits for."""

    def start(process: Any) -> None:
        if process.daemon:  # a helper, which may never return
            threading.Thread(target=process.run, daemon=True).start()
        else:
            run_rank(process.run)

    process: Any = multiprocessing.process.BaseProcess
    process.start = start
    process.join = process.terminate = process.kill = lambda *arguments, **options: None
    process.exitcode = 0
    for name, stand_in in (("Pool", _pool), ("Manager", _Manager)):
        setattr(multiprocessing.context.BaseContext, name, staticmethod(stand_in))
        setattr(multiprocessing, name, stand_in)
    vars(concurrent.futures)["ProcessPoolExecutor"] = _Executor
