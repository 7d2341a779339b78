"""What a trial run does not do at all: use the network, start a program that might write, or get past the overlay."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import socket
import subprocess
import sys
import threading
from typing import Any, Callable, Iterator

from . import programs
from .channel import Channel, RefusedError
from .files import WRITING, FileHooks, absolute, replace
from .programs import UnknownCommandError, is_line

_NETWORK = re.compile(r"socket\.(connect|bind|send|getaddrinfo|gethostby|getnameinfo)")
_PROCESSES = ("os.exec", "os.spawn", "os.fork", "os.forkpty", "os.kill", "os.killpg", "os.startfile")
_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "_winapi.CreateProcess")
# With the arguments that are paths that change.
_CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.truncate", "os.chmod", "os.chown", "os.utime"), slice(1)),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), slice(2)),
}
_NO_DATABASE = re.compile(r":memory:|file:.*(:memory:|mode=(ro|memory)\b)")


class Refusals:
    def __init__(self, files: FileHooks, channel: Channel, follow: Callable[[list[str]], None]) -> None:
        """`follow` is shown every other command first. It does not return if it takes that for the real trainer."""
        self._files, self._channel, self._follow = files, channel, follow
        self._thread = threading.local()

    def install(self) -> None:
        start = subprocess.Popen.__init__

        def checked(process: Any, *given: Any, **options: Any) -> None:
            process._child_created = False  # its finaliser asks
            call = inspect.signature(start).bind(process, *given, **options)
            how = {name: call.arguments.get(name) for name in ("shell", "executable", "cwd")}
            call.arguments["args"] = self._vet(call.arguments["args"], **how)
            with self._starting():
                start(*call.args, **call.kwargs)

        subprocess.Popen.__init__ = checked  # type: ignore[assignment,method-assign]
        replace(os, "system", self._system)
        # Trainers bind a socket only to learn of a free port for their process group.
        for name, answer in (("bind", None), ("listen", None), ("getsockname", ("127.0.0.1", 29500))):
            setattr(socket.socket, name, lambda *arguments, answer=answer: answer)
        sys.addaudithook(self._audit)

    def refuse(self, what: str) -> RefusedError:
        self._channel.send("refused", what=what)
        return RefusedError(what)

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        self._thread.is_checked = True
        try:
            yield
        finally:
            self._thread.is_checked = False

    def _system(self, original: Callable[[Any], int], command: Any) -> int:
        try:
            self._vet(command, shell=True)
        except RefusedError:
            return 1  # as for any command that fails
        with self._starting():
            return original(command)

    def _vet(self, args: Any, shell: Any, executable: Any = None, cwd: Any = None) -> Any:
        """The command to run in its place. The arguments are Popen's."""
        folder = os.fsdecode(cwd or ".")
        commands: list[list[str]] = []
        try:
            commands = _commands(args, shell)
            if executable and not shell:
                raise UnknownCommandError
            if not (shell or is_line(args)):
                return self._with_places(commands[0], folder)
            for words in commands:
                self._require_no_places(words, folder)
        except UnknownCommandError:
            if len(commands) == 1:
                self._follow(commands[0])
            raise self.refuse(f"start {_name_of(args)}") from None
        return args

    def _with_places(self, words: list[str], folder: str) -> list[str]:
        """A program reads and writes through the overlay, as the trainer does."""
        files, placed = programs.file_arguments(words), list(words)
        for positions, place in ((files.read, self._files.for_reading), (files.written, self._files.for_writing)):
            for index in positions:
                path = os.path.abspath(os.path.join(folder, words[index]))
                placed[index] = words[index] if (found := place(path)) == path else found
        return placed

    def _require_no_places(self, words: list[str], folder: str) -> None:
        """A line is run as it stands, so it may write only where that does no harm."""
        files = programs.file_arguments(words)
        paths = [os.path.abspath(os.path.join(folder, word)) for word in words]
        if not all(self._files.overlay.is_free(paths[index]) for index in files.written):
            raise UnknownCommandError
        if any(self._files.for_reading(paths[index]) != paths[index] for index in files.read):
            raise UnknownCommandError

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The backstop, for code that holds a function from before the patches."""
        if event == "open":
            changed = arguments[:1] if arguments[2] & WRITING else ()
        elif event == "sqlite3.connect":
            changed = () if _NO_DATABASE.match(os.fsdecode(arguments[0])) else arguments[:1]
        elif _NETWORK.match(event):
            raise self.refuse("use the network")
        elif event in _PROCESSES or (event in _STARTS and not getattr(self._thread, "is_checked", False)):
            raise self.refuse("start or signal other processes")
        else:
            changed = arguments[_CHANGES.get(event, slice(0))]
        for path in filter(None, map(absolute, changed)):
            if not self._files.overlay.is_free(path):
                raise self.refuse(f"change {path}")


def _commands(args: Any, shell: bool) -> list[list[str]]:
    """What Popen would run: several commands, if a shell joins them by pipes."""
    if not shell:
        return [[os.fsdecode(args)] if is_line(args) and os.name != "nt" else programs.words_of(args)]
    if is_line(args):
        return programs.pipeline(os.fsdecode(args))
    words = programs.words_of(args)
    return programs.pipeline(subprocess.list2cmdline(words) if os.name == "nt" else words[0])


def _name_of(args: Any) -> str:
    if not is_line(args):
        return programs.program_of(programs.words_of(args))
    return programs.program_of([word.strip('"') for word in re.findall(r'"[^"]*"|\S+', os.fsdecode(args))])
