"""Configs in JSON, YAML and TOML: read generously, noting what the trainer's own parser would refuse."""

import copy
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from tts_datacheck.config import tags
from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.decoding import BOM, decode, unify_line_ends
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.results import Edit

MISSING: Any = object()
# The closing quote is optional, since a path's last backslash hides it, and since a failed match takes quadratic time.
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"?')
_PYTHON_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_JSON_ESCAPE = re.compile(r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})')
# "filelists\train.txt" is valid JSON, with a tab in it.
_PATH_WITH_ESCAPE = re.compile(r'"[^"]*(?<!\\)\\[bfnrt][^"]*\.[A-Za-z]{2,8}"|"[A-Za-z]:\\[^\\].*')


@dataclass(frozen=True)
class Flaw:
    """Something in the file's form. With `raises`, the trainer cannot get past it."""

    what: str
    line: int
    raises: str | None = None


@dataclass(frozen=True)
class Config:
    path: Path
    syntax: str  # json, yaml or toml
    text: str = field(repr=False)
    data: dict[str, Any] = field(repr=False)
    flaws: tuple[Flaw, ...] = ()
    edits: tuple[Edit, ...] = ()  # applied to `data`, but not to `text`
    beneath: "Config | None" = None  # without the values of --set
    line_end: str = "\n"  # as it was saved; `text` has line feeds
    encoding: str = "utf-8"  # to write it in: a code page stays, as the trainer reads it in the machine's own

    def get(self, key: str | tuple[str, ...], default: Any = None) -> Any:
        """A `!ref` is followed."""
        return self._find(key, default, iter(range(limits.CONFIG_DEPTH)))

    def _find(self, key: str | tuple[str, ...], default: Any, references_left: Iterator[int]) -> Any:
        value: Any = self.data
        for name in key.split(".") if isinstance(key, str) else key:
            if isinstance(value, list) and name.isdecimal() and int(name) < len(value):
                value = value[int(name)]
            elif isinstance(value, dict) and name in value:
                value = value[name]
            else:
                return default
            if tags.is_reference(value) and next(references_left, None) is not None:
                value = tags.follow(value, lambda other: self._find(other, None, references_left))
        return value

    def has(self, key: str) -> bool:
        return self.get(key, MISSING) is not MISSING

    def keys(self) -> Iterator[tuple[str, ...]]:
        """Every key of the top level and of its sections."""
        for name, value in self.data.items():
            yield (str(name),)
            if isinstance(value, dict):
                yield from ((str(name), str(inner)) for inner in value)

    def values(self) -> Iterator[tuple[tuple[str, ...], object]]:
        """Each plain value with its key, however deep it lies. An item of a list has its number for a name."""
        waiting: list[tuple[tuple[str, ...], object]] = [((), self.data)]
        for key, value in waiting:
            if isinstance(value, dict | list):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                waiting += [((*key, str(name)), item) for name, item in items]
            else:
                yield key, value

    def line_of(self, key: tuple[str, ...]) -> int | None:
        """Where a key is written: the first mention of its name after that of its section."""
        position = 0
        for name in (name for name in key if not name.isdecimal()):
            pattern = re.compile(rf"""(?<![\w-]){re.escape(name)}["']?\s*[:=.\]]""")
            match = pattern.search(self.text, position)
            if not match:
                return None
            position = match.start()
        return self.text.count("\n", 0, position) + 1

    def overlaid(self, settings: Mapping[str, object]) -> "Config":
        """With the values of --set. They are no `edits` until a repair stores them."""
        edited = self.edited(Edit.of(key, value) for key, value in settings.items())
        return replace(edited, edits=self.edits, beneath=self)

    @property
    def as_saved(self) -> "Config":
        return self.beneath or self

    def edited(self, edits: Iterable[Edit]) -> "Config":
        edits = tuple(edits)
        data = copy.deepcopy(self.data)
        apply_edits(data, edits)
        return replace(self, data=data, edits=self.edits + edits)


def as_config(settings: Mapping[str, object]) -> Config:
    """For asking of --set alone what is asked of a config."""
    return Config(Path(), "json", "", {}).overlaid(settings)


def apply_edits(document: Any, edits: Iterable[Edit]) -> None:
    """Works on dicts, and on the comment-keeping documents of ruamel.yaml and tomlkit."""
    for edit in edits:
        section = document
        for name, following in pairwise(edit.key):
            inner = _item(section, name)
            if not (hasattr(inner, "keys") or (isinstance(inner, list) and following.isdecimal())):
                _put(section, name, [] if following == "0" else {})
            section = _item(section, name)
        _put(section, edit.key[-1], copy.deepcopy(edit.value))


