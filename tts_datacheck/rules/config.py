"""Configs: their form, their keys, and values that must agree."""

import json

from tts_datacheck.core import words
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import FIX


def _value(value: object) -> str:
    return words.shortened(json.dumps(value, default=str, ensure_ascii=False))


@rule()
def config_syntax(what: str, applies: bool = True) -> Check:
    """The config has a comment, a trailing comma, a single backslash in a path, a byte order mark or a repeated key."""
    return Check(f"The config is not well formed: {what}", f"Correct it, or use the config that {FIX} writes.", applies)


@rule()
def missing_key(edits: tuple[Edit, ...], unknown: tuple[str, ...] = ()) -> Check:
    """A key that the trainer needs is not in the config."""
    names = [".".join(edit.key) for edit in edits] + list(unknown)
    usual = words.some(f"{'.'.join(edit.key)} = {_value(edit.value)}" for edit in edits)
    advice = f"Add {usual}, as {FIX} does. " if edits else ""
    advice += f"Set {words.some(unknown)} yourself." if unknown else ""
    return Check(f"The config lacks {words.some(names)}", advice.strip(), bool(names), edits=edits)


@rule()
def misplaced_key(found: tuple[str, ...], key: str, value: object) -> Check:
    """A key is in a section where the trainer never looks. The trainer says nothing, and keeps its default."""
    place = f'under "{found[0]}"' if len(found) > 1 else "at the top level"
    summary = f"{found[-1]} is {place}, but the trainer reads it only as {key}"
    return Check(summary, f"Move it there. {FIX} copies it there.", edits=(Edit.of(key, value),))


@rule()
def misspelt_key(found: tuple[str, ...], key: str, value: object) -> Check:
    """A key is unknown to the trainer, and nearly matches one that the config lacks."""
    summary = f"The trainer has no key {'.'.join(found)}; it reads {key}"
    return Check(summary, f"Rename it. {FIX} adds the right name beside it.", edits=(Edit.of(key, value),))


@rule()
def unexpected_key(keys: tuple[str, ...]) -> Check:
    """The trainer passes a whole section on as arguments, and one of its keys is not accepted."""
    return Check(f"The trainer does not accept {words.some(keys)}", "Remove it from the config.", bool(keys))


@rule()
def wrong_value(key: str, value: object, must: str, wrong: bool = True, right: object = None) -> Check:
    """A value is of the wrong type, such as a number in quotes, or is one that the trainer cannot work with."""
    advice = "Correct it in the config." if right is None else f"Set it to {_value(right)}, as {FIX} does."
    edits = () if right is None else (Edit.of(key, right),)
    return Check(
        f"{key} is {_value(value)}, but must be {must}",
        advice,
        wrong,
        edits=edits,
        general=f"{key} must be {must.partition(', ')[0] if must[-1].isdigit() else must}",
    )


@rule()
def inconsistent_keys(summary: str, advice: str, wrong: bool, *edits: Edit) -> Check:
    """Two settings that must agree do not, such as the hop length and the decoder's upsampling."""
    return Check(summary, advice, wrong, edits=edits)
