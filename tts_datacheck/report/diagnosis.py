"""What `explain` and `doctor` found, on one screen."""

from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message, sentences
from tts_datacheck.diagnose.doctor import Diagnosis
from tts_datacheck.diagnose.explain import Cause
from tts_datacheck.report.findings import show_by_rule
from tts_datacheck.report.screen import Screen, verbatim


def show_causes(screen: Screen, causes: list[Cause], last_error: str | None) -> None:
    if not causes:
        screen.line(("Not recognised.", "bold"))
        last = Message("The last error in the log is: {error}", error=last_error)
        screen.paragraph(last if last_error else "The log holds no Python error. Is it the whole output?")
        screen.paragraph("`datacheck scan` checks the data, and `datacheck doctor` the machine.")
    for index, cause in enumerate(causes):
        same_error = index > 0 and cause.error == causes[index - 1].error
        if index:
            screen.line()
        if not same_error:
            screen.paragraph(verbatim(cause.error or ""), "In the log: ", "dim")
        unsure = Message("Or") if same_error else "Likely cause"
        label = Message("Cause") if cause.certain else unsure
        kind = Message("{kind}, confirmed by a scan", kind=as_message(cause.kind)) if cause.findings else cause.kind
        screen.line((label, "bold"), (verbatim(f": {cause.id}"), "bold"), (verbatim(f" ({screen.word(kind)})"), "dim"))
        screen.paragraph(cause.summary, "  ")
        screen.advice(cause.advice)
        if cause.command and not (same_error and cause.command == causes[index - 1].command):
            screen.line("  ", "Next: ", (verbatim(cause.command), "bold cyan"))
    if causes and last_error:
        screen.line()
        screen.paragraph(verbatim(last_error), "Not recognised: ", "bold")


def show_diagnosis(screen: Screen, diagnosis: Diagnosis, root: Path, patch: Path | None) -> None:
    errors, warnings = (
        {item.rule for item in diagnosis.findings if item.severity == severity} for severity in ("error", "warning")
    )
    sure = Message("{faults} will stop the trainer.", faults=words.count(len(errors), "fault"))
    unsure = Message("{things} might.", things=words.count(len(warnings), "thing")) if warnings else ""
    headline = sentences(sure if errors else "Nothing was found that is sure to stop the trainer.", unsure)
    screen.line((headline, "bold red" if errors else "bold"))
    screen.remarks([", ".join(f"{name} {version}" for name, version in diagnosis.versions.items() if version)])
    show_by_rule(screen, diagnosis.findings)
    screen.line()
    screen.not_checked(diagnosis.not_checked)
    if patch and root == Path.cwd():
        screen.command(words.command(["git", "apply", words.shown(patch)]))
    elif patch:
        screen.command(words.command(["git", "-C", words.shown(root), "apply", patch.absolute().as_posix()]))
