"""Runs a command in this process, as Python itself or a launcher would have."""

from __future__ import annotations

import importlib.abc
import importlib.metadata
import importlib.util
import os
import re
import runpy
import sys
from typing import Any, Callable, Iterable

from .programs import program_of

_LAUNCHERS = ("torchrun", "accelerate", "deepspeed")
_LAUNCHER_MODULES = ("torch.distributed.run", "torch.distributed.launch", "accelerate.commands.launch")
_PYTHON = re.compile(r"py|python[\d.]*w?")


class NoProgramError(Exception):
    """The command names nothing that this Python can run."""


def is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(program_of([word])))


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


class AfterImport(importlib.abc.MetaPathFinder):
    """Patches a module once the trainer has imported it, since scripts set variables before they do."""

    def __init__(self, patches: Iterable[tuple[str, Callable[[Any], None]]]) -> None:
        self._patches = list(patches)
        self._finding: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        for name in {name for name, _ in self._patches} & sys.modules.keys():
            self._patch(sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self._finding or all(name != wanted for wanted, _ in self._patches):
            return None
        self._finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            spec.loader = _PatchingLoader(spec.loader, self._patch)
        return spec

    def _patch(self, module: Any) -> None:
        for name, patch in self._patches:
            if name == module.__name__:
                patch(module)


class _PatchingLoader:
    """A loader may serve many modules, as that of a zip file does, so it is wrapped and not changed."""

    def __init__(self, loader: Any, patch: Callable[[Any], None]) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)
