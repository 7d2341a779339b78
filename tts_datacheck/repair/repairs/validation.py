"""Fills the validation set from the training set."""

from collections import Counter

import polars as pl
import xxhash

from tts_datacheck.core.columns import USED
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import TRAIN, VALIDATION, Action
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import still_flagged
from tts_datacheck.repair.registry import counted, repair
from tts_datacheck.rules import splits
from tts_datacheck.rules.quality import HAS_COPY, with_identity
from tts_datacheck.scanning.good_speech import find_flaws

_IN_VALIDATION = pl.col("split") == VALIDATION
_ID = pl.col("row")


@repair(
    cures={
        "Moves training rows to validation: if it is empty, or under `--min-val`.": [
            splits.empty_validation,
            splits.small_validation,
        ]
    },
    done={Action.MOVE: counted("Moved {changed} between training and validation", "row")},
)
def fill_validation(draft: Draft) -> None:
    if draft.refused:
        return
    policy = draft.setup.needs.validation
    if policy is None or VALIDATION not in draft.editable:
        if draft.options.resplit and not draft.context.source_format:
            raise DatacheckError("--resplit needs a validation list, and this trainer or stage has none.")
        return
    minimum = draft.context.options.min_val
    have, total = draft.rows.select(_IN_VALIDATION.sum(), pl.len()).row(0)
    want = policy.wanted(total, minimum)
    if draft.options.resplit:
        _resplit(draft, want if minimum is not None else max(want, min(have, total // 10)))
    elif have < (policy.least if minimum is None else want):
        chosen = _choose(draft, want - have)
        draft.change(
            "split",
            pl.when(_ID.is_in(chosen)).then(pl.lit(VALIDATION)),
            Action.MOVE,
            "the validation set was too small",
        )


def _resplit(draft: Draft, want: int) -> None:
    rows = draft.judge(with_advice=True).scan.rows
    leaked = rows.filter(_IN_VALIDATION & pl.col("in_training"))["row"]
    draft.set_aside(_ID.is_in(leaked.implode()), splits.validation_leak.name, "The same clip is in the training list")
    before = draft.rows
    draft.rows = before.with_columns(split=pl.lit(TRAIN))
    # A clip that only validation can use, such as one over the last bucket, stays there.
    untrainable = draft.judge().scan.rows.filter(~USED & (pl.col("origin") == VALIDATION))["row"].to_list()
    chosen = _choose(draft, want - len(untrainable)) + untrainable
    draft.rows = before
    draft.change(
        "split", pl.when(_ID.is_in(chosen)).then(pl.lit(VALIDATION)).otherwise(pl.lit(TRAIN)), Action.MOVE, "--resplit"
    )


def _is_unwanted(draft: Draft) -> pl.Expr:
    """A flawed clip that --best would set aside must not stay by being drawn."""
    flaws = () if draft.options.best is None else find_flaws(draft.before)
    return pl.any_horizontal(pl.lit(False), *(still_flagged(draft, item) for item in flaws))


def _choose(draft: Draft, count: int) -> list[int]:
    """Seeded, and in turns by speaker. It empties no bucket, takes no speaker's last clip, and leaks no duplicate."""
    rows = with_identity(draft.judge(with_advice=draft.context.options.listen).scan.rows)
    rows = rows.select(
        "row", "path", "speaker", "bucket", "split", "fate", repeated=HAS_COPY, unwanted=_is_unwanted(draft)
    )
    trained = rows.filter(USED & (pl.col("split") == TRAIN))
    left = Counter(
        {(name, value): size for name in ("bucket", "speaker") for value, size in trained[name].value_counts().rows()}
    )
    # A hash of the file's name, unlike a shuffle, gives the same choice however the list is ordered.
    names = trained["path"].str.extract(r"([^/\\]*?)(\.\w+)?$")
    luck = pl.Series(
        [xxhash.xxh64_intdigest(f"{draft.options.seed} {name}".encode()) for name in names], dtype=pl.UInt64
    )
    turn = pl.col("luck").rank("ordinal").over("speaker")
    candidates = trained.with_columns(luck=luck).filter(~pl.col("repeated")).sort("unwanted", turn, "luck", "path")
    chosen: list[int] = []
    for row, speaker, bucket in candidates.select("row", "speaker", "bucket").iter_rows():
        if len(chosen) >= min(count, trained.height - draft.setup.needs.fewest_rows):
            break
        if left["bucket", bucket] > 1 and left["speaker", speaker] > 1:
            left.subtract([("bucket", bucket), ("speaker", speaker)])
            chosen.append(row)
    return chosen
