"""What a dry run does not do at all: use the network, start a program that might write, or get past the overlay."""

from __future__ import annotations

import os
import re
import shlex
import socket
import subprocess
import sys
from typing import Any, Callable

from .channel import Channel, RefusedError
from .files import Files, absolute, replace

_NETWORK = re.compile(r"socket\.(connect|bind|send|getaddrinfo|gethostby|getnameinfo)")
_PROCESSES = ("os.exec", "os.spawn", "os.fork", "os.forkpty", "os.kill", "os.killpg", "os.startfile")
# With how many of the first arguments are paths that change.
_CHANGES = {"os.remove": 1, "os.rmdir": 1, "os.mkdir": 1, "os.truncate": 1, "os.rename": 2, "os.link": 2}
_ONLY_ANSWER = {"ffprobe", "soxi", "ldconfig", "uname", "nvidia-smi", "fc-list", "ver", "lscpu", "sysctl", "which"}
_GIT_QUESTIONS = {"rev-parse", "describe", "log", "show", "status", "diff", "--version", "version"}
# jsonargparse, and so Lightning's command line, starts a second Python to learn its search path.
_PYTHON_QUESTION = re.compile(r"import(,? (sys|json|site|sysconfig|platform))+; ?print\([\w.()]+\)")
_TO_A_PIPE = ("-", "pipe:", "pipe:1")
_SHELL_SYNTAX = re.compile(r"[;&|<>`\n]|\$\(")


def words_of(command: Any) -> list[str]:
    if isinstance(command, (str, bytes, os.PathLike)):
        return [word.strip('"') for word in shlex.split(os.fsdecode(command), posix=os.name != "nt")]
    return [os.fsdecode(word) for word in command]


def program_of(words: list[str]) -> str:
    return re.sub(r"\.exe$", "", os.path.basename(words[0]).lower()) if words else ""


class Refusals:
    def __init__(self, files: Files, channel: Channel, follow: Callable[[list[str]], None]) -> None:
        """`follow` is shown every other command first. It does not return if it takes that for the real trainer."""
        self._files, self._channel, self._follow = files, channel, follow

    def install(self) -> None:
        start = subprocess.Popen.__init__

        def checked(process: Any, args: Any, *rest: Any, **options: Any) -> None:
            process._child_created = False  # its finaliser asks
            start(process, self._allowed(args), *rest, **options)

        subprocess.Popen.__init__ = checked  # type: ignore[assignment,method-assign]
        replace(os, "system", self._system)
        # Trainers bind a socket only to learn of a free port for their process group.
        for name, answer in (("bind", None), ("listen", None), ("getsockname", ("127.0.0.1", 29500))):
            setattr(socket.socket, name, lambda *arguments, answer=answer: answer)
        sys.addaudithook(self._audit)

    def refuse(self, what: str) -> RefusedError:
        self._channel.send("refused", what=what)
        return RefusedError(what)

    def _system(self, original: Callable[[Any], int], command: Any) -> int:
        try:
            return original(self._allowed(command))
        except RefusedError:
            return 1  # as for any command that fails

    def _allowed(self, command: Any) -> Any:
        words, is_line = words_of(command), isinstance(command, (str, bytes))
        if not (is_line and _SHELL_SYNTAX.search(os.fsdecode(command))):
            if self._writes_nothing(words):
                return command if is_line else self._with_places(words)
            self._follow(words)
        raise self.refuse(f"start {program_of(words)}")

    def _writes_nothing(self, words: list[str]) -> bool:
        program, arguments = program_of(words), words[1:]
        if words[:2] == [sys.executable, "-c"]:
            return len(words) == 3 and bool(_PYTHON_QUESTION.fullmatch(words[2]))
        if program == "git":
            return arguments == ["branch"] or bool(_GIT_QUESTIONS.intersection(arguments[:1]))
        if program in ("espeak", "espeak-ng"):
            return not any(word.startswith(("-w", "--phonout", "--compile")) for word in arguments)
        if program in ("ffmpeg", "sox"):
            others = [word for before, word in zip(words, arguments) if before != "-i"]
            is_free = (word in _TO_A_PIPE or self._files.overlay.is_free(os.path.abspath(word)) for word in others)
            return len(arguments) < 2 or any(list(is_free)[program == "sox" :])
        return program in _ONLY_ANSWER

    def _with_places(self, words: list[str]) -> list[str]:
        """A decoder's inputs count as read, and may be files that the trainer has just written."""
        return [
            self._files.for_reading(word) if before == "-i" and word not in _TO_A_PIPE else word
            for before, word in zip(["", *words], words)
        ]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The backstop, for code that holds a function from before the patches."""
        if event == "open":
            changed = arguments[:1] if arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else ()
        elif _NETWORK.match(event):
            raise self.refuse("use the network")
        elif event in _PROCESSES:
            raise self.refuse("start or signal other processes")
        else:
            changed = arguments[: _CHANGES.get(event, 0)]
        for path in filter(None, map(absolute, changed)):
            if not self._files.overlay.is_free(path):
                raise self.refuse(f"change {path}")
