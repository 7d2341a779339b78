"""Keeps out the clips that `prepare` could not confirm, until the user has reviewed them."""

import polars as pl

from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import review


@repair(cures={"Sets the row aside, unless you corrected it or marked it to keep.": [review.held_back_clip]})
def hold_back(draft: Draft) -> None:
    """The reason is a key of the manifest's line."""
    if not draft.rows["raw"].str.contains('"held_back"', literal=True).any():
        return
    reason, text = (pl.col("raw").str.json_path_match(f"$.{key}") for key in ("held_back", "text"))
    corrected = (pl.col("text").str.strip_chars() != text.str.strip_chars()).fill_null(False)
    draft.set_aside(reason.is_not_null() & ~pl.col("kept") & ~corrected, review.held_back_clip.name, reason)
