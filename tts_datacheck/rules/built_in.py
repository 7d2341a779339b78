"""The rules that come with datacheck: all that the modules of this package define."""

import importlib
import pkgutil
from dataclasses import replace

from tts_datacheck import rules
from tts_datacheck.core.messages import sentences
from tts_datacheck.rules.registry import AnyRule, Rule


def _collect() -> tuple[AnyRule, ...]:
    """Functions that share a name are one rule, with all their docstrings."""
    found: dict[str, AnyRule] = {}
    for module in pkgutil.iter_modules(rules.__path__):
        for item in vars(importlib.import_module(f"{rules.__name__}.{module.name}")).values():
            if isinstance(item, Rule) and item.subject == module.name:
                first = found.get(item.name)
                found[item.name] = replace(first, doc=sentences(first.doc, item.doc)) if first else item
    return tuple(found.values())


RULES = _collect()
