"""Finds every message in the source.

A fixed sentence is a plain string, so any text of two words or more counts, unless its place shows that it is for a
program. A single word counts only where the code says that people read it, as `Message("rows")` does.
"""

import ast
import re
from functools import cache
from pathlib import Path
from typing import get_args

import jinja2
import tomlkit

import tts_datacheck
from tts_datacheck.cli import datacheck
from tts_datacheck.cli.help import paragraphs
from tts_datacheck.core import results, words
from tts_datacheck.core.messages import Joined
from tts_datacheck.core.options import FixOptions, Kind, ScanOptions
from tts_datacheck.report import catalogue, wording
from tts_datacheck.rules import RULES
from tts_datacheck.scanning.survey import CandidateKind

PACKAGE = Path(tts_datacheck.__file__).parent
PROSE = re.compile(r"[A-Za-z]{2} | [A-Za-z]{2}")
_READ_BY_PEOPLE = re.compile(PROSE.pattern + r"|^[A-Z][a-z]+[.:] ?$")
_MESSAGES = {"Message", "as_message", "localised", "DatacheckError", "ModelUnavailableError"}
# Their texts are patterns, code, or the trainer's own words.
_FOR_PROGRAMS = re.compile(
    r"compile|search|(full)?match|sub|find(all|iter)|contains(_any)?|extract(_all)?|replace_(all|many)|count_matches"
    r"|(starts|ends)_?with|remove(pre|suf)fix|r?partition|split|[lr]?strip(_chars)?|maketrans|TypeVar|execute"
    r"|_controls|(Type|Attribute|Runtime)Error"
)
_CODE = re.compile(
    r"\\|\(\?|\.\*|\(\w[^()]*\|[^()]*\)|^[|^<#]"  # patterns and markup
    r"|^\s*import |^os\.path| \| None$|^\w+\[.*\]$|^\w+(Error|Exception): "  # Python
)
_NAMES = re.compile(r"--[a-z-]+|(bold|dim)( [a-z]+)?|[a-z_ ]+_[a-z]+ [a-z_ ]+_[a-z_ ]+|( ?[a-z]{2}\b){9,}")
_KEYWORDS_FOR_PROGRAMS = {"symptom", "epilog", "says", "inside", "metavar"}
_OF_THE_SYSTEM = (  # as `storage.reason` words them
    "no such file or directory",
    "permission denied",
    "no space left on device",
    "read-only file system",
    "file name too long",
    "is a directory",
    "not a directory",
    "address already in use",
)
_OF_THE_GUEST = (  # what a trial run refuses
    "A trial run does not {refused}",
    "use the network",
    "use a GPU",
    "let native code write a file",
    "start or signal other processes",
    "start {program}",
    "change {path}",
)


def called(node):
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


@cache
def modules():
    """The guest and start.py run in the trainer's Python, where there is no catalogue."""
    paths = sorted(path for path in PACKAGE.rglob("*.py") if "guest" not in path.parts and path.name != "start.py")
    return {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes()) for path in paths}


def _texts(node):
    if isinstance(node, ast.IfExp):
        return _texts(node.body) + _texts(node.orelse)
    return [node.value] if is_text(node) else []


def _counted(noun):
    return words.count(2, noun).forms


def _in_python(node):
    name = called(node)
    if is_text(node):
        yield from [node.value] if _READ_BY_PEOPLE.search(node.value) and not _CODE.search(node.value) else []
    elif _is_for_programs(node):
        return
    elif name == "Plural" and all(map(is_text, node.args[:2])):
        yield node.args[0].value, node.args[1].value
        for child in (*node.args[2:], *node.keywords):
            yield from _in_python(child)
    else:
        if name in _MESSAGES and node.args:
            yield from _texts(node.args[0])
        if name in ("Joined", "phrases"):
            yield from _texts(node.args[0])
        if name in ("count", "counted") and len(node.args) == 2 and (nouns := _texts(node.args[1])):
            yield from map(_counted, nouns)
            yield from _in_python(node.args[0])
            return
        for child in ast.iter_child_nodes(node):
            yield from _in_python(child) if not _FOR_PROGRAMS.fullmatch(name or "") or _holds_message(child) else []


def _is_for_programs(node):
    if isinstance(node, ast.Expr):
        return is_text(node.value)  # a docstring
    if isinstance(node, ast.keyword):
        return node.arg in _KEYWORDS_FOR_PROGRAMS
    return isinstance(node, ast.JoinedStr | ast.Compare | ast.Assert | ast.arg)


def _holds_message(node):
    return any(called(item) in _MESSAGES for item in ast.walk(node))


def _in_template(text):
    for call in jinja2.Environment().parse(text).find_all(jinja2.nodes.Call):
        name = getattr(call.node, "name", None) or getattr(call.node, "attr", None)
        texts = [item.value for item in call.args if isinstance(item, jinja2.nodes.Const)]
        if name in ("_", "Message"):
            yield from texts
        elif name == "count":
            yield from map(_counted, texts)


def _in_errors(text):
    for entries in tomlkit.parse(text).unwrap().values():
        yield from entries.values() if isinstance(entries, dict) else []  # what each tensor's size stands for
        for entry in entries if isinstance(entries, list) else []:
            yield from (entry[key] for key in ("summary", "advice", "says", "kind") if key in entry)


def _single_words():
    for option in (ScanOptions.declared() | FixOptions.declared()).values():
        yield from (option.label, option.otherwise)
    yield from (item.value for kind in (Kind, CandidateKind, results.Origin, results.Action) for item in kind)
    yield from (*get_args(results.Severity), *get_args(results.Effect))
    yield from (entry.subject for entry in catalogue.entries())
    yield from ("files", "Packing", "Reading", "Transcripts", "stereo", "{}-channel", _counted("item"))
    yield from (*_OF_THE_SYSTEM, *_OF_THE_GUEST)


def _parts(text):
    return [piece for part in text.parts for piece in _parts(part)] if isinstance(text, Joined) else [text]


def _everywhere():
    for name, tree in modules().items():
        yield from ((name, message) for message in _in_python(tree))
    for pattern, read in {"*.html": _in_template, "*.js": wording.templates_in, "*.toml": _in_errors}.items():
        for path in sorted(PACKAGE.rglob(pattern)):
            name = path.relative_to(PACKAGE).as_posix()
            yield from ((name, message) for message in read(path.read_text(encoding="utf-8")))
    yield from (("single words", text) for text in _single_words())
    for rule in RULES.values():
        yield from ((f"rules/{rule.subject}.py", str(text)) for text in (rule.title, *_parts(rule.doc)))
    for command in (datacheck, *datacheck.commands.values()):
        yield from (("cli/commands.py", text) for text in paragraphs(command))


@cache
def messages():
    """Each with the first file that has it. One whose form depends on a count is a pair."""
    found = {}
    for place, message in _everywhere():
        if _is_translatable(message):
            found.setdefault(message, place)
    forms = {form for message in found if isinstance(message, tuple) for form in message}
    return {message: place for message, place in found.items() if message not in forms}


def _is_translatable(message):
    """Words, or punctuation that a language may have its own of."""
    if isinstance(message, tuple):
        return True
    fixed = re.sub(r"{[^{}]*}", "", message)
    return not (_CODE.search(message) or _NAMES.fullmatch(message)) and bool(re.search("[A-Za-z.,:;“(]", fixed))
