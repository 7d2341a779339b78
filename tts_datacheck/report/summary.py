"""What the terminal and the HTML report both say first."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.columns import USED
from tts_datacheck.core.messages import Message, as_message, phrases, sentences
from tts_datacheck.core.options import setting_text
from tts_datacheck.core.results import TRAIN, Finding, Origin, Scan, named_by
from tts_datacheck.rules import RULES, batches, findings_of
from tts_datacheck.trainers import TRAINERS

_ON_A_FORK = {
    "ok": "No sure fault was found.",
    "crash": "The errors below are likely to stop it too.",
    "damaged": "It is likely to leave out or misread the rows below.",
}
# By whether the scan is certain, and whether the trainer holds rows out.
_WILL_TRAIN = {
    (True, False): "{title} will train on {rows}.",
    (True, True): "{title} will train on {rows}, and hold out the rest to check itself.",
    (False, False): "As far as was checked, {title} will train on {rows}.",
    (False, True): "As far as was checked, {title} will train on {rows}, and hold out the rest to check itself.",
}
_SKIPS_AND_MISREADS = (
    "{title} trains, but skips {skipped:,} of {total:,} rows and learns from wrong data in {wrong:,} of {total:,} rows."
)
# By whether rows are skipped, and whether rows hold wrong data.
_TRAINS_BUT = {
    (True, False): "{title} trains, but skips {skipped:,} of {total:,} rows.",
    (False, True): "{title} trains, but learns from wrong data in {wrong:,} of {total:,} rows.",
    (True, True): _SKIPS_AND_MISREADS,
    (False, False): "{title} trains, but not as you mean it to.",
}
_UNFIT = "{faulty:,} of {rows} are not fit to train on: {causes}."
_UNFIT_FOR_PREPROCESSING = "{faulty:,} of {rows} are not fit for the preprocessing of {title}: {causes}."
_MOST_CAUSES = 2
CANDIDATES_HEADING = "The list does not say which trainer it is for. With their usual settings:"


@dataclass(frozen=True)
class FunnelStage:
    label: str
    rows: int
    seconds: float | None  # None if the trainer draws the rows itself
    fate: str | None = None  # of the rows that were lost on the way here
    left_out: int = 0  # those rows. The trainer holds out any others, and draws them itself


def verdict_sentence(scan: Scan) -> str:
    """In proportion, as in "trains, but skips 8 of 12,500 rows", and no surer than the scan is."""
    title = versioned_title(scan)
    if scan.before_training:
        return _verdict_before_training(scan)
    if signs := phrases("; ", scan.fork_signs):
        unsure = Message(
            "Unsure, as this looks like a fork, and not {title} itself: {signs}.", title=scan.title, signs=signs
        )
        return sentences(unsure, _ON_A_FORK[scan.verdict])
    if crashes := [item for item in scan.findings if item.effect == "crash"]:
        return Message("{title} will crash: {causes}.", title=title, causes=titles(crashes, _MOST_CAUSES))
    if scan.verdict == "ok":
        return Message(_WILL_TRAIN[scan.certain, holds_out(scan)], title=title, rows=trained_rows(scan))
    if is_unusable(scan):
        return Message("{title} will run, but learn nothing.", title=title)
    skipped, wrong = _rows(scan, "drop"), _rows(scan, "damage")
    template = _TRAINS_BUT[bool(skipped), bool(wrong)]
    return Message(template, title=title, skipped=skipped, wrong=wrong, total=scan.training.rows)


def titles(findings: Iterable[Finding], most: int) -> str:
    return words.some(dict.fromkeys(title_of(item.rule) for item in findings), most)


def title_of(rule: str) -> str:
    """`doctor` has findings of its own, which are no rules."""
    return as_message(RULES[rule].title) if rule in RULES else rule


def versioned_title(scan: Scan) -> str:
    """A trainer that has no releases is known by its name alone, until another commit turns up."""
    version = scan.version
    if version is None or version.name == TRAINERS[scan.trainer].commit:
        return scan.title
    return Message("{title} {version}", title=scan.title, version=version.name)


def is_unusable(scan: Scan) -> bool:
    """It crashes, or learns nothing."""
    if scan.verdict != "damaged":
        return scan.verdict == "crash"
    return not scan.training.rows_trained or bool(findings_of(scan.findings, batches.never_learns))


def trained_rows(scan: Scan) -> str:
    trained, total = scan.training.rows_trained, scan.training.rows
    if trained == total > 1:
        return Message("all {total:,} rows", total=total)
    return Message("{trained:,} of {rows}", rows=words.count(total, "row"), trained=trained)


def has_trainer(scan: Scan) -> bool:
    """If not, only the checks that hold for any trainer were made."""
    return bool(TRAINERS[scan.trainer].upstream)


def holds_out(scan: Scan) -> bool:
    """Whether the trainer keeps some training rows back, to validate on."""
    draws_its_own = scan.batching is not None and scan.batching.rows is not None
    return draws_its_own and scan.training.rows_trained < scan.training.rows


def _verdict_before_training(scan: Scan) -> str:
    title, rows, faulty = (
        versioned_title(scan),
        words.count(scan.training.rows, "row"),
        _rows(scan, "crash", "drop", "damage"),
    )
    is_generic = not has_trainer(scan)
    if scan.verdict == "ok":
        if is_generic:
            return Message("No error was found in the files of {rows}.", rows=rows)
        return Message("No error was found in {rows} for the preprocessing of {title}.", rows=rows, title=title)
    stops_all = any(item.effect == "crash" and not item.hits.height for item in scan.findings)
    faults = [item for item in scan.findings if item.effect != "advice"]
    if faulty and not stops_all:
        counts = {"faulty": faulty, "rows": rows, "causes": titles(faults, _MOST_CAUSES)}
        return Message(_UNFIT if is_generic else _UNFIT_FOR_PREPROCESSING, title=title, **counts)
    causes = titles(sorted(faults, key=lambda item: item.hits.height > 0), _MOST_CAUSES)
    if is_generic:
        return Message("The data is not ready to train on: {causes}.", causes=causes)
    return Message("The data is not ready for the preprocessing of {title}: {causes}.", title=title, causes=causes)


def _rows(scan: Scan, *effects: str) -> int:
    named = named_by(item for item in scan.findings if item.effect in effects and item.split == TRAIN)
    return int(scan.rows.select(named.sum()).item())


def stages(scan: Scan) -> list[FunnelStage]:
    """Where the training rows go."""
    rows = scan.rows.select("split", "fate", "seconds").filter(pl.col("split") == TRAIN)

    def stage(label: str, where: pl.Expr, fate: str | None = None) -> FunnelStage:
        count, seconds = rows.filter(where).select(pl.len(), pl.col("seconds").sum()).row(0)
        return FunnelStage(label, count, seconds, fate, rows.filter(pl.col("fate") == pl.lit(fate)).height)

    flow = [stage(Message("listed"), pl.lit(True)), stage("pass the filters", pl.col("fate") != "filtered", "filtered")]
    if scan.training.buckets is not None:
        flow.append(stage("fit a bucket", USED, "unbucketed"))
    trained = stage("trained", USED & pl.lit(scan.training.rows_trained > 0), "unused")
    label: str = Message("trained") if scan.batching else Message("usable")
    if scan.verdict == "crash" and not scan.before_training:
        label = "trained, once it runs" if trained.rows else label
    seconds = None if holds_out(scan) else trained.seconds
    return [*flow, replace(trained, label=label, rows=scan.training.rows_trained, seconds=seconds)]


def repeated_list(scan: Scan) -> str:
    """Why the buckets hold more rows than the list."""
    copies = scan.rows["copies"].max() if "copies" in scan.rows else None
    template = "The trainer repeats so short a list {copies} times in each epoch."
    return Message(template, copies=copies) if isinstance(copies, int) and copies > 1 else ""


def next_words(scan: Scan) -> str:
    """For when no command would help. Empty if nothing is left to do."""
    if scan.verdict != "ok":
        return "Do what the findings say, then scan again."
    if scan.candidates:
        stopped = words.some(dict.fromkeys(item.title for item in scan.candidates if item.verdict == "crash"))
        unfit = Message("{trainers} could not use this list as it is.", trainers=stopped) if stopped else ""
        return sentences("Name your trainer with --trainer.", unfit, "`datacheck fix --to TRAINER` converts the list.")
    if not has_trainer(scan):
        return "To check lengths, symbols and batches too, name your trainer with --trainer and --config."
    if scan.before_training:
        return "To check lengths, symbols and batches too, scan again after preprocessing."
    return "`datacheck try` shows what the fork itself does." if scan.fork_signs else ""


def place(finding: Finding, line: int | None = None) -> str:
    """`file:line`. The rows of a folder have no line to open."""
    file = finding.file or ""
    return f"{file}:{line}" if line and not Path(file).is_dir() else file


def candidate_line(scan: Scan) -> str:
    """What one of the trainers that a list could belong to would do with it."""
    verdict = Message("{flags}: {verdict}", flags=_trainer_flags(scan), verdict=verdict_sentence(scan))
    # A fault that names rows is nearer to the cause than one about the whole set.
    first = min(
        (item for item in scan.findings if item.effect != "advice"), key=lambda item: not item.lines, default=None
    )
    if first is None:
        return verdict
    fault = as_message(first.summary or first.message)
    return sentences(verdict, Message("{summary} ({rule}).", summary=fault, rule=first.rule))


def _trainer_flags(scan: Scan) -> str:
    given = (item for item in scan.settings if item.origin is Origin.SET_FLAG)
    settings = (part for item in given for part in ("--set", f"{item.name}={setting_text(item.value)}"))
    return words.command(["--trainer", scan.trainer, *settings])
