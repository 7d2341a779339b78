"""A repair on one screen."""

from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Fix
from tts_datacheck.core.workspace import working_folder
from tts_datacheck.report import repairs, summary
from tts_datacheck.report.screen import Screen
from tts_datacheck.report.terminal import LONGEST_ADVICE, VERDICT_STYLES, by_name, footer


def show_fix(screen: Screen, fix: Fix, out: Path, report: Path | None) -> None:
    screen.paragraph(
        summary.verdict_sentence(fix.before), "Before: ", VERDICT_STYLES[fix.before.verdict].removeprefix("bold ")
    )
    screen.paragraph(repairs.fix_sentence(fix), "After:  ", VERDICT_STYLES[fix.after.verdict])
    for remark in fix.before.remarks:
        screen.paragraph(remark, style="dim")
    screen.line()
    screen.table(("", "before", "after"), repairs.comparison(fix))
    screen.line()
    screen.line(("Would do:" if fix.dry_run else "Done:", "bold"))
    for line in repairs.change_lines(fix) or ["Nothing needed changing"]:
        screen.paragraph(line, "  - ", most=LONGEST_ADVICE)
    show_next_steps(screen, fix, out, report)


def show_next_steps(screen: Screen, fix: Fix, out: Path, report: Path | None) -> None:
    if fix.todo:
        screen.line()
        screen.line(("Left for you:", "bold"))
        for number, item in enumerate(fix.todo, 1):
            screen.steps(item, f"  {number}. ", 4 * LONGEST_ADVICE)
    screen.line()
    if advice := [item for item in fix.after.findings if item.effect == "advice" and item.severity == "warning"]:
        screen.paragraph(by_name(screen, advice), "Still worth a look: ")
    _files(screen, fix, out)
    footer(screen, fix.after, report)
    if command := repairs.train_command(fix):
        root = fix.after.root
        label = (
            "Then train: " if root == working_folder() else Message("Then train, in {root}: ", root=words.shown(root))
        )
        screen.line((label, "bold"), (command, "bold cyan"))


def show_undone(screen: Screen, paths: list[Path]) -> None:
    restored = [words.shown(path) for path in paths if path.exists()]
    files, names = words.count(len(restored), "file"), words.some(restored) or Message("none")
    screen.line(Message("Restored {files}: {names}.", files=files, names=names))
    if made := len(paths) - len(restored):
        screen.line(Message("Removed {files} that the repair had made.", files=words.count(made, "file")))


def _files(screen: Screen, fix: Fix, out: Path) -> None:
    names = ", ".join(
        words.shown(path) for path in (fix.target, fix.validation, fix.config, fix.patched_script) if path
    )
    if fix.dry_run:
        size = words.size(fix.disk_bytes)
        screen.paragraph(
            Message(
                "This was a dry run, which wrote only the report. The repair needs {size} of disk space.", size=size
            )
        )
    elif fix.applied and not fix.changed:
        screen.paragraph("None of your files had to change.")
    elif fix.applied:
        screen.paragraph(repairs.changed_files(fix), "The set is repaired in place: ")
        screen.line(
            "To restore the originals: ", (words.command(["datacheck", "undo", *repairs.out_arguments(out)]), "cyan")
        )
    elif fix.set_aside:
        screen.paragraph(Message("{names}. Your own files are unchanged.", names=names), "Written: ")
