"""A trial run on one screen."""

from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.report import repairs, summary, terminal
from tts_datacheck.report.screen import Screen
from tts_datacheck.trial.result import LoaderSummary, Trial

_VERBS = {"overwrite": "overwritten", "change": "changed", "remove": "deleted", "move": "moved"}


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
    facts = [
        words.count(number, noun) + rest
        for number, noun, rest in (
            (loader.rows, "row", " listed"),
            (loader.items, "item", " in the dataset"),
            (loader.loaded, "item", " tried"),
            (loader.steps, "step", " an epoch"),
        )
        if number is not None
    ]
    return f"{loader.list or 'No list'} ({loader.split}): {', '.join(facts)}."


def _withheld_line(result: Trial) -> str:
    parts = [
        f"{verb} {words.some(paths, 3)}"
        for action, verb in _VERBS.items()
        if (paths := [change.path for change in result.withheld if change.action == action])
    ]
    if created := sum(change.action == "create" for change in result.withheld):
        parts.append(f"made {words.count(created, 'new file')}")
    return f"a real start would have {'; '.join(parts)}." if parts else ""
