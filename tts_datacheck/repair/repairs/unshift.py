"""Moves a run of transcripts back to their clips."""

import polars as pl

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Action
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import counted, is_more_than_a_note, repair
from tts_datacheck.rules import findings_of, listening
from tts_datacheck.trainers.base import MadeFrom


@repair(
    cures={
        "With --unshift, moves the transcripts back, and sets aside a clip whose own is lost.": [
            listening.shifted_transcripts
        ]
    },
    done={Action.MOVE_TEXT: counted("Moved {changed} back to the right clips", "transcript")},
    option="unshift",
    is_offered=is_more_than_a_note,
)
def unshift(draft: Draft) -> None:
    if not draft.options.unshift:
        return
    if not draft.prober.options.listen:
        raise DatacheckError("--unshift has to transcribe the clips. Add --listen.")
    scan = draft.judge(with_advice=True).scan
    findings = findings_of(scan.findings, listening.shifted_transcripts)
    if not findings:
        return
    shifted = scan.rows.filter(draft.picked(findings))
    is_derived = shifted["phones"].count() or any(
        item.made_from is MadeFrom.TEXT for item in draft.setup.needs.features
    )
    if is_derived or shifted.is_empty() or (shifted["spoken_text"] != shifted["text"]).any():
        draft.todo.append(
            "The shifted transcripts were not moved, because this list was made from them by preprocessing. "
            "Run `datacheck fix --listen --unshift` on the raw list, and preprocess that again."
        )
        return
    shifted = shifted.filter(~pl.col("kept"))
    texts = draft.rows.select(text_row="row", moved="text")
    moves = shifted.join(texts, on="text_row")
    moved, line = (
        pl.col("row").replace_strict(moves["row"], moves[column], default=None, return_dtype=moves[column].dtype)
        for column in ("moved", "text_line")
    )
    draft.change("text", moved, Action.MOVE_TEXT, pl.format("The clip says what line {} had", line))
    lost = shifted.filter(pl.col("text_row").is_null())["row"]
    reason = "Its transcript belongs to another clip, and its own is not in the list"
    draft.set_aside(pl.col("row").is_in(lost.implode()), listening.shifted_transcripts.name, reason)
