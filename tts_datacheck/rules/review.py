"""What `datacheck prepare` leaves for a person to judge."""

import polars as pl

from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import round_off


@rule()
def draft_transcript() -> Check:
    """No script came with the recording, so the transcript is only what the recogniser heard."""
    confidence = pl.col("draft_confidence")
    return Check(
        "Transcripts are drafts by the recogniser",
        "Listen and correct them in the report, where the least sure come first. A .txt, .srt or .vtt named as the"
        " recording would be used instead.",
        confidence.is_not_null(),
        detail=pl.format("{}% sure", round_off(100 * confidence)),
        badness=1 - confidence,
    )


@rule(title="clips set aside for review")
def held_back_clip() -> Check:
    """A clip that was cut from a recording does not match the script, or is unfit to train on as it is."""
    return Check(
        "Clips are set aside for review",
        "Listen in the report. To bring one back, correct its text or mark it to keep.",
        pl.col("review_reason").is_not_null(),
        detail=pl.col("review_reason"),
    )
