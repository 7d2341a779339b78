"""Configs: their form, their keys, and values that must agree."""

import json

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences, values_in
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule


def _value(value: object) -> str:
    return words.shortened(json.dumps(value, default=str, ensure_ascii=False))


@rule(title="a syntax error in the config")
def config_syntax(what: str, applies: bool = True) -> Check:
    """The config has a comment, a trailing comma, a single backslash in a path, a byte order mark or a repeated key."""
    summary = Message("The config is not well formed: {fault}", fault=as_message(what))
    return Check(summary, "Correct it, or use the config that `datacheck fix` writes.", applies)


@rule(title="a missing setting")
def missing_key(edits: tuple[Edit, ...], unknown: tuple[str, ...] = ()) -> Check:
    """A key that the trainer needs is not in the config."""
    keys = (*(edit.name for edit in edits), *unknown)
    usual = words.some(f"{edit.name} = {_value(edit.value)}" for edit in edits)
    advice = sentences(
        Message("Add {settings}, as `datacheck fix` does.", settings=usual) if edits else "",
        Message("Set {keys} yourself.", keys=words.some(unknown)) if unknown else "",
    )
    return Check(Message("The config lacks {keys}", keys=words.some(keys)), advice, bool(keys), edits=edits, keys=keys)


@rule(title="a misplaced setting")
def misplaced_key(found: tuple[str, ...], key: str, value: object) -> Check:
    """A key is in a section where the trainer never looks. The trainer says nothing, and keeps its default."""
    section, name = found[0], found[-1]
    summary = Message("{name} is at the top level, but the trainer reads it only as {key}", name=name, key=key)
    if len(found) > 1:
        summary = Message(
            '{name} is under "{section}", but the trainer reads it only as {key}', name=name, section=section, key=key
        )
    return Check(summary, "Move it there. `datacheck fix` copies it there.", edits=(Edit.of(key, value),))


@rule(title="a misspelt setting")
def misspelt_key(found: tuple[str, ...], key: str, value: object) -> Check:
    """A key is unknown to the trainer, and nearly matches one that the config lacks."""
    summary = Message("The trainer has no key {found}; it reads {key}", found=".".join(found), key=key)
    return Check(summary, "Rename it. `datacheck fix` adds the right name beside it.", edits=(Edit.of(key, value),))


@rule(title="an unknown setting")
def unexpected_key(keys: tuple[str, ...]) -> Check:
    """The trainer passes a whole section on as arguments, and one of its keys is not accepted."""
    summary = Message("The trainer does not accept {keys}", keys=words.some(keys))
    return Check(summary, "Remove it from the config.", bool(keys))


@rule(title="a wrong value in the config")
def wrong_value(
    key: str, value: object, must: str, wrong: bool = True, right: object = None, limit: int | None = None
) -> Check:
    """A value is of the wrong type, such as a number in quotes, or is one that the trainer cannot work with."""
    advice, edits = "Correct it in the config.", tuple[Edit, ...]()
    if right is not None:
        advice = Message("Set it to {value}, as `datacheck fix` does.", value=_value(right))
        edits = (Edit.of(key, right),)
    summary = Message("{key} is {value}, but must be {allowed}", value=_value(value), allowed=as_message(must), key=key)
    if limit is not None:
        summary = Message(
            "{key} is {value}, but must be {allowed}, {limit}",
            value=_value(value),
            allowed=as_message(must),
            key=key,
            limit=limit,
        )
    return Check(summary, advice, wrong, edits=edits, general=describe_allowed(key, must), keys=(key,))


def describe_allowed(key: str, must: str) -> str:
    return Message("{key} must be {allowed}", allowed=as_message(must), key=key)


@rule(title="settings that disagree")
def inconsistent_keys(summary: str, advice: str, wrong: bool, *edits: Edit, keys: tuple[str, ...] = ()) -> Check:
    """Two settings that must agree do not, such as the hop length and the decoder's upsampling."""
    has_numbers = any(isinstance(value, int | float) for value in values_in(summary))
    return Check(summary, advice, wrong, edits=edits, general="" if has_numbers else summary, keys=keys)
