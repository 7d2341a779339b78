"""Findings in the terminal, for every command that has them."""

import textwrap
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Joined, Message, Plural, sentences
from tts_datacheck.core.results import Finding, Scan
from tts_datacheck.report import repairs, summary
from tts_datacheck.report.screen import SEVERITY_STYLES, Screen

LONGEST_ADVICE = 330
_MOST_WARNINGS, _MOST_IN_FULL, _FEW_WORDS, _EXAMPLES = 4, 4, 120, 3


def show_findings(screen: Screen, findings: Sequence[Finding]) -> None:
    """Errors and the first warnings in full, and the rest by name."""
    warnings = [item for item in findings if item.severity == "warning"]
    full = [item for item in findings if item.severity == "error"] + warnings[:_MOST_WARNINGS]
    show = _show_in_full if len(full) <= _MOST_IN_FULL else _show_briefly
    for index, finding in enumerate(full):
        if show is _show_in_full or index == 0:
            screen.line()
        show(screen, finding)
    screen.line()
    notes = [item for item in findings if item.severity == "note"]
    for label, items in (("More warnings: ", warnings[_MOST_WARNINGS:]), ("Notes: ", notes)):
        if items:
            screen.paragraph(by_name(screen, items), label)


def by_name(screen: Screen, findings: Sequence[Finding]) -> str:
    """Each in a few words, with its rule for `datacheck rules` and --ignore."""
    return sentences(*dict.fromkeys(_in_few_words(screen, finding) for finding in findings))


def _in_few_words(screen: Screen, finding: Finding) -> str:
    brief = textwrap.shorten(screen.word(finding.summary or finding.message), _FEW_WORDS, placeholder="...")
    rows = [words.count(finding.hits.height, "row")] if finding.hits.height else []
    return Message("{summary} ({rule}).", summary=brief, rule=Joined(", ", (*rows, finding.rule)))


def _show_heading(screen: Screen, finding: Finding, where: str) -> None:
    severity = f"{screen.word(finding.severity)}: ", SEVERITY_STYLES[finding.severity]
    screen.line(severity, (finding.rule, "bold"), (where, "dim"))
    screen.paragraph(finding.message, "  ")


def show_by_rule(screen: Screen, findings: Sequence[Finding]) -> None:
    """One entry for a fault that recurs in several files."""
    for _, group in groupby(findings, lambda finding: finding.rule):
        first, *others = group
        places = (f"{item.file}:{words.some(item.lines)}".rstrip(":") for item in (first, *others) if item.file)
        screen.line()
        _show_heading(screen, first, f"  {'  '.join(places)}")
        screen.advice(first.advice)


def _places(finding: Finding) -> str:
    """The lines of a list, or the clips of a folder."""
    first = summary.place(finding, *finding.lines[:1])
    if first == finding.file and finding.hits.height:
        return words.some([words.shortened(path, 60) for path in finding.hits["path"].drop_nulls()], 2) or first
    return f"{first}, {words.some(finding.lines[1:], 7)}" if finding.lines[1:] else first


def _show_briefly(screen: Screen, finding: Finding) -> None:
    """Without the advice where that is to run the next command."""
    _show_heading(screen, finding, f"  {_places(finding)}")
    if not (finding.hits.height or finding.edits or finding.split) or not repairs.is_curable(finding):
        screen.advice(finding.advice, LONGEST_ADVICE)


def _show_in_full(screen: Screen, finding: Finding) -> None:
    where = "" if finding.hits.height else f"  {summary.place(finding, *finding.lines[:1])}"
    _show_heading(screen, finding, where)
    examples = finding.hits.head(_EXAMPLES).select("line", "path", "detail").rows() if finding.hits.height else []
    for line, path, detail in examples:
        place = summary.place(finding, line)
        screen.line(
            ("  " if place == finding.file else f"    {place}", "dim"),
            *(f"  {words.shortened(text, 90)}" for text in (path, detail) if text),
        )
    if finding.hits.height > _EXAMPLES:
        rest = finding.hits["line"][_EXAMPLES:].sort()
        lines = Plural("also line {lines}", "also lines {lines}", len(rest), lines=words.some(rest, 8))
        screen.line("    ", (lines if rest[0] else Message("also {count:,} more", count=len(rest)), "dim"))
    screen.advice(finding.advice, LONGEST_ADVICE)


def show_footer(screen: Screen, scan: Scan, report: Path | None) -> None:
    screen.not_checked(scan.not_checked)
    if report:
        screen.line("Report: ", words.shown(report))
