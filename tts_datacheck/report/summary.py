"""What the terminal and the HTML report both say first."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.results import TRAIN, Finding, Scan, named_by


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


def next_words(scan: Scan) -> str:
    """For when no command would help."""
    if scan.verdict != "ok":
        return "Do what the findings say, then scan again."
    advice = any(item.severity == "warning" for item in scan.findings)
    return "Nothing has to be repaired." + " The warnings are worth a look." * advice


def place(finding: Finding, line: int | None) -> str:
    """`file:line`. The rows of a folder have no line to open."""
    file = finding.file or ""
    return f"{file}:{line}" if line and not Path(file).is_dir() else file
