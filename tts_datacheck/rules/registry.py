"""Every rule by name, with its docstring as the users' documentation."""

import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, ParamSpec

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.plugins import Registry
from tts_datacheck.core.results import Check, Finding

Arguments = ParamSpec("Arguments")
Thresholds = Mapping[str, float]  # by their keys under [thresholds] in datacheck.toml


@dataclass(frozen=True)
class Rule(Generic[Arguments]):
    """A defect. Call it to get a `Check`; pass it around, and never its name, to speak of its findings."""

    name: str
    subject: str
    title: str  # a few plain words, for a headline
    doc: str
    brief: str  # the docstring's first sentence
    build: Callable[Arguments, Check]
    thresholds: Thresholds = field(hash=False)  # their defaults, for which rules/quality.py gives reasons
    symptom: str  # for `explain`: what in an exception's message tells this defect from a commoner one
    needs_listen: bool = False
    harm: str = ""  # what the defect does to any model. With it, every scan checks the rule, given the thresholds

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Check:
        if not (arguments or keywords):
            return self._as_it_is
        return replace(self.build(*arguments, **keywords), rule=self.name)

    @cached_property
    def _as_it_is(self) -> Check:
        """A repair sets its trainer up many times, and building an expression costs more than running it."""
        build: Callable[..., Check] = self.build
        return replace(build(), rule=self.name)


AnyRule = Rule[...]
RULES: Registry[AnyRule] = Registry("tts_datacheck.rules", Rule, "tts_datacheck.rules.built_in:RULES")


def rule(
    *,
    name: str = "",
    title: str = "",
    thresholds: Thresholds | None = None,
    symptom: str = "",
    needs_listen: bool = False,
    harm: str = "",
) -> Callable[[Callable[Arguments, Check]], Rule[Arguments]]:
    """Make a rule of a function, under its own name. Several that describe one defect share a `name`."""

    def make(function: Callable[Arguments, Check]) -> Rule[Arguments]:
        if harm and len(inspect.signature(function).parameters) != 1:
            raise TypeError("a rule with a harm takes one argument, its thresholds")
        key = name or function.__name__.replace("_", "-")
        brief, *rest = re.split(r"(?<=\.) ", " ".join((inspect.getdoc(function) or "").split()), maxsplit=1)
        subject = function.__module__.rpartition(".")[2]
        doc, own_title = sentences(brief, *rest), title or key.replace("-", " ")
        return Rule(key, subject, own_title, doc, brief, function, thresholds or {}, symptom, needs_listen, harm)

    return make


def default_thresholds() -> Thresholds:
    return {name: value for item in RULES.values() for name, value in item.thresholds.items()}


def is_of(found: Finding | Check, *rules: AnyRule) -> bool:
    return any(found.rule == item.name for item in rules)


def findings_of(findings: Iterable[Finding], *rules: AnyRule) -> list[Finding]:
    return [finding for finding in findings if is_of(finding, *rules)]


def require_known(names: Iterable[str]) -> None:
    for name in names:
        if name not in RULES:
            near = difflib.get_close_matches(name, RULES, 1)
            hint = Message("Did you mean {name}?", name=near[0]) if near else ""
            raise DatacheckError(
                sentences(Message("There is no rule named {name}.", name=name), hint, "`datacheck rules` lists them.")
            )


def require_checked(dropped: Iterable[str], listen: bool) -> None:
    for name in dropped:
        if RULES[name].needs_listen and not listen:
            raise DatacheckError("{name} is only checked with --listen. Add that, to use --drop {name}.", name=name)
