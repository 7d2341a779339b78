"""Keeps out the clips that `prepare` could not confirm, until the user has reviewed them."""

import polars as pl

from tts_datacheck.core.results import Action
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import lists, review


@repair(
    cures={
        "Sets the row aside, unless you corrected it or marked it to keep.": [
            review.held_back_clip,
            lists.several_texts,
        ]
    }
)
def hold_back(draft: Draft) -> None:
    if "review_reason" not in draft.rows or not draft.rows["review_reason"].count():
        return
    corrected = [change.row_id for change in draft.changes if change.action is Action.CORRECT_TEXT]
    reason, is_reviewed = pl.col("review_reason"), pl.col("kept") | pl.col("id").is_in(corrected)
    draft.set_aside(reason.is_not_null() & ~is_reviewed, review.held_back_clip.name, reason)
