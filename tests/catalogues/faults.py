"""What can be wrong with a translation, short of its meaning."""

import re
from contextlib import suppress

from tts_datacheck.core.catalogue import fields_of

CODE_PAGES = {"zh_CN": "gbk", "ja": "cp932"}
_TYPED = re.compile(r"`[^`]+`|(?<![\w-])--[a-z][a-z-]*[a-z]", re.ASCII)


def _fields(text):
    with suppress(ValueError):
        return {(field.name, field.spec) for field in fields_of(text) if field.name}


def faults(code, message, text):
    english = message[1] if isinstance(message, tuple) else message
    if not text:
        yield "has no translation"
        return
    if _fields(text) != _fields(english):
        yield "has other placeholders, or a stray brace"
    if set(_TYPED.findall(english)) != set(_TYPED.findall(text)):
        yield "has other commands or flags"
    if text.count("\n") != english.count("\n"):
        yield "has other lines"
    if foreign := [sign for sign in text if sign not in english and not sign.encode(CODE_PAGES[code], "ignore")]:
        yield f"has {foreign}, which a Windows console lacks"
