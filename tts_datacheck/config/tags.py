"""YAML with HyperPyYAML's tags, such as `!new:` and `!ref`. A tag is kept as a label, and what it names never runs."""

import ast
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from tts_datacheck.config.evaluate import Evaluator, UnknownValueError

_PREFIXES = ("!new:", "!name:", "!apply:", "!applyref:", "!module:", "!include:", "!ref", "!copy", "!tuple")
_REFERENCE = re.compile(r"<([^<>]+)>")


class Tagged:
    tag: str

    def __repr__(self) -> str:
        return f"{self.tag} {super().__repr__()}"


class TaggedSection(Tagged, dict[str, Any]):
    """The keyword arguments of what the tag names."""


class TaggedList(Tagged, list[Any]):
    pass


class TaggedText(Tagged, str):
    pass


def tag_of(value: object) -> str:
    return value.tag if isinstance(value, Tagged) else ""


def is_reference(value: object) -> bool:
    return tag_of(value) in ("!ref", "!copy")


def follow(reference: str, look_up: Callable[[tuple[str, ...]], Any]) -> Any:
    """The value of `<key>`, `<section[key]>`, or of a sum or a text with such parts."""

    def value(match: re.Match[str]) -> Any:
        return look_up(tuple(re.findall(r"[^\[\]]+", match[1])))

    if whole := _REFERENCE.fullmatch(reference):
        return value(whole)
    text = _REFERENCE.sub(lambda match: str(value(match))[:1000], reference)[:1000]
    try:
        return Evaluator().value(ast.parse(text, mode="eval").body) if re.fullmatch(r"[\d\s.+*/()-]+", text) else text
    except (SyntaxError, UnknownValueError, MemoryError):
        return text


def load(text: str) -> Any:
    import yaml

    return yaml.load(text, _dialect()[0])


def dump(value: object, **options: Any) -> str:
    import yaml

    return str(yaml.dump(value, Dumper=_dialect()[1], sort_keys=False, **options))


@cache
def _dialect() -> tuple[Any, Any]:
    """PyYAML's safe loader and dumper, with these tags."""
    import yaml

    loader: Any = type("Loader", (yaml.SafeLoader,), {})
    dumper: Any = type("Dumper", (yaml.SafeDumper,), {})
    for prefix in _PREFIXES:
        loader.add_multi_constructor(prefix, _construct)
    dumper.add_representer(TaggedSection, lambda own, value: own.represent_mapping(value.tag, dict(value)))
    dumper.add_representer(TaggedList, lambda own, value: own.represent_sequence(value.tag, list(value)))
    dumper.add_representer(TaggedText, lambda own, value: own.represent_scalar(value.tag, str(value)))
    return loader, dumper


def _construct(loader: Any, suffix: str, node: Any) -> Tagged:
    value: Tagged
    if node.id == "mapping":
        value = TaggedSection(loader.construct_mapping(node, deep=True))
    elif node.id == "sequence":
        value = TaggedList(loader.construct_sequence(node, deep=True))
    else:
        value = TaggedText(node.value) if node.value else TaggedSection()
    value.tag = node.tag
    return value
