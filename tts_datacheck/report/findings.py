"""Findings in the terminal, for every command that has them."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, Plural, as_message, as_sentence, sentences
from tts_datacheck.core.results import VALIDATION, Finding, Scan
from tts_datacheck.report import repairs, summary
from tts_datacheck.report.screen import SEVERITY_STYLES, Screen, verbatim

LONGEST_ADVICE = 330
_MOST_WARNINGS, _MOST_IN_FULL, _EXAMPLES, _MOST_TITLES = 4, 3, 3, 6


def show_findings(screen: Screen, scan: Scan, out: Path) -> None:
    """The worst first. Unless it is verbose, the notes and the later warnings only by their titles."""
    findings = scan.findings
    errors, warnings, notes = ([item for item in findings if item.severity == name] for name in SEVERITY_STYLES)
    warnings.sort(key=lambda item: (item.rank(), -(item.hits.height or scan.rows.height)))
    shown = errors + warnings + notes if screen.is_verbose else errors + warnings[:_MOST_WARNINGS]
    is_in_full = screen.is_verbose or len(shown) <= _MOST_IN_FULL
    for index, finding in enumerate(shown):
        if is_in_full or index == 0:
            screen.line()
        if is_in_full:
            _show_in_full(screen, finding)
        else:
            _show_briefly(screen, finding, repairs.cure_of(finding, scan, out))
    if shown:
        screen.line()
    for label, items in (("More warnings: ", warnings[_MOST_WARNINGS:]), ("Notes: ", notes)):
        if items and not screen.is_verbose:
            screen.paragraph(as_sentence(summary.titles(items, _MOST_TITLES)), label)


def _show_heading(screen: Screen, finding: Finding) -> None:
    label = Message("{severity}[{rule}]: ", severity=as_message(finding.severity), rule=finding.rule)
    screen.labelled((label, SEVERITY_STYLES[finding.severity]), finding.message)


def show_by_rule(screen: Screen, findings: Sequence[Finding]) -> None:
    """One entry for a fault that recurs in several files."""
    for _, group in groupby(findings, lambda finding: finding.rule):
        first, *others = group
        places = (f"{item.file}:{words.some(item.lines)}".rstrip(":") for item in (first, *others) if item.file)
        screen.line()
        _show_heading(screen, first)
        screen.paragraph(verbatim("  ".join(places)), "    ", "dim")
        screen.advice(first.advice)


def _places(finding: Finding) -> str:
    """The lines of a list, or the clips of a folder."""
    first = summary.place(finding, *finding.lines[:1])
    if first == finding.file and finding.hits.height:
        return words.some([words.shortened(path, 60) for path in finding.hits["path"].drop_nulls()], 2) or first
    return words.some((first, *finding.lines[1:]), 6)


def _show_briefly(screen: Screen, finding: Finding, cure: str) -> None:
    _show_heading(screen, finding)
    places = _places(finding)
    where = Message("See {places}.", places=places) if places else ""
    screen.advice(sentences(where, cure), LONGEST_ADVICE)


def _show_in_full(screen: Screen, finding: Finding) -> None:
    _show_heading(screen, finding)
    if not finding.hits.height:
        screen.paragraph(verbatim(summary.place(finding, *finding.lines[:1])), "    ", "dim")
    examples = finding.hits.head(_EXAMPLES).select("line", "path", "detail").rows() if finding.hits.height else []
    for line, path, detail in examples:
        place, texts = (
            summary.place(finding, line),
            (path, detail if finding.has_excerpts else screen.word(detail or "")),
        )
        screen.line(
            (verbatim("  " if place == finding.file else f"    {place}"), "dim"),
            *(verbatim(f"  {words.shortened(text, 90)}") for text in texts if text),
        )
    if finding.hits.height > _EXAMPLES:
        rest = finding.hits["line"][_EXAMPLES:].sort()
        lines = Plural("also line {lines}", "also lines {lines}", len(rest), lines=words.some(rest, 8))
        screen.line(
            "    ",
            (lines if rest[0] and place != finding.file else Message("also {count:,} more", count=len(rest)), "dim"),
        )
    screen.advice(finding.advice, LONGEST_ADVICE)


def show_in_a_line(screen: Screen, finding: Finding) -> None:
    count = words.count(finding.hits.height, "row")
    own = Message("{rows} of validation", rows=count) if finding.split == VALIDATION else count
    rows = Message("{rows}, {rule}", rows=own, rule=finding.rule)
    fault = as_message(finding.headline or finding.message)
    screen.paragraph(
        Message("{summary} ({rule}).", summary=fault, rule=rows if finding.hits.height else finding.rule), "  - "
    )
