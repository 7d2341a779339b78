"""What the terminal and the HTML report both say about a repair, and the command that starts one."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_sentence, sentences
from tts_datacheck.core.options import COPIES_FOLDER, DEFAULT_OUT, FixOptions
from tts_datacheck.core.results import VALIDATION, Action, Change, Finding, Fix, Scan
from tts_datacheck.core.workspace import absolute
from tts_datacheck.repair.repairs import CURED_BY, DONE
from tts_datacheck.report.summary import (
    has_trainer,
    holds_out,
    next_words,
    trained_rows,
    verdict_sentence,
    versioned_title,
)
from tts_datacheck.rules import batches, findings_of

_MOST_RANKED = 500


def is_curable(finding: Finding) -> bool:
    repair = CURED_BY.get(finding.rule)
    return not finding.unconfirmed and (repair.is_offered(finding) if repair else bool(finding.edits))


def curable(scan: Scan) -> list[Finding]:
    return list(filter(is_curable, scan.findings)) if scan.training.rows else []


def ranks(scan: Scan) -> list[str]:
    """Each finding's severity, with all that `outlook` counts as wrong among the errors."""
    return [item.severity if item.effect == "advice" else "error" for item in scan.findings]


def outlook(scan: Scan, handled: Sequence[Finding] = ()) -> str:
    """How much is wrong, and how much of that a repair handles."""
    faults = [item for item in scan.findings if item.effect != "advice"]
    if not faults:
        return next_words(scan)
    cured, wrong = sum(item in faults for item in handled), len(faults)
    if wrong == 1:
        return sentences("One thing is wrong.", "The repair handles it." if cured else "It is for you to put right.")
    shares = {0: "They are for you to put right.", wrong: "The repair handles them all."}
    some = Message("The repair handles {count} of them.", count=cured)
    return sentences(Message("{count} things are wrong.", count=wrong), shares.get(cured, some))


def out_arguments(out: Path) -> list[str]:
    return [] if absolute(out) == absolute(DEFAULT_OUT) else ["--out", words.shown(out)]


def out_flags(out: Path) -> str:
    return words.command(out_arguments(out))


def undo_command(out: Path) -> str:
    return words.command(["datacheck", "undo", *out_arguments(out)])


def suggested_fix(scan: Scan) -> FixOptions:
    needed = (CURED_BY[item.rule].option for item in curable(scan) if item.rule in CURED_BY)
    return FixOptions.of(vars(saving_options(scan)) | dict.fromkeys(needed, True))


def saving_options(scan: Scan) -> FixOptions:
    """Those that save the most clips."""
    return scan.enough.good.options if scan.enough and scan.enough.good else FixOptions()


def next_command(scan: Scan, out: Path) -> str | None:
    if not curable(scan) and saving_options(scan) == FixOptions():
        return None
    return _fix_command(scan, out, suggested_fix(scan))


def _fix_command(scan: Scan, out: Path, options: FixOptions) -> str:
    """A bare `fix` carries on from the scan. If the set was last converted, it has to be told to go back."""
    is_converted = scan.review and scan.review.converted_for and has_trainer(scan)
    trainer = ("--trainer", scan.trainer) if is_converted else ()
    return words.command(["datacheck", "fix", *trainer, *options.as_flags(), *out_arguments(out)])


def cure_of(finding: Finding, scan: Scan, out: Path) -> str:
    """The one thing to do about it. Some advice says what the repair will do, which is worth reading."""
    if not is_curable(finding) or not (finding.hits.height or finding.edits or finding.split):
        return finding.advice
    option = CURED_BY[finding.rule].option if finding.rule in CURED_BY else ""
    return Message("Run `{command}`.", command=_fix_command(scan, out, FixOptions.of({option: True})))


def change_lines(fix: Fix) -> list[str]:
    by_action: dict[Action, list[Change]] = defaultdict(list)
    for change in fix.changes:
        by_action[change.action].append(change)
    lines = [line for action, changes in by_action.items() for line in DONE[action](changes)]
    if fix.failed_conversions:
        lines.append(Message("Failed to convert {clips}", clips=words.count(fix.failed_conversions, "clip")))
    return lines


def changed_files(fix: Fix) -> str:
    """The user's own, and then the folder that the lists now need."""
    own = [words.shown(path) for path in fix.changed if COPIES_FOLDER not in path.parts]
    homes = {parent for path in fix.changed for parent in path.parents if parent.name == COPIES_FOLDER}
    notes = (
        Message("Keep {folder}: it holds the converted clips, and yours are unchanged.", folder=words.shown(home))
        for home in homes
    )
    return sentences(as_sentence(words.some(own)), *notes)


def fix_sentence(fix: Fix) -> str:
    return patched_sentence(fix.after, bool(fix.script_edit))


def patched_sentence(scan: Scan, awaits_script_edit: bool) -> str:
    sentence = verdict_sentence(scan)
    if scan.verdict != "ok" or not (awaits_script_edit or findings_of(scan.findings, batches.needs_patch)):
        return sentence
    if scan.certain and not scan.before_training and not holds_out(scan):
        return Message(
            "{title} will train on {rows}, once its script is patched.",
            title=versioned_title(scan),
            rows=trained_rows(scan),
        )
    return sentences(sentence, "That holds once its script is patched.")


def train_command(fix: Fix) -> str | None:
    return words.command(fix.command) if fix.command and not fix.dry_run else None


def unknown_folder(title: str) -> str:
    return Message(
        "datacheck does not know where {title} is. Name its folder with --root, so that the paths fit it.", title=title
    )


def around_the_cut(ranking: pl.DataFrame) -> pl.DataFrame:
    """As many as a page can hold: for each speaker the best clips, and those near the first that goes."""
    cut = pl.col("rank").filter(~pl.col("is_kept")).min().over("speaker")
    distance = pl.min_horizontal("rank", (pl.col("rank") - cut).abs())
    return ranking.filter(distance.rank("ordinal") <= _MOST_RANKED)


def comparison(fix: Fix) -> list[tuple[str, str, str]]:
    """Figures before and after, leaving out those that the trainer does not have."""
    longest = max((scan.training.seconds for scan in (fix.before, fix.after)), default=0)
    before, after = _figures(fix.before, longest), _figures(fix.after, longest)
    rows = [(name, before[name] or "-", after[name] or "-") for name in before if before[name] or after[name]]
    return [*rows, ("rows set aside", "-", f"{fix.rows_set_aside:,}")]


def _figures(scan: Scan, longest: float) -> dict[str, str]:
    training, batching = scan.training, scan.batching
    validation = int((scan.rows["split"] == VALIDATION).sum())
    return {
        "training rows": f"{training.rows:,}",
        "rows trained": f"{0 if scan.verdict == 'crash' else training.rows_trained:,}" if batching else "",
        "good speech": words.duration(scan.enough.good.seconds, longest) if scan.enough and scan.enough.good else "",
        "validation rows": f"{validation:,}" if VALIDATION in scan.files else "",
        "rows in each bucket": words.shortened("/".join(map(str, training.buckets or ())), 40),
        "steps an epoch": "" if training.steps_per_epoch is None else f"{training.steps_per_epoch:,}",
        "padding and repeats": f"{batching.waste:.0%}" if batching and batching.waste is not None else "",
    }
