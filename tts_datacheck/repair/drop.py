"""Sets aside the rows that nothing saved, and those that the user asked to."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.results import TRAIN, Finding
from tts_datacheck.repair.draft import Draft
from tts_datacheck.rules import RULES

_ROUNDS = 10
# The rows of these can come back, once the user has done what the advice says.
_WORTH_DOING = ("rerun", "text")
_SUSPECTS = {
    "relink": "The root is probably wrong: name the folder in which the trainer starts with --root.",
    "rewrite": "The list is probably for another trainer or script: check --config, --trainer and --script.",
    "rerun": "Preprocessing probably failed, or was run with another config.",
    "text": (
        "The config's symbols or cleaners probably do not suit this text: check --config, and name your checkout with"
        " --root."
    ),
}


def set_aside_faults(draft: Draft) -> None:
    """More than half points to a wrong root or config, and then no row is set aside."""
    snapshot, start = draft.snapshot(), draft.aside.height
    causes: list[Finding] = []
    _set_aside_requested(draft)
    for _ in range(_ROUNDS):
        faults = [
            item
            for item in draft.judge().scan.findings
            if item.is_fault and item.hits.height and RULES[item.rule].cure != "none"
        ]
        acted = [item for item in sorted(faults, key=_root_causes_first) if _set_aside_finding(draft, item)]
        if not acted:
            break
        causes += acted
    lost = draft.aside.slice(start)
    if _too_many(snapshot.rows, lost) and not draft.options.allow_large_drop:
        draft.restore(snapshot)
        draft.refused = True
        draft.todo.insert(0, _refusal(lost, snapshot.rows.height))
        return
    for finding in causes:
        if RULES[finding.rule].cure in _WORTH_DOING:
            draft.todo.append(
                f"To bring back {words.count(finding.hits.height, 'row')} ({finding.rule}): {finding.advice}"
            )


def _root_causes_first(finding: Finding) -> tuple[bool, bool]:
    """A file that is empty or cut off is also too short, but that is not the reason to give."""
    return finding.rule in ("too-short", "too-long"), finding.dormant


def _set_aside_finding(draft: Draft, finding: Finding, spare_kept: bool = False) -> int:
    where = draft.picked([finding])
    if RULES[finding.rule].cure == "rerun":
        where &= ~pl.col("invalidated")
    detail = pl.col("row").replace_strict(
        finding.hits["row"], finding.hits["detail"], default=None, return_dtype=pl.String
    )
    reason = pl.concat_str(pl.lit(finding.summary.partition(": ")[0]), detail, separator=": ", ignore_nulls=True)
    return draft.set_aside(where & ~pl.col("kept") if spare_kept else where, finding.rule, reason)


def _set_aside_requested(draft: Draft) -> None:
    options = draft.options
    if not (options.drop or options.dedupe):
        return
    scan = draft.judge(with_advice=True).scan
    if options.dedupe or "duplicate-audio" in options.drop:
        repeated = draft.picked(item for item in scan.findings if item.rule == "duplicate-audio")
        rows = scan.rows.filter(repeated).sort("kept", descending=True, maintain_order=True)
        first = pl.col("line").first().over("split", "identity")
        later = rows.with_columns(first=first).filter(
            ~pl.struct("split", "identity").is_first_distinct() & ~pl.col("kept")
        )
        twin = pl.col("row").replace_strict(later["row"], later["first"], default=None, return_dtype=pl.Int32)
        draft.set_aside(twin.is_not_null(), "duplicate-audio", pl.format("The same audio as line {}", twin))
    for finding in scan.findings:
        if finding.rule in options.drop and finding.rule != "duplicate-audio" and finding.hits.height:
            _set_aside_finding(draft, finding, spare_kept=True)


def _too_many(rows: pl.DataFrame, lost: pl.DataFrame) -> bool:
    return any(
        2 * part.height > whole.height
        for part, whole in ((lost, rows), (lost.filter(origin=TRAIN), rows.filter(origin=TRAIN)))
    )


def _refusal(lost: pl.DataFrame, total: int) -> str:
    rule = lost["rule"].mode().sort()[0]
    suspect = _SUSPECTS.get(RULES[rule].cure, "The config probably does not belong to this data: check --config.")
    return (
        f"No row was set aside, because {lost.height:,} of {total:,} would have gone, most of them for {rule}."
        f" {suspect} If they really should go, add --allow-large-drop."
    )
