"""Every rule by name, with its docstring as the users' documentation."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import ParamSpec

from tts_datacheck.errors import DatacheckError
from tts_datacheck.model import Check, Cure

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Rule:
    name: str
    subject: str
    cure: Cure
    doc: str


RULES: dict[str, Rule] = {}


def rule(cure: Cure, name: str = "") -> Callable[[Callable[Arguments, Check]], Callable[Arguments, Check]]:
    """Register a function under its own name. Several that describe one defect share a `name`, and a cure."""

    def register(function: Callable[Arguments, Check]) -> Callable[Arguments, Check]:
        key = name or function.__name__.replace("_", "-")
        doc = " ".join((inspect.getdoc(function) or "").split())
        known = RULES.get(key, Rule(key, function.__module__.rpartition(".")[2], cure, ""))
        RULES[key] = replace(known, doc=f"{known.doc} {doc}".strip())

        @functools.wraps(function)
        def named(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Check:
            return replace(function(*arguments, **keywords), rule=key)

        return named

    return register


def require_known(names: Iterable[str]) -> None:
    for name in names:
        if name not in RULES:
            near = difflib.get_close_matches(name, RULES, 1)
            hint = f" Did you mean {near[0]}?" if near else ""
            raise DatacheckError(f"There is no rule named {name}.{hint} `datacheck rules` lists them.")
