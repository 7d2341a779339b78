"""Finds the exceptions in a log, however it was pasted, prefixed or wrapped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from tts_datacheck.core import limits
from tts_datacheck.core.decoding import decode, unify_line_ends
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.trainers import TRAINERS

_LONGEST_LINE, _MOST_FAILURES, _MOST_FRAMES, _MOST_SEQUEL = 4000, 200, 100, 10
_PRELUDE_LINES, PRELUDE_LENGTH = 150, 12_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
# Ranks, timestamps, quote marks, the frame of a rich traceback, and PowerShell's name for the program.
_PREFIX = re.compile(
    r"^(?:[\s>│|`*\ufeff]|\[[^\]]{1,60}\]:?|\d{1,4}: |\d{4}-\d\d-\d\d[ T][\d:.,]{5,20}Z?"
    r"|(?:python3?|torchrun)(?:\.exe)? : ){0,200}"
)
_FRAMES = (
    re.compile(r"""File ["“]?(?P<file>[^"”]{1,500}?)["”]?, line \d+,? in(?: (?P<function>[\w<>*]+)|$)"""),
    re.compile(r"^(?:File )?(?P<file>\S.{0,500}?\.py)(?::\d+,?)? in (?P<function>[\w<>.]+)"),  # IPython and rich
)
_EXCEPTION = re.compile(
    r"^(?:[a-zA-Z_][\w.]*\.)?(?P<name>\w*(?:Error|Exception)|error|SystemExit|KeyboardInterrupt|StopIteration"
    r"|InvalidProtobuf|NoSuchFile|BrokenProcessPool|BadZipFile|Arrow[A-Z]\w+|OfflineModeIsEnabled)"
    r"(?::\s*(?P<message>.*))?$"
)
# What argparse prints before it raises SystemExit. jsonargparse leaves out the program's name.
_USAGE = re.compile(r"^(?:(?:-m )?[\w.-]{1,80}(?: [\w.-]{1,80}){0,3}: )?error: (?P<message>.+)")
# Where a paste lost its line breaks.
_RUN_TOGETHER = re.compile(
    r"(?<=\S) +(?=File \"[^\"]{1,500}\", line|Traceback"
    r" \(most|(?:[a-z_.]{1,60}\.)?[A-Z]\w{0,40}(?:Error|Exception)(?::|$| +Traceback)|KeyboardInterrupt$)"
)
_POINTED = re.compile(r"(?:-+>|❱) *\d+[ │]+(.*)")
_EPOCH = re.compile(r"(?i)\bepoch:? \[?(\d{1,7})\b")
_LIBRARY = re.compile(
    r"(site|dist)-packages|/lib/python|/python\d*/lib/|<frozen|genericpath|(^|/)(torch|scipy|numpy|librosa|pandas)/",
    re.IGNORECASE,
)
_INSTALLED = re.compile(r".*(site|dist)-packages(?=/)")
# Windows words these in the user's language.
_NOT_FOUND = re.compile(r"^(\[WinError [23]\]) (?!The system)[^:]*")
# What follows an exception that was caught. Some trainers print one, and go on with other weights.
_GOES_ON = re.compile(r"During handling of the above|is not in the checkpoint|loaded pretrained")
_WRAPPERS = re.compile(
    r"^(ProcessRaisedException|ChildFailedError):|Caught \w+ in (DataLoader worker|replica|pin memory)"
)


@dataclass(frozen=True)
class Frame:
    file: str  # with forward slashes
    function: str
    code: str = ""

    @property
    def is_library(self) -> bool:
        """Some trainers are installed like any other package."""
        if installed := _INSTALLED.match(self.file):
            patterns = filter(None, (trainer.detect.traces for trainer in TRAINERS.values()))
            return not any(re.search(pattern, self.file[installed.end() :], re.IGNORECASE) for pattern in patterns)
        return bool(_LIBRARY.search(self.file))

    def __str__(self) -> str:
        return f"{self.file}:{self.names[0]} {self.code}"

    @property
    def names(self) -> tuple[str, str, str]:
        """What a gate's `inside` may match. Pasting into Markdown eats the underscores of `__init__`."""
        bare = self.function.strip("*").rpartition(".")[2]
        function = f"__{bare}__" if bare in ("init", "iter", "call", "getitem") else bare
        file = self.file.rpartition("/")[2]
        return function, f"{file}:{function}", file


@dataclass(frozen=True)
class Failure:
    exception: str
    message: str
    frames: tuple[Frame, ...]
    epoch: int | None  # the last that the log named before it
    sequel: str = ""  # the lines after it, where a long message goes on
    was_handled: bool = False  # the program caught it, and went on
    prelude: str = ""  # the lines before it, its traceback included

    @cached_property
    def own_frames(self) -> tuple[Frame, ...]:
        """Those in the user's checkout, innermost last."""
        return tuple(
            frame
            for frame in self.frames
            if not frame.is_library and frame.function not in ("<listcomp>", "<genexpr>", "<lambda>")
        )

    def has_frame(self, pattern: str) -> bool:
        return any(re.search(pattern, str(frame)) for frame in self.frames)

    def __str__(self) -> str:
        return f"{self.exception}: {self.message}".removesuffix(": ")


