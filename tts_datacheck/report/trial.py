"""A trial run on one screen."""

from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Joined, Message, as_message, sentences
from tts_datacheck.report import repairs, summary, terminal
from tts_datacheck.report.screen import Screen
from tts_datacheck.trial.result import LoaderSummary, Trial

_WOULD_HAVE = {
    "overwrite": "A real start would have overwritten {paths}.",
    "change": "A real start would have changed {paths}.",
    "remove": "A real start would have deleted {paths}.",
    "move": "A real start would have moved {paths}.",
}


def show_trial(screen: Screen, result: Trial, out: Path, report: Path) -> None:
    scan = result.scan
    screen.paragraph(summary.verdict_sentence(scan), style=terminal.VERDICT_STYLES[scan.verdict])
    for loader in result.loaders:
        screen.paragraph(_loader_line(loader))
    terminal.show_findings(screen, scan.findings)
    if held_back := _withheld_line(result):
        screen.paragraph(held_back, "Held back: ")
    terminal.footer(screen, scan, report)
    if command := repairs.next_command(scan, out):
        screen.line(("Next: ", "bold"), (command, "bold cyan"))


def _loader_line(loader: LoaderSummary) -> str:
    facts = (
        Message(template, count=words.count(number, noun))
        for number, noun, template in (
            (loader.rows, "row", "{count} listed"),
            (loader.items, "item", "{count} in the dataset"),
            (loader.loaded, "item", "{count} tried"),
            (loader.steps, "step", "{count} an epoch"),
        )
        if number is not None
    )
    name, split = loader.list or Message("No list"), as_message(loader.split)
    return Message("{name} ({split}): {facts}.", facts=Joined(", ", facts), name=name, split=split)


def _withheld_line(result: Trial) -> str:
    said = [
        Message(template, paths=words.some(paths, 3))
        for action, template in _WOULD_HAVE.items()
        if (paths := [change.path for change in result.withheld if change.action == action])
    ]
    if created := sum(change.action == "create" for change in result.withheld):
        said.append(Message("A real start would have made {files}.", files=words.count(created, "new file")))
    return sentences(*said)
