"""What the terminal and the HTML report both say first."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.options import DEFAULT_OUT
from tts_datacheck.core.results import TRAIN, VALIDATION, Finding, Fix, Scan, named_by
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


@dataclass(frozen=True)
class Stage:
    label: str
    rows: int
    seconds: float
    fates: tuple[str, ...]  # of the rows that were lost on the way here


def verdict_sentence(scan: Scan) -> str:
    """In proportion: "trains, but skips 8 of 12,500 rows"."""
    if scan.trainer == "generic" or any(item.name == "stage" for item in scan.settings):
        return _verdict_before_training(scan)
    crashes = [item for item in scan.findings if item.effect == "crash"]
    if crashes:
        raised = list(dict.fromkeys(item.raises for item in crashes if item.raises))
        return f"{scan.title} will crash{f' ({words.some(raised, 2)})' if raised else ''}."
    total, skipped, damaged = scan.training.rows, _rows(scan, "drop"), _rows(scan, "damage")
    if scan.verdict == "ok":
        return f"{scan.title} will train on {_all(scan)}."
    if not scan.training.rows_trained or any(item.rule == "never-learns" for item in scan.findings):
        return f"{scan.title} will run, but learn nothing."
    harms = [f"skips {skipped:,} of {total:,} rows"] * bool(skipped) + [
        f"learns from wrong data in {damaged:,} of {total:,} rows"
    ] * bool(damaged)
    return f"{scan.title} trains, but {' and '.join(harms) or 'not as you mean it to'}."


def _all(scan: Scan) -> str:
    trained, total = scan.training.rows_trained, scan.training.rows
    return f"all {total:,} rows" if trained == total > 1 else f"{trained:,} of {words.count(total, 'row')}"


def _verdict_before_training(scan: Scan) -> str:
    total, faulty = scan.training.rows, _rows(scan, "crash", "drop", "damage")
    goal = "" if scan.trainer == "generic" else f" for {scan.title.partition(' (')[0]}'s preprocessing"
    if scan.verdict == "ok":
        return f"{_all(scan).capitalize()} are fit{goal or ' to train on'}."
    return (
        f"{faulty:,} of {words.count(total, 'row')} are not fit{goal or ' to train on'}."
        if faulty
        else f"The data is not ready{goal}."
    )


def _rows(scan: Scan, *effects: str) -> int:
    named = named_by(item for item in scan.findings if item.effect in effects and item.split == TRAIN)
    return int(scan.rows.select(named.sum()).item())


def stages(scan: Scan) -> list[Stage]:
    """Where the training rows go."""
    rows = scan.rows.select("split", "fate", "seconds").filter(pl.col("split") == TRAIN)

    def stage(label: str, where: pl.Expr, *fates: str) -> Stage:
        count, seconds = rows.filter(where).select(pl.len(), pl.col("seconds").sum()).row(0)
        return Stage(label, count, seconds, fates)

    flow = [stage("listed", pl.lit(True)), stage("pass the filters", pl.col("fate") != "filtered", "filtered")]
    if scan.training.buckets is not None:
        flow.append(stage("fit a bucket", USED, "unbucketed"))
    trained = stage("trained", USED & pl.lit(scan.training.rows_trained > 0), "unused")
    label = (
        "usable"
        if scan.batching is None and scan.verdict != "crash"
        else "trained, once it runs"
        if scan.verdict == "crash" and trained.rows
        else "trained"
    )
    return [*flow, Stage(label, scan.training.rows_trained, trained.seconds, trained.fates)]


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


def next_words(scan: Scan) -> str:
    """For when no command would help."""
    if scan.verdict != "ok":
        return "Do what the findings say, then scan again."
    advice = any(item.severity == "warning" for item in scan.findings)
    return "Nothing has to be repaired." + " The warnings are worth a look." * advice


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


def place(finding: Finding, line: int | None) -> str:
    """`file:line`. The rows of a folder have no line to open."""
    file = finding.file or ""
    return f"{file}:{line}" if line and not Path(file).is_dir() else file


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
