"""A repair, `prepare` or `undo` on one screen."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.results import Fix
from tts_datacheck.core.workspace import working_folder
from tts_datacheck.report import caveats, enough, headline, repairs, summary
from tts_datacheck.report.findings import LONGEST_ADVICE, show_in_a_line
from tts_datacheck.report.screen import Screen, verbatim
from tts_datacheck.report.terminal import show_footer, show_headline
from tts_datacheck.rules import review

if TYPE_CHECKING:
    from tts_datacheck.recordings.result import Prepared


def show_fix(screen: Screen, fix: Fix, out: Path, report: Path | None) -> None:
    screen.out_flags = repairs.out_flags(out)
    show_headline(screen, headline.of_fix(fix))
    if fix.before.verdict != "ok":
        screen.paragraph(summary.verdict_sentence(fix.before), "Before: ", "dim")
    screen.heading("A real run would report:" if fix.dry_run else "Done:")
    for line in repairs.change_lines(fix) or ["Nothing needed changing"]:
        screen.paragraph(line, "  - ", most=LONGEST_ADVICE)
    if screen.is_verbose:
        screen.table(("", Message("Before"), Message("After")), repairs.comparison(fix))
    _show_next_steps(screen, fix, out, report)


def _show_next_steps(screen: Screen, fix: Fix, out: Path, report: Path | None) -> None:
    if fix.tasks:
        screen.heading("Left for you:")
    for number, item in enumerate(fix.tasks, 1):
        screen.steps(item, f"  {number}. ", 4 * LONGEST_ADVICE)
    _show_advice(screen, fix)
    screen.line()
    if fix.options:
        screen.paragraph(verbatim(words.command(fix.options)), "Options in force: ")
    _show_files(screen, fix, out)
    show_footer(screen, replace(fix.after, remarks=caveats.remarks_of(fix)), report)
    if fix.pack:
        packed = "{path}. Unpack it on the machine that trains, and run start.py with the trainer's Python."
        screen.paragraph(Message(packed, path=words.shown(fix.pack)), "Packed: ")
    if command := repairs.train_command(fix):
        _show_commands(screen, fix, command)


def _show_advice(screen: Screen, fix: Fix) -> None:
    warnings = [item for item in fix.after.findings if item.effect == "advice" and item.severity == "warning"]
    shortfalls = enough.shortfalls(fix.after.enough) if fix.after.enough else ""
    if warnings or shortfalls:
        screen.heading("Still worth a look:")
    for finding in warnings:
        show_in_a_line(screen, finding)
    screen.paragraph(enough.saving(fix.after, fix.options), "  - ")
    screen.paragraph(shortfalls, "  - ")
    if fix.notes:
        screen.heading("Good to know:")
    for note in fix.notes:
        screen.steps(note, "  - ", 4 * LONGEST_ADVICE)


def _show_commands(screen: Screen, fix: Fix, command: str) -> None:
    if fix.after.enough and fix.after.enough.start:
        screen.paragraph(fix.after.enough.start, "", "yellow")
    if fix.cwd is None:
        screen.paragraph(repairs.unknown_folder(fix.after.title))
        labels = Message("First, in the trainer's folder: "), Message("Then train, in the trainer's folder: ")
    elif fix.cwd == working_folder():
        labels = Message("First: "), Message("Then train: ")
    else:
        root = words.shown(fix.cwd)
        labels = Message("First, in {root}: ", root=root), Message("Then train, in {root}: ", root=root)
    for number, step in enumerate(fix.train_steps):
        screen.command(words.command(step), Message("Then: ") if number else labels[0])
    screen.command(command, labels[1])


def show_undone(screen: Screen, paths: list[Path]) -> None:
    restored = [words.shown(path) for path in paths if path.exists()]
    files, names = words.count(len(restored), "file"), words.some(restored) or Message("none")
    screen.line(Message("Restored {files}: {names}.", files=files, names=names))
    if made := len(paths) - len(restored):
        screen.line(Message("Removed {files} that the repair had made.", files=words.count(made, "file")))


def _show_files(screen: Screen, fix: Fix, out: Path) -> None:
    if fix.dry_run:
        needs = "This was a dry run, which wrote only the report. The repair needs {size} of disk space."
        screen.paragraph(Message(needs, size=words.size(fix.disk_bytes)))
    elif fix.applied and not fix.changed:
        screen.paragraph("None of your files had to change.")
    elif fix.applied:
        screen.paragraph(repairs.changed_files(fix), "The set is repaired in place: ")
        screen.line("To restore the originals: ", (verbatim(repairs.undo_command(out)), "cyan"))
    elif fix.set_aside:
        written = dict.fromkeys(filter(None, (fix.target, fix.validation, fix.config, fix.patched_script)))
        names = ", ".join(map(words.shown, written))
        screen.paragraph(Message("{names}. Your own files are unchanged.", names=names), "Written: ")


def show_prepared(screen: Screen, result: "Prepared", out: Path, report: Path) -> None:
    screen.out_flags = repairs.out_flags(out)
    show_headline(screen, headline.of_fix(result))
    screen.heading("Done:")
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
    _show_next_steps(screen, rest if result.clips else replace(rest, set_aside=None), out, report)