def decode_log(data: bytes) -> str:
    """A log is often cut off mid-character, or mixes encodings. Its exceptions are ASCII either way."""
    try:
        text = decode(data, Path("the log"), "latin-1").text
    except DatacheckError:
        text = data.replace(b"\0", b"").decode("utf-8", "replace")
    return unify_line_ends(text)


def _lines(text: str) -> Iterator[str]:
    for raw in text.rsplit("\n", limits.LOG_LINES)[-limits.LOG_LINES :]:
        if "DEBUG:" in raw[:40]:
            continue
        line = _COLOUR.sub("", raw[:_LONGEST_LINE]).rstrip(" \t│|`").removesuffix("**")
        for piece in _RUN_TOGETHER.split(line) if "Traceback (" in line or ", line " in line else (line,):
            yield _PREFIX.sub("", piece)


def plain_text(log: str) -> str:
    """The log without colours and without what stands before each line."""
    return "\n".join(_lines(log))


def failures(text: str) -> list[Failure]:
    """Each distinct exception, in order, without those that only wrap another."""
    found: dict[tuple[str, str, tuple[Frame, ...]], Failure] = {}
    lines, epoch = list(_lines(text)), None
    frames: list[Frame] = []
    callers: list[Frame] = []  # of a worker, whose own traceback follows
    has_usage = "usage: " in text
    for index, line in enumerate(lines):
        if ".py" in line and (frame := _frame(line, lines[index + 1 : index + 8])):
            frames = [*frames[-_MOST_FRAMES:], frame]
        elif "Traceback (most recent" in line:
            frames, callers = callers, []
        elif failure := _failure(lines, index, tuple(frames), epoch, has_usage):
            if (
                not _WRAPPERS.search(line.rpartition("spawn.")[2].rpartition("errors.")[2])
                and len(found) < _MOST_FAILURES
            ):
                found.setdefault((failure.exception, failure.message[:60], failure.frames[-1:]), failure)
            frames, callers = [], frames if "Caught " in line else []
        elif "poch" in line and (numbers := _EPOCH.findall(line)):
            epoch = int(numbers[-1])
    return list(found.values())


def _failure(
    lines: list[str], index: int, frames: tuple[Frame, ...], epoch: int | None, has_usage: bool
) -> Failure | None:
    line = lines[index]
    if "error: " in line and (match := _USAGE.match(line)) and (has_usage or ".py: error" in line):
        return Failure("SystemExit", _message(match["message"], lines[index + 1 : index + 3]), (), epoch)
    if (match := _EXCEPTION.match(line)) is None:
        return None
    following = lines[index + 1 : index + _MOST_SEQUEL]
    message = _NOT_FOUND.sub(r"\1 The system cannot find the path", _message(match["message"] or "", following[:2]))
    sequel = _sequel(following)
    prelude = "\n".join(lines[max(index - _PRELUDE_LINES, 0) : index])[-PRELUDE_LENGTH:]
    return Failure(match["name"], message, frames, epoch, sequel, bool(_GOES_ON.search(sequel)), prelude)


def _frame(line: str, following: list[str]) -> Frame | None:
    match = next(filter(None, (pattern.search(line) for pattern in _FRAMES)), None)
    if match is None:
        return None
    # IPython and rich show several lines, and point at one.
    shown = takewhile(lambda later: not any(pattern.search(later) for pattern in _FRAMES), following)
    pointed = (found[1] for later in shown if (found := _POINTED.match(later)))
    code = next(pointed, None) or line[match.end() :].strip() or "".join(following[:1])
    is_code = not (_EXCEPTION.match(code) or code.startswith(("File ", "(")))
    function = match["function"] or "<module>"  # which Markdown takes for a tag, and hides
    return Frame(match["file"].replace("\\", "/"), function, code if is_code else "")


def _message(start: str, following: list[str]) -> str:
    """PowerShell breaks long lines, and torch puts some details on the next."""
    if len(start) < 50 and not start.endswith(":"):
        return start.strip()
    rest = []
    for line in following:
        if not line or _EXCEPTION.match(line) or line.startswith(("Traceback", "File ", "During", "The above")):
            break
        rest.append(line)
    return " ".join([start.strip(), *rest])


def _sequel(following: list[str]) -> str:
    lines = takewhile(lambda line: not (_EXCEPTION.match(line) or "Traceback (" in line), following)
    return " ".join(lines)[:_LONGEST_LINE]
