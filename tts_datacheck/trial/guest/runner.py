"""Starts the trainer behind the guards, and decides when to walk its loaders and when to stop."""

from __future__ import annotations

import functools
import importlib
import itertools
import json
import os
import sys
import traceback
from os import _exit as leave  # trainers swallow exceptions, so nothing less would stop them
from typing import Any, Callable, Iterator, NoReturn

from . import devices, landlock, launch, native
from .channel import Channel, TrialJob, describe_error, is_installed, is_own, output_size
from .files import FileHooks
from .overlay import Overlay
from .refusals import Refusals
from .walk import Walker


class TrainerRunner:
    """Loaders are walked at the first weight that is made after them, or at their first use.

    With a second loader the run ends there. With one, the trainer goes on, through an epoch without batches, in case
    it makes its validation loader late.
    """

    def __init__(self, job: TrialJob) -> None:
        self._job, self._channel = job, Channel(job.events)
        self._files = FileHooks(Overlay(job.scratch, self._channel))
        self._walker = Walker(job, self._channel, self._files)
        self._loaders: list[tuple[Any, str]] = []  # each with the code that made it
        self._walked = 0
        self._is_walking = False
        self._iterated: set[int] = set()
        self._read: set[str] = set()

    def run(self) -> NoReturn:
        landlock.forbid_writing_outside(self._job.scratch)
        self._files.on_read = self._note_read
        self._files.install()
        Refusals(self._files, self._channel, self._follow).install()
        launch.keep_in_one_process(self._run_rank)
        lightning = ((name, functools.partial(devices.take_over_lightning, self._finish)) for name in devices.LIGHTNING)
        native.AfterImport([*native.patches(self._files).items(), ("torch", self._patch), *lightning]).install()
        vars(os)["_exit"] = self._quit
        self._channel.send("started")
        self._run_command(self._job.command)

    def _run_command(self, command: list[str]) -> NoReturn:
        self._run_rank(lambda: launch.run(command, self._job.gpus))
        self._quit(0)

    def _follow(self, command: list[str]) -> None:
        if not self._loaders and launch.starts_a_trainer(command):
            self._run_command(command)

    def _run_rank(self, body: Callable[[], None]) -> None:
        """Returns only from a process that had nothing to do with training."""
        known = len(self._loaders)
        try:
            body()
        except SystemExit as stop:
            if stop.code:
                self._quit(stop.code, stop.__context__)
        except launch.NoProgramError as error:
            self._end("unusable", status=str(error))
        except BaseException as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_own(frame.filename)]
            lines = [*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)]
            print("Traceback (most recent call last):\n", *lines, sep="", file=sys.__stderr__)
            self._end("raised", error=describe_error(error))
        if len(self._loaders) > known:
            self._quit(0)

    def _quit(self, status: object, caught: BaseException | None = None) -> NoReturn:
        """Coqui and others catch an exception, print it and quit."""
        if self._is_walking:
            raise SystemExit(status)  # the fault of one item
        self._end("quit", status=str(status), error=describe_error(caught) if isinstance(caught, Exception) else None)

    def _finish(self) -> NoReturn:
        self._end("stopped")

    def _end(self, how: str, **facts: Any) -> NoReturn:
        before_epoch = "model" if self._walked else "start"
        stage = "epoch" if self._iterated else before_epoch
        self._channel.send("ending", how=how, stage=stage, output=output_size(), **facts)
        try:
            self._walk()
        except BaseException:
            traceback.print_exc()
        output_size()
        leave(0)

    def _note_read(self, path: str) -> None:
        if path not in self._read and not is_installed(path):
            self._read.add(path)
            self._channel.send("read", path=path)

    def _walk(self) -> None:
        self._is_walking = True
        for loader, code in self._loaders[self._walked :]:
            self._walker.walk(loader, code)
        self._walked, self._is_walking = len(self._loaders), False

    def _walk_or_finish(self) -> None:
        if len(self._loaders) > 1:
            self._finish()
        self._walk()

    def _patch(self, torch: Any) -> None:
        devices.pretend(torch, self._job.gpus)
        devices.making_tensors_on_cpu().__enter__()
        spawning: Any = importlib.import_module("torch.multiprocessing")
        spawning.spawn = spawning.start_processes = self._spawn
        sys.modules["torch.multiprocessing.spawn"].start_processes = self._spawn  # type: ignore[attr-defined]
        self._patch_loaders(importlib.import_module("torch.utils.data").DataLoader)
        self._before(torch.nn.Module, "register_parameter", self._on_weight)
        self._before(torch.autograd, "backward", self._finish)
        self._before(torch, "save", self._on_save)

    def _spawn(self, fn: Callable[..., None], args: Any = (), *rest: Any, **options: Any) -> None:
        self._run_rank(lambda: fn(0, *args))

    def _before(self, owner: Any, name: str, action: Callable[[], None]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def patched(*arguments: Any, **options: Any) -> Any:
            if not self._is_walking:
                action()
            return original(*arguments, **options)

        setattr(owner, name, patched)

    def _on_weight(self) -> None:
        """Not at the first module, since a collate function or a mel transform may be one."""
        if len(self._loaders) > self._walked:
            self._walk_or_finish()

    def _on_save(self) -> None:
        if self._iterated:  # a checkpoint, which could only fill the scratch folder
            self._finish()

    def _patch_loaders(self, kind: Any) -> None:
        build, iterate = kind.__init__, kind.__iter__

        @functools.wraps(build)
        def build_and_note(loader: Any, *arguments: Any, **options: Any) -> None:
            build(loader, *arguments, **options)
            if not (self._is_walking or _is_making_a_dataset()):
                self._note_loader(loader)

        def first_use(loader: Any) -> Iterator[Any]:
            if self._is_walking or _is_making_a_dataset():  # a loader within a dataset
                loader.num_workers = 0
                return iterate(loader)  # type: ignore[no-any-return]
            if id(loader.dataset) in self._iterated:
                self._finish()
            self._walk_or_finish()
            self._iterated.add(id(loader.dataset))
            return iter(())

        kind.__init__, kind.__iter__ = build_and_note, first_use

    def _note_loader(self, loader: Any) -> None:
        """Libraries make a loader again around the same dataset, and some trainers do so for each epoch."""
        stack = (frame for frame in reversed(traceback.extract_stack()) if not is_own(frame.filename))
        code = "\n".join(f"{frame.name}: {frame.line}" for frame in itertools.islice(stack, 3))
        is_copy = self._iterated or devices.is_library(sys._getframe(2).f_globals.get("__name__", ""))
        if not (is_copy and any(loader.dataset is known.dataset for known, _ in self._loaders)):
            self._loaders.append((loader, code))


def _is_making_a_dataset() -> bool:
    """A loader that is used there fills a cache, as Coqui's does with phonemes, and is none to train with."""
    kind = sys.modules["torch.utils.data"].Dataset
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "__init__")
    return any(isinstance(frame.f_locals.get("self"), kind) for frame in frames)


def main(job_path: str) -> None:
    with open(job_path, encoding="utf-8") as file:
        job = TrialJob(**json.load(file))
    TrainerRunner(job).run()
