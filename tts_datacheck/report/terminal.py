"""A scan or a repair on one screen. The report and --json have the rest."""

import textwrap
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Joined, Message, Plural, as_message, as_sentence, sentences
from tts_datacheck.core.results import TRAIN, Finding, Origin, Scan
from tts_datacheck.report import candidates, enough, repairs, summary
from tts_datacheck.report.screen import SEVERITY_STYLES, Screen

VERDICT_STYLES = {"crash": "bold red", "damaged": "bold yellow", "ok": "bold green"}
_MOST_BUCKETS, _MOST_WARNINGS, _MOST_IN_FULL, _MOST_SPEAKERS, LONGEST_ADVICE = 10, 4, 4, 8, 330
_FEW_WORDS, _EXAMPLES = 120, 3
_BRIEF_ORIGINS: dict[str, str] = {Origin.COLUMNS_UNLESS_NAMED: Origin.COLUMNS, Origin.KEYS_UNLESS_NAMED: Origin.KEYS}


def show_scan(screen: Screen, scan: Scan, out: Path, report: Path | None) -> None:
    is_open = scan.verdict == "ok" and not scan.certain
    screen.paragraph(summary.verdict_sentence(scan), style="bold" if is_open else VERDICT_STYLES[scan.verdict])
    screen.paragraph(_rows_line(scan))
    if scan.enough and scan.enough.speakers.height:
        screen.paragraph(enough.in_brief(scan.enough), "Usable speech: ")
    screen.paragraph(_settings_line(scan), style="dim")
    for remark in scan.remarks:
        screen.paragraph(remark, style="dim")
    _candidates(screen, scan)
    _bucket_table(screen, scan)
    _pitch_table(screen, scan)
    show_findings(screen, scan.findings)
    footer(screen, scan, report)
    if command := repairs.next_command(scan, out):
        screen.line(("Next: ", "bold"), (command, "bold cyan"))
    else:
        screen.paragraph(summary.next_words(scan))


def _candidates(screen: Screen, scan: Scan) -> None:
    if scan.candidates:
        screen.line()
        screen.line((candidates.HEADING, "bold"))
    for candidate, line in zip(scan.candidates, candidates.lines(scan.candidates), strict=True):
        screen.paragraph(line, "  - ", VERDICT_STYLES[candidate.verdict].removeprefix("bold "))


def _rows_line(scan: Scan) -> str:
    training, last = scan.training, summary.stages(scan)[-1]
    facts = [
        Message(
            "{rows} listed ({duration})",
            rows=words.count(training.rows, "row"),
            duration=words.duration(training.seconds),
        )
    ]
    # Before training, the headline counts the rows at fault, and none is trained on yet.
    if not (scan.before_training or scan.fork_signs):
        facts = [Joined(", ", (*facts, Message("{count:,} {stage}", count=last.rows, stage=as_message(last.label))))]
        if training.steps_per_epoch is not None:
            facts.append(Message("{steps} an epoch", steps=words.count(training.steps_per_epoch, "step")))
    line = as_sentence(Joined("; ", facts))
    if scan.fork_signs and not scan.before_training:
        line = sentences(
            line, Message("Buckets and steps, here and in the report, are those of {title}.", title=scan.title)
        )
    return Joined(": ", (words.shown(scan.files[TRAIN]), line)) if TRAIN in scan.files else line


def _settings_line(scan: Scan) -> str:
    pieces = []
    for item in scan.settings:
        name, origin = item.name.rpartition(".")[2], as_message(_BRIEF_ORIGINS.get(item.origin, item.origin))
        if name == "boundaries" and item.origin is Origin.DEFAULT:
            pieces.append(Message("boundaries from the trainer's default"))
        elif name == "boundaries":
            pieces.append(Message("boundaries from {origin}", origin=origin))
        elif name in ("script", "batch_size", "gpus"):
            pieces.append(Message("{name} {value} ({origin})", value=item.value, name=name, origin=origin))
    return Message("Using {settings}.", settings=Joined(", ", pieces)) if pieces else ""


