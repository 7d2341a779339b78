"""Raises the limit on a text's length, as far as the audio fits."""

import polars as pl

from tts_datacheck.core.results import Edit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import text


@repair(cures={"Raises the limit as far as the audio fits.": [text.text_too_long]})
def lift_text_limit(draft: Draft) -> None:
    """Let every long text in for now, to see which fit their audio."""
    key = draft.setup.needs.text_limit_key
    if key and draft.findings(text.text_too_long):
        draft.suppose(Edit.of(key, _longest(draft)))


@repair()
def settle_text_limit(draft: Draft) -> None:
    """Keep only as much of that as the longest text that stayed needs."""
    key = draft.setup.needs.text_limit_key
    if key and draft.supposed:
        draft.suppose(None)
        if draft.findings(text.text_too_long):
            draft.edit(Edit.of(key, _longest(draft)), "longer texts fit their audio")


def _longest(draft: Draft) -> int:
    return draft.judge().scan.rows.select(pl.col("text_length").max()).item() or 0
