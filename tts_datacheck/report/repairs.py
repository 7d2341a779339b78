"""What the terminal and the HTML report both say about a repair, and the command that starts one."""

from collections import Counter
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.options import DEFAULT_OUT
from tts_datacheck.core.results import VALIDATION, Finding, Fix, Scan
from tts_datacheck.report.summary import verdict_sentence
from tts_datacheck.rules import RULES

_ACTIONS = {
    "rewrite": "Put right {} in how the files are saved|fault",
    "remove-line": "Removed {} that held no row|line",
    "mend-line": "Mended the form of {}|row",
    "relink": "Found {} that had moved|file",
    "replace-symbol": "Replaced a symbol with its plain equivalent {}|time",
    "correct-language": "Corrected the language of {}|row",
    "correct-speaker": "Corrected the speaker of {}|row",
    "renumber-speaker": "Renumbered the speaker of {} (see speakers.json)|row",
    "correct-text": "Corrected {}|transcript",
    "convert": "Wrote {}|converted clip",
    "move": "Moved {} between training and validation|row",
    "set-aside": "Set aside {} (see set-aside.csv)|row",
}


def is_curable(finding: Finding) -> bool:
    cure = RULES[finding.rule].cure
    if cure in ("config", "none"):
        return bool(finding.edits)
    return (
        finding.effect != "advice"
        or (finding.dormant and finding.severity != "note")
        or (cure in ("rebucket", "rewrite") and finding.severity != "note")
    )


def out_arguments(out: Path) -> list[str]:
    return [] if out.absolute() == DEFAULT_OUT.absolute() else ["--out", words.shown(out)]


def next_command(scan: Scan, out: Path) -> str | None:
    """A bare `fix` takes the arguments of the last scan."""
    if not any(map(is_curable, scan.findings)) or not scan.training.rows:
        return None
    rebucket = ["--rebucket"] * any(RULES[item.rule].cure == "rebucket" for item in scan.findings)
    return words.command(["datacheck", "fix", *rebucket, *out_arguments(out)])


def change_lines(fix: Fix) -> list[str]:
    lines = []
    for action, number in Counter(change.action for change in fix.changes).items():
        changes = [change for change in fix.changes if change.action == action]
        if action not in (*_ACTIONS, "edit-config"):
            lines.append(
                f"Boundaries: {changes[0].after}"
                if changes[0].after
                else f"{changes[0].reason[0].upper()}{changes[0].reason[1:]}"
            )
        elif action == "edit-config":
            lines += [
                f"Config: {f'set {change.after}' if change.after else f'removed {change.before}'}" for change in changes
            ]
        else:
            template, noun = _ACTIONS[action].split("|")
            lines.append(template.format(words.count(number, noun)))
    return lines


def fix_sentence(fix: Fix) -> str:
    sentence = verdict_sentence(fix.after)
    if fix.after.verdict == "ok" and any(item.rule == "needs-patch" for item in fix.after.findings):
        return f"{sentence[:-1]}, once its script is patched."
    return sentence


def train_command(fix: Fix) -> str | None:
    return (
        words.command(fix.train_command)
        if fix.train_command and fix.after.verdict != "crash" and not fix.dry_run
        else None
    )


def comparison(fix: Fix) -> list[tuple[str, str, str]]:
    """Figures before and after, leaving out those that the trainer does not have."""
    before, after = _figures(fix.before), _figures(fix.after)
    rows = [(name, before[name] or "-", after[name] or "-") for name in before if before[name] or after[name]]
    return [*rows, ("rows set aside", "-", f"{fix.rows_set_aside:,}")]


def _figures(scan: Scan) -> dict[str, str]:
    training, batching = scan.training, scan.batching
    validation = int((scan.rows["split"] == VALIDATION).sum())
    return {
        "training rows": f"{training.rows:,}",
        "rows trained": "0" if scan.verdict == "crash" else f"{training.rows_trained:,}",
        "validation rows": f"{validation:,}" if VALIDATION in scan.files else "",
        "rows in each bucket": words.shortened("/".join(map(str, training.buckets or ())), 40),
        "steps an epoch": "" if training.steps_per_epoch is None else f"{training.steps_per_epoch:,}",
        "padding and repeats": f"{batching.waste:.0%}" if batching and batching.waste is not None else "",
    }
