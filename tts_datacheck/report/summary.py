"""What the terminal and the HTML report both say first."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.results import TRAIN, Finding, Scan, named_by
from tts_datacheck.rules import batches, findings_of


@dataclass(frozen=True)
class FunnelStage:
    label: str
    rows: int
    seconds: float
    fates: tuple[str, ...]  # of the rows that were lost on the way here


def verdict_sentence(scan: Scan, with_exceptions: bool = True) -> str:
    """In proportion, as in "trains, but skips 8 of 12,500 rows", and no surer than the scan is."""
    if scan.before_training:
        return _verdict_before_training(scan)
    if why := "; ".join(scan.fork_signs):
        found = "No sure fault was found" if scan.verdict == "ok" else _faults_on_a_fork(scan)
        return f"Unsure, as this looks like a fork, and not {scan.title} itself: {why}. {found}."
    if crashes := [item for item in scan.findings if item.effect == "crash"]:
        raised = list(dict.fromkeys(item.raises for item in crashes if item.raises and with_exceptions))
        return f"{scan.title} will crash{f' ({words.some(raised, 2)})' if raised else ''}."
    if scan.verdict == "ok":
        return f"{'' if scan.certain else 'As far as was checked, '}{scan.title} will train on {_all(scan)}."
    if not scan.training.rows_trained or findings_of(scan.findings, batches.never_learns):
        return f"{scan.title} will run, but learn nothing."
    counts = {"skips": _rows(scan, "drop"), "learns from wrong data in": _rows(scan, "damage")}
    harms = (f"{harm} {count:,} of {scan.training.rows:,} rows" for harm, count in counts.items() if count)
    return f"{scan.title} trains, but {' and '.join(harms) or 'not as you mean it to'}."


def _all(scan: Scan) -> str:
    trained, total = scan.training.rows_trained, scan.training.rows
    if trained == total > 1:
        return f"all {total:,} rows"
    holds_out = scan.batching is not None and scan.batching.rows is not None and trained < total
    return f"{trained:,} of {words.count(total, 'row')}{', and hold out the rest to check itself' * holds_out}"


def _faults_on_a_fork(scan: Scan) -> str:
    if scan.verdict == "crash":
        return "The errors below are likely to stop it too"
    return "It is likely to leave out or misread the rows below"


def _verdict_before_training(scan: Scan) -> str:
    total, faulty = words.count(scan.training.rows, "row"), _rows(scan, "crash", "drop", "damage")
    goal = "to train on" if scan.trainer == "generic" else f"for the preprocessing of {scan.title}"
    if failing := [item.title for item in scan.candidates if item.verdict == "crash" and scan.verdict == "ok"]:
        return f"The files of {total} are valid, but {words.some(failing, 5)} would crash on this list as it is."
    if scan.verdict == "ok":
        unknown = "a trainer can use them" if scan.trainer == "generic" else f"{scan.title} can train on them"
        return f"No fault was found in the files of {total}. Whether {unknown} was not checked."
    return f"{faulty:,} of {total} are not fit {goal}." if faulty else f"The data is not ready {goal}."


def _rows(scan: Scan, *effects: str) -> int:
    named = named_by(item for item in scan.findings if item.effect in effects and item.split == TRAIN)
    return int(scan.rows.select(named.sum()).item())


def stages(scan: Scan) -> list[FunnelStage]:
    """Where the training rows go."""
    rows = scan.rows.select("split", "fate", "seconds").filter(pl.col("split") == TRAIN)

    def stage(label: str, where: pl.Expr, *fates: str) -> FunnelStage:
        count, seconds = rows.filter(where).select(pl.len(), pl.col("seconds").sum()).row(0)
        return FunnelStage(label, count, seconds, fates)

    flow = [stage("listed", pl.lit(True)), stage("pass the filters", pl.col("fate") != "filtered", "filtered")]
    if scan.training.buckets is not None:
        flow.append(stage("fit a bucket", USED, "unbucketed"))
    trained = stage("trained", USED & pl.lit(scan.training.rows_trained > 0), "unused")
    label = "trained" if scan.batching else "usable"
    if scan.verdict == "crash" and not scan.before_training:
        label = "trained, once it runs" if trained.rows else "trained"
    return [*flow, FunnelStage(label, scan.training.rows_trained, trained.seconds, trained.fates)]


def next_words(scan: Scan) -> str:
    """For when no command would help."""
    if scan.verdict != "ok":
        return "Do what the findings say, then scan again."
    if scan.candidates:
        return "Name your trainer with --trainer to see its findings. `datacheck fix --to TRAINER` converts the list."
    if any(item.severity == "warning" for item in scan.findings):
        sentences = ["No error was found, but read the warnings before you train."]
    else:
        sentences = ["Nothing has to be repaired." if scan.certain else "What was checked needs no repair."]
    if scan.trainer == "generic":
        sentences.append("To check lengths, symbols and batches too, name your trainer with --trainer and --config.")
    elif scan.before_training:
        sentences.append("To check lengths, symbols and batches too, scan again after preprocessing.")
    elif scan.fork_signs:
        sentences.append("`datacheck try` shows what the fork itself does.")
    return " ".join(sentences)


def place(finding: Finding, line: int | None) -> str:
    """`file:line`. The rows of a folder have no line to open."""
    file = finding.file or ""
    return f"{file}:{line}" if line and not Path(file).is_dir() else file
