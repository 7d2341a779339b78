"""The command lines that are understood well enough to run. One unknown word is enough to refuse a command."""

from __future__ import annotations

import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from typing import Any, Callable

# jsonargparse, and so Lightning's command line, starts a second Python to learn its search path.
_PYTHON_QUESTION = r"import(,? (sys|json|site|sysconfig|platform))+; ?print\([\w.()]+\)"
_GIT_OPTION = (
    r"-\w{1,2}|--(short|abbrev[\w-]*|tags|always|dirty|long|show-\w+|is-[\w-]+|git-dir|verify|porcelain|format|pretty"
    r"|date|oneline|stat|name-only|quiet|cached|no-[\w-]+|untracked-files|max-count|match|)(=.*)?"
)
# Programs that only answer. The pattern is for their arguments, each of which ends in a line break.
_QUESTIONS = {
    **dict.fromkeys(("cat", "fc-list", "lscpu", "soxi", "uname", "ver", "which"), r"(?s).*"),
    "git": rf"branch\n|(rev-parse|describe|log|show|status|diff|--version|version)\n(([^-\n].*|{_GIT_OPTION})\n)*",
    "ldconfig": r"-p\n",
    "nvidia-smi": r"((-[Lqxi]|\d+|--(list-gpus|query[\w-]*|format|id)(=.*)?)\n)*",
    "sysctl": r"((-[an]|[\w.]+)\n)*",
}
_PIPE = re.compile(r"-|(cache:)?pipe:\d?")
_PROTOCOL = re.compile(r"[a-z][a-z\d+]+[:,]")  # longer than a drive's letter

_FFMPEG_FILTER = (
    r"(aresample|aformat|volume|volumedetect|loudnorm|dynaudnorm|atrim|asetpts|asetrate|atempo|apad|afade|anull|areverse"
    r"|pan|highpass|lowpass|silenceremove|silencedetect|rubberband)(=(?!.*file)[^,;\[\]\\']*)?"
)
_FFMPEG_FLAGS = (
    r"-(y|n|vn|sn|dn|nostdin|nostats|hide_banner|bitexact|version|formats|codecs|encoders|decoders|pretty|count_\w+"
    r"|xerror|copyts|(no)?accurate_seek|show_(format|streams|packets|frames|error|chapters))"
)
# By option, what its value may be.
_FFMPEG_OPTIONS = {
    r"-(f|format)": r"[suf]\d+([lb]e)?|wav|w64|flac|ogg|opus|mp[34]|m4a|mov|aac|adts|aiff|matroska|webm|(mu|a)law|null",
    r"-(af|filter:a)": rf"{_FFMPEG_FILTER}(, ?{_FFMPEG_FILTER})*",
    r"-(v|loglevel|threads|ss|t|to|ac|ar|ab|acodec|sample_fmt|map|map_metadata|fflags|flags|resampler|read_ahead_limit"
    r"|channel_layout|analyzeduration|probesize|strict|async|err_detect|(c|codec|b|q|frames)(:a(:\d)?)?"
    r"|of|print_format|show_entries|select_streams)": r".*",
}
_SOX_FLAGS = r"-([DGRLBmMqSx]|V\d?|[bcr]\d+k?)|--(norm(=.*)?|guard|no-\w+|ignore-length|(single|multi)-threaded)"
_SOX_OPTIONS = {
    r"-t|--type": r"raw|wav|wavpcm|flac|ogg|vorbis|mp3|sph|aiff|sox|[suf]\d+",
    r"-[bcervC]|--(bits|channels|encoding|rate|volume|endian|combine|compression|buffer)": r".*",
}
_SOX_EFFECT = (
    r"rate|channels|remix|trim|pad|gain|norm|vol|speed|tempo|pitch|silence|reverse|dither|fade|highpass|lowpass|sinc"
    r"|bandpass|bandreject|equalizer|bass|treble|reverb|compand|dcshift|vad|stat|stats"
)
_SOX_PARAMETER = r"[-+=]?[\d.][\d.:,-]*(?i:[a-z]{0,2})%?|-?[a-zA-Z]?|amplitude|power|dB"
_ESPEAK_FLAGS = r"-[qxXmz]+|-[vbspagkl].+|--(ipa|stdin|stdout|sep|tie|voices|version|punct|path|pho)(=.*)?"
_ESPEAK_OPTIONS = {r"-[vbspagklf]": r".*"}

# What a shell takes as it stands. Anything else that it would expand or act on is refused.
_QUOTED = re.compile(r'"[^"%]*"' if os.name == "nt" else r"""\\.|'[^']*'|"[^"$`\\]*\"""")
_SYNTAX = re.compile(r'[&<>^%"\n]|\|\|' if os.name == "nt" else r"""[;&<>`$*?\[{("'\\\n]|\|\|""")
_TO_NOWHERE = re.compile(rf"(?<=\s)(2>&1|[12]?> ?(?i:{re.escape(os.devnull)}))(?=\s|$)")