def _item(section: Any, name: str) -> Any:
    return next(iter(section[int(name) :]), None) if isinstance(section, list) else section.get(name)


def _put(section: Any, name: str, value: object) -> None:
    if not isinstance(section, list):
        section[name] = value
    elif int(name) < len(section):
        section[int(name)] = value
    elif int(name) == len(section):
        section.append(value)
    else:
        raise DatacheckError(
            "A setting names item {name} of a list that has {count}. Items count from 0.", name=name, count=len(section)
        )


def read_config(path: Path, encoding: str | None = None) -> Config:
    decoded = decode(storage.read_bytes(path, "config", limits.CONFIG_BYTES), path, encoding)
    text = unify_line_ends(decoded.text).removeprefix(BOM)
    syntax = {".yml": "yaml", ".yaml": "yaml", ".toml": "toml"}.get(path.suffix.lower(), "json")
    try:
        data, flaws = {"json": _parse_json, "yaml": _parse_yaml, "toml": _parse_toml}[syntax](text)
        _check_size(data)
    except RecursionError:
        raise _unreadable(
            path, syntax, Message("it nests over {limit} levels deep", limit=limits.CONFIG_DEPTH)
        ) from None
    except ValueError as error:
        raise _unreadable(path, syntax, error.args[0] if len(error.args) == 1 else str(error)) from None
    if not isinstance(data, dict):
        raise _unreadable(path, syntax, "it holds no settings")
    if decoded.encoding.startswith(("utf-16", "utf-32")):
        flaws.insert(
            0, Flaw(Message("it is saved as {encoding}", encoding=decoded.encoding.upper()), 1, "UnicodeDecodeError")
        )
    elif decoded.text.startswith(BOM) and syntax != "yaml":
        raises = "JSONDecodeError" if syntax == "json" else "TomlDecodeError"
        flaws.insert(0, Flaw("it starts with a byte order mark", 1, raises))
    line_end = "\r\n" if "\r\n" in decoded.text else "\n"
    encoding = "utf-8" if decoded.encoding.startswith("utf") or decoded.lines else decoded.encoding
    return Config(path, syntax, text, data, tuple(flaws), line_end=line_end, encoding=encoding)


def _unreadable(path: Path, syntax: str, why: str) -> DatacheckError:
    return DatacheckError(
        "Cannot read {path} as a {syntax} config: {reason}. Correct it, or give --config the file that you give the"
        " trainer.",
        path=words.shown(path),
        syntax=syntax.upper(),
        reason=as_message(why),
    )


def _check_size(data: object) -> None:
    """YAML aliases let a tiny file stand for billions of values, or for a loop."""
    pending, seen = [(data, 0)], 0
    while pending:
        value, depth = pending.pop()
        inner = list(value.values()) if isinstance(value, dict) else value
        children = inner if isinstance(inner, list | tuple) else []
        seen += len(children)
        if depth > limits.CONFIG_DEPTH:
            raise RecursionError
        if seen > limits.CONFIG_VALUES:
            raise ValueError(Message("it expands to over {limit:,} values", limit=limits.CONFIG_VALUES))
        pending += [(child, depth + 1) for child in children]


