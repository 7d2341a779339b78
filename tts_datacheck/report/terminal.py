"""A scan or a trial run on one screen. The report and --json have the rest."""

from pathlib import Path
from typing import TYPE_CHECKING

from tts_datacheck.core import words
from tts_datacheck.core.messages import Joined, Message, as_message, as_sentence, sentences
from tts_datacheck.core.results import TRAIN, Scan
from tts_datacheck.report import enough, headline, repairs, summary
from tts_datacheck.report.caveats import show_caveats
from tts_datacheck.report.findings import show_findings
from tts_datacheck.report.screen import TONE_STYLES, Screen, verbatim

if TYPE_CHECKING:
    from tts_datacheck.trial.run import LoaderSummary, Trial

_MOST_BUCKETS, _MOST_SPEAKERS = 10, 8
_WOULD_HAVE = {
    "overwrite": "A real start would have overwritten {paths}.",
    "change": "A real start would have changed {paths}.",
    "remove": "A real start would have deleted {paths}.",
    "move": "A real start would have moved {paths}.",
}


def show_scan(screen: Screen, scan: Scan, out: Path, report: Path | None) -> None:
    screen.out_flags = repairs.out_flags(out)
    show_headline(screen, headline.of_scan(scan))
    show_findings(screen, scan, out)
    screen.paragraph(_rows_line(scan))
    if scan.enough and scan.enough.speakers.height and screen.is_verbose:
        screen.paragraph(enough.in_brief(scan.enough), "Usable speech: ")
    elif scan.enough:
        screen.paragraph(enough.shortfalls(scan.enough))
    if screen.is_verbose:
        _show_candidates(screen, scan)
        _show_buckets(screen, scan)
    _show_pitches(screen, scan)
    show_footer(screen, scan, report)
    if command := repairs.next_command(scan, out):
        screen.command(command)
    else:
        screen.paragraph(summary.next_words(scan))


def show_headline(screen: Screen, answer: headline.Headline) -> None:
    screen.paragraph(answer.text, style=TONE_STYLES[answer.tone])


def show_footer(screen: Screen, scan: Scan, report: Path | None) -> None:
    show_caveats(screen, scan)
    if report:
        screen.line("Report: ", verbatim(words.shown(report)))


def _show_candidates(screen: Screen, scan: Scan) -> None:
    if scan.candidates:
        screen.heading(summary.CANDIDATES_HEADING)
    for candidate in scan.candidates:
        screen.paragraph(summary.candidate_line(candidate), "  - ")


def _rows_line(scan: Scan) -> str:
    training, last = scan.training, summary.stages(scan)[-1]
    rows, duration = words.count(training.rows, "row"), words.duration(training.seconds)
    listed = Message("{rows} listed ({duration})", rows=rows, duration=duration)
    if scan.before_training:  # the headline counts the rows at fault, and none is trained on yet
        line = as_sentence(listed)
    elif scan.fork_signs:
        whose = Message("Buckets and steps, here and in the report, are those of {title}.", title=scan.title)
        line = sentences(as_sentence(listed), whose)
    else:
        facts: list[str] = [
            Message("{listed}, {count:,} {stage}", listed=listed, count=last.rows, stage=as_message(last.label))
        ]
        if training.steps_per_epoch is not None and last.rows:
            facts.append(Message("{steps} an epoch", steps=words.count(training.steps_per_epoch, "step")))
        line = as_sentence(Joined("; ", facts))
    return Joined(": ", (words.shown(scan.files[TRAIN]), line)) if TRAIN in scan.files else line


def _show_buckets(screen: Screen, scan: Scan) -> None:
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
            ("#" * -(-item.rows * 20 // most) or screen.word(Message("empty"))).ljust(20),
        )
        for item in buckets[:_MOST_BUCKETS]
    ]
    styles = ["" if item.rows else "red" for item in buckets[:_MOST_BUCKETS]]
    screen.table(
        ("bucket, frames", Message("seconds"), Message("rows"), Message("repeats"), Message("steps"), ""), rows, styles
    )
    if len(buckets) > _MOST_BUCKETS:
        screen.line((Message("  and {count} more in the report", count=len(buckets) - _MOST_BUCKETS), "dim"))
    screen.paragraph(summary.repeated_list(scan), "  ", "dim")
    screen.line()


def _show_pitches(screen: Screen, scan: Scan) -> None:
    singers = scan.speakers.drop_nulls("pitch_median").select("speaker", "pitch_low", "pitch_median", "pitch_high")
    rows = [
        (verbatim(words.shortened(name, 30)) if name else "all clips", *map(words.pitch, own))
        for name, *own in singers.head(_MOST_SPEAKERS).rows()
    ]
    if rows:
        screen.table((Message("Singer"), Message("Low"), Message("Middle"), Message("High")), rows)
        screen.line()


def show_trial(screen: Screen, result: "Trial", out: Path, report: Path) -> None:
    scan = result.scan
    show_headline(screen, headline.of_scan(scan))
    show_findings(screen, scan, out)
    for loader in result.loaders:
        screen.paragraph(_loader_line(loader))
    if held_back := _withheld_line(result):
        screen.paragraph(held_back, "Held back: ")
    show_footer(screen, scan, report)
    if command := repairs.next_command(scan, out):
        screen.command(command)


def _loader_line(loader: "LoaderSummary") -> str:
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


def _withheld_line(result: "Trial") -> str:
    said = [
        Message(template, paths=words.some(paths, 3))
        for action, template in _WOULD_HAVE.items()
        if (paths := [change.path for change in result.withheld if change.action == action])
    ]
    if created := sum(change.action == "create" for change in result.withheld):
        said.append(Message("A real start would have made {files}.", files=words.count(created, "new file")))
    return sentences(*said)
