"""LJSpeech's tables have the text twice, of which a trainer reads one."""

import polars as pl

from tts_datacheck.core.results import Action
from tts_datacheck.formats.layout import other_field
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair


@repair()
def correct_twin_texts(draft: Draft) -> None:
    """A correction reaches the other column too, if the two were alike."""
    twins = [name for name in ("written", other_field(2)) if name in draft.rows]
    corrected = [change.row_id for change in draft.changes if change.action is Action.CORRECT_TEXT]
    if twins and corrected:
        before = draft.before.rows.filter(pl.col("id").is_in(corrected))
        old = pl.col("id").replace_strict(before["id"], before["text"], default=None, return_dtype=pl.String)
        draft.rows = draft.rows.with_columns(
            pl.when(pl.col(name) == old).then("text").otherwise(name).alias(name) for name in twins
        )
