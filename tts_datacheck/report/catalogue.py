"""The rules as users read about them, from their docstrings and from the trainers' own routes."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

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
    "quality": "Sound",
}
_CURES = {
    "rewrite": "Writes the file in the right form, and sets aside a line that cannot be made out.",
    "config": "Corrects the config where the cure is certain.",
    "relink": "Looks for the file, and sets the row aside if there is no unique match.",
    "text": "Uses a plain equivalent if there is one, and else sets the row aside.",
    "speaker": "Numbers the speakers, and makes room for them in the config.",
    "convert": "Converts the clip into a copy.",
    "copy": "Uses a copy of the clip, under a plain name and without a cache.",
    "limit": "Raises the limit as far as the audio fits.",
    "split": "Moves training rows to validation: if it is empty, or under `--min-val`.",
    "rebucket": "With `--rebucket`, finds boundaries and the edit to the script.",
    "rerun": "Sets the row aside, and names the step to run again.",
    "set-aside": "Sets the row aside.",
    "none": "Nothing, unless you ask.",
}


@dataclass(frozen=True)
class Entry:
    name: str
    subject: str
    description: str
    fix: str
    thresholds: dict[str, float]
    effects: dict[str, list[str]]  # what happens, with the trainers in which it does


def entries() -> list[Entry]:
    effects: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for trainer, gate in stock_gates():
        if gate.effect != "advice":
            effects[gate.check.rule][f"crash with {gate.raises.exception}" if gate.raises else gate.effect][
                trainer.name
            ] = None
    return [
        Entry(
            rule.name,
            title,
            rule.doc,
            _CURES[rule.cure],
            dict(rule.thresholds),
            {effect: list(names) for effect, names in effects[rule.name].items()},
        )
        for subject, title in _SUBJECTS.items()
        for rule in RULES.values()
        if rule.subject == subject
    ]


def show(screen: Screen, entry: Entry) -> None:
    screen.line((entry.name, "bold"))
    screen.paragraph(entry.description, "  ")
    screen.line()
    for effect, trainers in entry.effects.items():
        screen.paragraph(", ".join(trainers), f"  {effect}: ")
    for name, value in entry.thresholds.items():
        screen.line(f"  Threshold, under [thresholds] in datacheck.toml: {name} = {value:g}")
    screen.paragraph(entry.fix, "  datacheck fix: ")


def markdown() -> str:
    lines = [
        "# Rules",
        "",
        (
            "A rule names a defect. Its effect depends on the trainer: `datacheck rules RULE` lists that, and `--ignore"
            " RULE` leaves"
        ),
        "a rule out. This page is made from the rules' docstrings by `datacheck rules --markdown > docs/rules.md`.",
    ]
    for subject, group in groupby(entries(), lambda entry: entry.subject):
        lines += ["", f"## {subject}", "", "| Rule | Meaning | What `fix` does |", "|---|---|---|"]
        lines += [f"| `{entry.name}` | {entry.description} | {entry.fix} |" for entry in group]
    return "\n".join(lines) + "\n"