def _check_length(text: str) -> None:
    if len(text) > limits.SLOW_CONFIG_BYTES:
        raise ValueError(
            Message("only valid JSON may be over {limit} KiB", limit=limits.SLOW_CONFIG_BYTES // limits.KIB)
        )


def _parse_json(text: str) -> tuple[object, list[Flaw]]:
    flaws: list[Flaw] = []

    def section(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
        values: dict[str, object] = {}
        for key, value in pairs:
            if key in values and values[key] != value and len(flaws) < 20:
                line = text.count("\n", 0, max(text.rfind(f'"{key}"'), 0)) + 1
                flaws.append(Flaw(Message('"{key}" is given twice, and only the last counts', key=key), line))
            values[key] = value
        return values

    escaped = _escape_windows_paths(text)
    try:
        data = json.loads(text, object_pairs_hook=section)
    except json.JSONDecodeError as error:
        data = _parse_json5(escaped)
        return data, [Flaw(_json_mistake(error), error.lineno, "JSONDecodeError"), *flaws]
    if escaped == text:
        return data, flaws
    line = next(
        n for n, (old, new) in enumerate(zip(text.split("\n"), escaped.split("\n"), strict=True), 1) if old != new
    )
    return json.loads(escaped), [Flaw("a single backslash turns part of a path into a control code", line, "OSError")]


def _escape_windows_paths(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        string = match.group()
        if "\\" in _JSON_ESCAPE.sub("", string) or (len(string) < 1000 and _PATH_WITH_ESCAPE.fullmatch(string)):
            return re.sub(r"\\\\?", r"\\\\", string)
        return string

    return _JSON_STRING.sub(escape, text) if "\\" in text and len(text) <= limits.SLOW_CONFIG_BYTES else text


def _parse_json5(text: str) -> object:
    import pyjson5

    _check_length(text)
    # People carry Python's comments and constants over into JSON.
    python = {**_PYTHON_CONSTANTS, "#": "//"}
    text = re.sub(
        rf"{_JSON_STRING.pattern}|\b(?:True|False|None)\b|#", lambda m: python.get(m.group(), m.group()), text
    )
    try:
        return pyjson5.decode(text, maxdepth=limits.CONFIG_DEPTH + 1)
    except pyjson5.Json5NestingTooDeep:
        raise RecursionError from None
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", error.message or "")
        line = text.count("\n", 0, int(near.group(1)) - 1 if near else 0) + 1
        what = (
            "a bracket or a quotation mark is left open" if isinstance(error, pyjson5.Json5EOF) else "this is not JSON"
        )
        raise ValueError(Message("line {line}: {reason}", line=line, reason=as_message(what))) from None


def as_strict_json(text: str) -> str:
    """Without the usual slips: comments, Python's constants, single backslashes and a comma before a bracket."""

    def outside_strings(pattern: str, text: str) -> str:
        return re.sub(rf"({_JSON_STRING.pattern})|{pattern}", lambda m: m[1] or _PYTHON_CONSTANTS.get(m[0], ""), text)

    comments = r"(?m:^[ \t]*(?://|#).*\n)|[ \t]*(?://|#).*|/\*(?s:.*?)\*/"
    text = outside_strings(rf"{comments}|\b(?:True|False|None)\b", _escape_windows_paths(text))
    return outside_strings(r",(?=\s*[}\]])", text)


def _json_mistake(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].lstrip()
    if "escape" in error.msg:
        return "a backslash in a path is not doubled"
    if rest.startswith(("/", "#")):
        return "JSON allows no comments"
    if rest.startswith(("}", "]", ",")):
        return "JSON allows no comma before a closing bracket"
    return Message("it is not strict JSON ({reason})", reason=error.msg)


def _parse_yaml(text: str) -> tuple[object, list[Flaw]]:
    import yaml

    _check_length(text)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        return tags.load(text) if _yaml_is_small(root) else None, _repeated_yaml_keys(root)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(
            Message("line {line}: {reason}", line=mark.line + 1 if mark else 1, reason=getattr(error, "problem", error))
        ) from None
    except (AttributeError, KeyError, IndexError, TypeError, OverflowError):  # PyYAML lets these out for a bad tag
        raise ValueError("a value does not fit its type") from None


def _yaml_is_small(root: Any) -> bool:
    """Count through aliases before loading, since merge keys are expanded as they load."""
    pending, seen = [root], 0
    while pending:
        children = getattr(pending.pop(), "value", None)
        if isinstance(children, list):
            seen += len(children)
            pending += [node for child in children for node in (child if isinstance(child, tuple) else (child,))]
        if seen > limits.CONFIG_VALUES:
            raise ValueError(Message("it expands to over {limit:,} values", limit=limits.CONFIG_VALUES))
    return root is not None


def _repeated_yaml_keys(node: Any) -> list[Flaw]:
    if getattr(node, "id", None) != "mapping":
        return []
    flaws, seen = [], set()
    for key, value in node.value:
        if str(key.value) in seen:
            flaws.append(
                Flaw(
                    Message('"{key}" is given twice, and only the last counts', key=key.value), key.start_mark.line + 1
                )
            )
        seen.add(str(key.value))
        flaws += _repeated_yaml_keys(value)
    return flaws[:20]


def _parse_toml(text: str) -> tuple[object, list[Flaw]]:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    _check_length(text)
    try:
        return tomlkit.parse(text).unwrap(), []
    except TOMLKitError as error:
        raise ValueError(str(error)) from None


def read_if_valid(path: Path) -> Config | None:
    """For a file that the trainer does without, if it cannot read it."""
    try:
        return read_config(path)
    except DatacheckError:
        return None
