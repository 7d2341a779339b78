"""Changes single values in the text of a JSON or YAML config, and leaves every other character as it is."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tts_datacheck.config import tags

Key = tuple[str, ...]


@dataclass(frozen=True)
class Span:
    """Where a value stands in the text, and where its key starts."""

    start: int
    end: int
    key_start: int | None = None


@dataclass(frozen=True)
class Syntax:
    spans: Callable[[str], dict[Key, Span]]
    value: Callable[[object], str]
    name: Callable[[str], str]


def edit_values(text: str, old: dict[str, Any], new: dict[str, Any], syntax: Syntax) -> str:
    """`text` holds `old`. The caller reads the result again, since an alias or an odd layout can defeat this."""
    spans = syntax.spans(text)
    for start, end, put in sorted(_replacements(text, (), old, new, spans, syntax), reverse=True):
        text = text[:start] + put + text[end:]
    return text


def _replacements(
    text: str, key: Key, old: object, new: object, spans: dict[Key, Span], syntax: Syntax
) -> Iterator[tuple[int, int, str]]:
    if repr(old) == repr(new) or key not in spans:  # 1 == 1.0 == True
        return
    before, after = _members(old), _members(new)
    added = {name: value for name, value in after.items() if name not in before}
    are_alike = type(old) is type(new) and before.keys() <= after.keys() and not (added and isinstance(new, list))
    if not (before and are_alike):
        span = spans[key]
        gap = " " if span.start == span.end else ""  # YAML's empty value stands right behind its colon
        yield span.start, span.end, gap + syntax.value(new)
        return
    for name, value in before.items():
        yield from _replacements(text, (*key, name), value, after[name], spans, syntax)
    if added:
        yield _addition(
            text, spans[key], [spans[inner] for inner in spans if inner and inner[:-1] == key], added, syntax
        )


def _addition(
    text: str, section: Span, members: list[Span], added: dict[str, object], syntax: Syntax
) -> tuple[int, int, str]:
    """After the section's last member, and laid out as that is."""
    last = max(members, key=lambda span: span.end)
    indent = text[text.rfind("\n", 0, last.key_start) + 1 : last.key_start]
    entries = [f"{syntax.name(name)}: {syntax.value(value)}" for name, value in added.items()]
    if re.match(r"(!\S+\s+)?\{", text[section.start : section.end]):
        gap = f"\n{indent}" if indent.isspace() or not indent else " "
        return last.end, last.end, "".join(f",{gap}{entry}" for entry in entries)
    line_end = (text + "\n").find("\n", last.end)
    return line_end, line_end, "".join(f"\n{' ' * len(indent)}{entry}" for entry in entries)


def _members(value: object) -> dict[str, object]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    pairs = value.items() if isinstance(value, dict) else ()
    return {str(name): member for name, member in pairs}


def _json_spans(text: str) -> dict[Key, Span]:
    from json_source_map import calculate

    def name(entry: Any, pointer: str) -> str:
        is_item = entry.key_start is None
        return (
            pointer.rpartition("/")[2]
            if is_item
            else json.loads(text[entry.key_start.position : entry.key_end.position])
        )

    # The library leaves the escapes and slashes of a key in its pointers, so keys are read from the text.
    spans, open_sections = {}, list[tuple[int, Key]]()
    for pointer, entry in sorted(calculate(text).items(), key=lambda item: item[1].value_start.position):
        span = Span(entry.value_start.position, entry.value_end.position, entry.key_start and entry.key_start.position)
        while open_sections and open_sections[-1][0] <= span.start:
            open_sections.pop()
        key = (*open_sections[-1][1], name(entry, pointer)) if open_sections else ()
        spans[key] = span
        open_sections.append((span.end, key))
    return spans


def _yaml_spans(text: str) -> dict[Key, Span]:
    import yaml

    spans: dict[Key, Span] = {}

    def visit(node: Any, key: Key, key_start: int | None) -> int:
        """Returns the end of the node's last value: a block's own end lies past the comments that follow it."""
        ends = []
        if isinstance(node, yaml.MappingNode):
            ends = [visit(value, (*key, str(name.value)), name.start_mark.index) for name, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            ends = [visit(item, (*key, str(index)), None) for index, item in enumerate(node.value)]
        end = max(ends) if ends and not node.flow_style else node.end_mark.index
        spans[key] = Span(node.start_mark.index, end, key_start)
        return int(end)

    visit(yaml.compose(text, yaml.SafeLoader), (), None)
    return spans


def _yaml_value(value: object) -> str:
    return re.sub(r"^\[|\]\n$", "", tags.dump([value], default_flow_style=True, width=2**30))


# New text is in ASCII, since trainers read a config in the locale's encoding.
JSON = Syntax(_json_spans, json.dumps, json.dumps)
YAML = Syntax(_yaml_spans, _yaml_value, _yaml_value)