def _bucket_table(screen: Screen, scan: Scan) -> None:
    buckets = scan.batching.buckets if scan.batching else None
    if not buckets or not any(bucket.rows for bucket in buckets):
        return
    seconds, most = scan.frame_seconds or 0, max(bucket.rows for bucket in buckets)
    rows = [
        (
            f"{item.low + 1}-{item.high}",
            f"{item.low * seconds:.1f}-{item.high * seconds:.1f}",
            f"{item.rows:,}",
            f"{item.repeats:,}",
            f"{item.steps:,}",
            ("#" * -(-item.rows * 20 // most) or screen.worded("empty")).ljust(20),
        )
        for item in buckets[:_MOST_BUCKETS]
    ]
    screen.line()
    screen.table(
        ("bucket, frames", "seconds", "rows", "repeats", "steps", ""),
        rows,
        ["" if item.rows else "red" for item in buckets[:_MOST_BUCKETS]],
    )
    if len(buckets) > _MOST_BUCKETS:
        screen.line((Message("  and {count} more in the report", count=len(buckets) - _MOST_BUCKETS), "dim"))


def _pitch_table(screen: Screen, scan: Scan) -> None:
    singers = (
        scan.speakers.drop_nulls("pitch_median")
        .head(_MOST_SPEAKERS)
        .select("speaker", "pitch_low", "pitch_median", "pitch_high")
    )
    if singers.height:
        screen.line()
        rows = [
            (words.shortened(name or "all clips", 30), *map(words.pitch, pitches)) for name, *pitches in singers.rows()
        ]
        screen.table(("pitch", "low", "middle", "high"), rows)


def show_findings(screen: Screen, findings: Sequence[Finding]) -> None:
    """Errors and the first warnings in full, and the rest by name."""
    warnings = [item for item in findings if item.severity == "warning"]
    full = [item for item in findings if item.severity == "error"] + warnings[:_MOST_WARNINGS]
    show = _finding if len(full) <= _MOST_IN_FULL else _brief
    for index, finding in enumerate(full):
        if show is _finding or index == 0:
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
    brief = textwrap.shorten(screen.worded(finding.summary or finding.message), _FEW_WORDS, placeholder="...")
    rows = [words.count(finding.hits.height, "row")] if finding.hits.height else []
    return Message("{summary} ({rule}).", summary=brief, rule=Joined(", ", (*rows, finding.rule)))


def _heading(screen: Screen, finding: Finding, where: str) -> None:
    screen.line(
        (f"{screen.worded(finding.severity)}: ", SEVERITY_STYLES[finding.severity]),
        (finding.rule, "bold"),
        (where, "dim"),
    )
    screen.paragraph(finding.message, "  ")


def show_by_rule(screen: Screen, findings: Sequence[Finding]) -> None:
    """One entry for a fault that recurs in several files."""
    for _, group in groupby(findings, lambda finding: finding.rule):
        first, *others = group
        places = (f"{item.file}:{words.some(item.lines)}".rstrip(":") for item in (first, *others) if item.file)
        screen.line()
        _heading(screen, first, f"  {'  '.join(places)}")
        screen.paragraph(first.advice, "  > ", "cyan")


def _places(finding: Finding) -> str:
    """The lines of a list, or the clips of a folder."""
    first = summary.place(finding, finding.lines[0] if finding.lines else None)
    if first == finding.file and finding.hits.height:
        return words.some([words.shortened(path, 60) for path in finding.hits["path"].drop_nulls()], 2) or first
    return f"{first}, {words.some(finding.lines[1:], 7)}" if finding.lines[1:] else first


def _brief(screen: Screen, finding: Finding) -> None:
    """Without the advice where that is to run the next command."""
    _heading(screen, finding, f"  {_places(finding)}")
    if not (finding.hits.height or finding.edits or finding.split) or not repairs.is_curable(finding):
        screen.paragraph(finding.advice, "  > ", "cyan", LONGEST_ADVICE)


def _finding(screen: Screen, finding: Finding) -> None:
    where = "" if finding.hits.height else f"  {summary.place(finding, finding.lines[0] if finding.lines else None)}"
    _heading(screen, finding, where)
    for line, path, detail in (
        finding.hits.head(_EXAMPLES).select("line", "path", "detail").rows() if finding.hits.height else ()
    ):
        place = summary.place(finding, line)
        screen.line(
            ("  " if place == finding.file else f"    {place}", "dim"),
            *(f"  {words.shortened(text, 90)}" for text in (path, detail) if text),
        )
    if finding.hits.height > _EXAMPLES:
        rest = finding.hits["line"][_EXAMPLES:].sort()
        lines = Plural("also line {lines}", "also lines {lines}", len(rest), lines=words.some(rest, 8))
        screen.line("    ", (lines if rest[0] else Message("also {count:,} more", count=len(rest)), "dim"))
    screen.paragraph(finding.advice, "  > ", "cyan", LONGEST_ADVICE)


def footer(screen: Screen, scan: Scan, report: Path | None) -> None:
    for item in scan.not_checked:
        screen.paragraph(as_sentence(item), "Not checked: ", "dim")
    if report:
        screen.line("Report: ", words.shown(report))
