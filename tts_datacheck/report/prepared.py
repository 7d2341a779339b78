"""What `prepare` did, on one screen."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.recordings.result import Prepared
from tts_datacheck.report import repairs
from tts_datacheck.report.screen import Screen
from tts_datacheck.report.terminal import VERDICT_STYLES
from tts_datacheck.report.terminal_fix import show_next_steps
from tts_datacheck.rules import review


def show_prepared(screen: Screen, result: Prepared, out: Path, report: Path) -> None:
    _show_verdict(screen, result)
    screen.line()
    screen.line(("Done:", "bold"))
    for line in repairs.change_lines(result.as_told()):
        screen.paragraph(line, "  - ")
    by_reason = defaultdict(list)
    for path, reason in result.passed_over.items():
        by_reason[reason].append(words.shown(path))
    for reason, paths in by_reason.items():
        skipped = Message("Skipped {paths}: {reason}", paths=words.some(paths, 20), reason=as_message(reason))
        screen.paragraph(skipped, "  - ", "yellow")
    # The drafts are the first thing that is left for the user, and need no second mention.
    findings = tuple(item for item in result.after.findings if item.rule != review.draft_transcript.name)
    rest = replace(result, after=replace(result.after, findings=findings))
    show_next_steps(screen, rest if result.clips else replace(rest, set_aside=None), out, report)


def _show_verdict(screen: Screen, result: Prepared) -> None:
    if not result.clips:
        screen.paragraph(
            "Every clip was set aside, so there is nothing to train on yet.", style=VERDICT_STYLES["crash"]
        )
        return
    screen.paragraph(repairs.fix_sentence(result), style=VERDICT_STYLES[result.after.verdict])
    for remark in result.after.remarks:
        screen.paragraph(remark, style="dim")
