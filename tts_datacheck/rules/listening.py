"""Transcripts that are not what is said. These need --listen."""

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import commonest

_FAULT = pl.col("words_fault")
_HEARD = pl.format('heard "{}"', pl.col("heard_marked"))
_LEAD_IN = 25  # characters before the first mark, so that a terminal's short line shows it


@rule(needs_listen=True)
def wrong_transcript(where: pl.Expr) -> Check:
    """What is said in the clip is not what its transcript says: another text, a wrong word, or words missing or extra.
    The words that were heard otherwise are shown in ⟦ ⟧. Needs --listen."""
    near_mark = pl.col("heard_marked").str.replace(rf"^[^⟦]{{4,}}([^⟦]{{{_LEAD_IN}}}⟦)", "...$1")
    detail = pl.concat_str(_FAULT, pl.format('heard "{}"', near_mark), separator="; ", ignore_nulls=True)
    advice = (
        "Listen in the report, and accept what was heard or correct the text there. "
        "Or use `datacheck fix --drop wrong-transcript`."
    )
    return Check("Transcripts differ from what is said", advice, where, detail=detail, badness=pl.col("heard_distance"))


@rule(needs_listen=True)
def shifted_transcripts(run: int, offset: int) -> Check:
    """A run of rows have the transcripts of their neighbours, as when a line was lost or added. Needs --listen."""
    lines = words.count(abs(offset), "line")
    summary = Message("A run of transcripts stands {lines} too high", lines=lines)
    if offset > 0:
        summary = Message("A run of transcripts stands {lines} too low", lines=lines)
    place = pl.format("its text is on line {}", "text_line").fill_null("its text is lost")
    advice = "`datacheck fix --unshift` moves them back. Look for a line that was lost or added where the run starts."
    detail = pl.concat_str(place, _HEARD, separator="; ", ignore_nulls=True)
    return Check(summary, advice, pl.col("shift") == run, detail=detail)


@rule(needs_listen=True)
def invented_transcript(where: pl.Expr) -> Check:
    """The transcript has a phrase that recognisers make up over music or silence, such as "Thanks for watching" or a
    subtitle credit, and the clip does not say it. Needs --listen."""
    detail = pl.format('"{}"; {}', pl.col("invented"), _HEARD.fill_null("no speech was heard"))
    advice = "Take the phrase out in the report, or use `datacheck fix --drop invented-transcript`."
    return Check("Transcripts have phrases that a recogniser made up", advice, where, detail=detail)


@rule()
def wrong_language(where: pl.Expr) -> Check:
    """The speech is in another language than its row, --language or the rest of the set says. That needs --listen."""
    advice = "Correct the rows' language or --language, or use `datacheck fix --drop wrong-language`."
    return Check(
        "Clips are spoken in another language than expected",
        advice,
        where,
        detail=pl.concat_str(_FAULT, _HEARD, separator="; ", ignore_nulls=True),
        particulars=lambda rows: commonest(rows, "words_fault"),
    )