class UnknownCommandError(Exception):
    """The command may write, for all that is known of it."""


@dataclass
class FileArguments:
    """Which words of a command name files, by their positions."""

    read: list[int] = field(default_factory=list)
    written: list[int] = field(default_factory=list)


def is_line(command: Any) -> bool:
    """As opposed to a list of words."""
    return isinstance(command, (str, bytes, os.PathLike))


def words_of(command: Any) -> list[str]:
    if is_line(command):
        try:
            return [word.strip('"') for word in shlex.split(os.fsdecode(command), posix=os.name != "nt")]
        except ValueError as error:  # an open quotation
            raise UnknownCommandError from error
    return [os.fsdecode(word) for word in command]


def program_of(words: list[str]) -> str:
    return re.sub(r"\.exe$", "", os.path.basename(words[0]).lower()) if words else ""


def is_python(word: str) -> bool:
    return bool(re.fullmatch(r"py|python[\d.]*w?", program_of([word])))


def pipeline(line: str) -> list[list[str]]:
    """The commands of a line for the shell, which may join them only by pipes."""
    unquoted = _QUOTED.sub(lambda quoted: "x" * len(quoted[0]), line)
    for redirection in _TO_NOWHERE.finditer(unquoted):
        start, end = redirection.span()
        line, unquoted = (text[:start] + " " * (end - start) + text[end:] for text in (line, unquoted))
    if _SYNTAX.search(unquoted):
        raise UnknownCommandError
    return [words_of(line[slice(*stage.span())]) for stage in re.finditer(r"[^|]+", unquoted)]


def file_arguments(words: list[str]) -> FileArguments:
    program = program_of(words)
    if program in _PARSERS:
        return _PARSERS[program](words)
    if words[:2] == [sys.executable, "-c"] and re.fullmatch(_PYTHON_QUESTION, "\n".join(words[2:])):
        return FileArguments()
    if program in _QUESTIONS and re.fullmatch(_QUESTIONS[program], "".join(f"{word}\n" for word in words[1:])):
        return FileArguments()
    raise UnknownCommandError


def _operands(words: list[str], flags: str, options: dict[str, str]) -> list[int]:
    """The positions of the words that are neither an option nor its value."""
    found, rest = [], iter(range(1, len(words)))
    for index in rest:
        word = words[index]
        values = next((values for name, values in options.items() if re.fullmatch(name, word)), None)
        if values is not None:
            if not re.fullmatch(values, words[next(rest, index)]):
                raise UnknownCommandError
        elif word == "-" or not word.startswith("-"):
            found.append(index)
        elif not re.fullmatch(flags, word):
            raise UnknownCommandError
    return found


def _files(words: list[str], positions: list[int]) -> list[int]:
    files = [index for index in positions if not _PIPE.fullmatch(words[index])]
    if any(_PROTOCOL.match(words[index]) for index in files):
        raise UnknownCommandError
    return files


def _ffmpeg(words: list[str]) -> FileArguments:
    """Every word that belongs to no option is an output."""
    outputs = _operands(words, _FFMPEG_FLAGS, {**_FFMPEG_OPTIONS, "-i": ".*"})
    inputs = [index + 1 for index, word in enumerate(words[:-1]) if word == "-i"]
    return FileArguments(_files(words, inputs), _files(words, outputs))


def _ffprobe(words: list[str]) -> FileArguments:
    return FileArguments(_files(words, _operands(words, f"{_FFMPEG_FLAGS}|-i", _FFMPEG_OPTIONS)))


def _sox(words: list[str]) -> FileArguments:
    """The last file before the effects is the output. No effect's name has a dot or a slash, as a file's must here."""
    if words[1:2] in ([], ["--i"], ["--info"], ["--version"], ["-h"], ["--help"]):
        return FileArguments()
    end = next((index for index, word in enumerate(words) if index and re.fullmatch(_SOX_EFFECT, word)), len(words))
    named = ["-" if word in ("-n", "--null", "-p") else word for word in words[:end]]
    operands = _operands(named, _SOX_FLAGS, _SOX_OPTIONS)
    are_files = all(re.fullmatch(r"-|(?!\|).*[./\\].*", named[index]) for index in operands)
    if not (are_files and all(re.fullmatch(f"{_SOX_EFFECT}|{_SOX_PARAMETER}", word) for word in words[end:])):
        raise UnknownCommandError
    return FileArguments(_files(named, operands[:-1]), _files(named, operands[-1:]))


def _espeak(words: list[str]) -> FileArguments:
    _operands(words[: words.index("--")] if "--" in words else words, _ESPEAK_FLAGS, _ESPEAK_OPTIONS)
    return FileArguments()


_PARSERS: dict[str, Callable[[list[str]], FileArguments]] = {
    "ffmpeg": _ffmpeg,
    "ffprobe": _ffprobe,
    "sox": _sox,
    "espeak": _espeak,
    "espeak-ng": _espeak,
}
