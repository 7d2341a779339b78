"""The rules as users read about them, from their docstrings and from the trainers' own routes."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.repair.repairs import ORDER
from tts_datacheck.report.screen import Screen
from tts_datacheck.rules import RULES
from tts_datacheck.trainers import stock_gates

_SUBJECTS = {
    "lists": "Lists",
    "config": "Configs",
    "audio": "Audio files",
    "text": "Text",
    "speakers": "Speakers",
    "batches": "Lengths and batches",
    "splits": "Validation",
    "features": "Features and caches",
    "checkpoints": "Checkpoints",
    "quality": "Sound",
    "acoustics": "Voice and room, with --listen",
    "listening": "Words, with --listen",
    "review": "Prepared recordings",
    "loader": "Seen in a trial run",
}
_INTRODUCTION = """# Rules

A rule names a defect. Its effect depends on the trainer: `datacheck rules RULE` lists that, and `--ignore RULE` leaves
a rule out. This page is made from the rules' docstrings by `datacheck rules --markdown > docs/rules.md`."""
_WHAT_FIX_DOES = {rule.name: does for item in ORDER for does, rules in item.cures.items() for rule in rules}


@dataclass(frozen=True)
class RuleEntry:
    name: str
    subject: str
    description: str
    fix: str
    thresholds: dict[str, float]
    effects: dict[str, list[str]]  # what happens, with the trainers in which it does


def entries() -> list[RuleEntry]:
    effects: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for trainer, gate in stock_gates():
        if gate.effect != "advice":
            effect = Message("crash with {exception}", exception=gate.raises.exception) if gate.raises else gate.effect
            effects[gate.check.rule][effect][trainer.name] = None
    # A subject without a title of its own comes last, so that no rule is ever left out.
    titles = _SUBJECTS | {
        rule.subject: rule.subject.title() for rule in RULES.values() if rule.subject not in _SUBJECTS
    }
    return [
        RuleEntry(
            rule.name,
            title,
            rule.doc,
            _WHAT_FIX_DOES.get(rule.name, "Nothing, unless you ask."),
            dict(rule.thresholds),
            {effect: list(names) for effect, names in effects[rule.name].items()},
        )
        for subject, title in titles.items()
        for rule in RULES.values()
        if rule.subject == subject
    ]


def show(screen: Screen, entry: RuleEntry) -> None:
    screen.line((entry.name, "bold"))
    screen.paragraph(entry.description, "  ")
    screen.line()
    for effect, trainers in entry.effects.items():
        screen.paragraph(", ".join(trainers), Message("  {effect}: ", effect=as_message(effect)))
    for name, value in entry.thresholds.items():
        screen.line(
            Message("  Threshold, under [thresholds] in datacheck.toml: {name} = {value:g}", name=name, value=value)
        )
    screen.paragraph(entry.fix, "  datacheck fix: ")


def show_all(screen: Screen, entries: list[RuleEntry]) -> None:
    for subject, group in groupby(entries, lambda entry: entry.subject):
        screen.line((subject, "bold"))
        for entry in group:
            screen.paragraph(RULES[entry.name].brief, f"  {entry.name:<25}")
    screen.line()
    screen.line("`datacheck rules RULE` says more, and --ignore RULE leaves one out.")


def markdown() -> str:
    lines = [_INTRODUCTION]
    for subject, group in groupby(entries(), lambda entry: entry.subject):
        lines += ["", f"## {subject}", "", "| Rule | Meaning | What `fix` does |", "|---|---|---|"]
        lines += [f"| `{entry.name}` | {entry.description} | {entry.fix} |" for entry in group]
    return "\n".join(lines) + "\n"
