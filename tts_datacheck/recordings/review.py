"""Traces the repaired rows back to their clips, and adds what a person should review to the scan."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.results import TRAIN, Action, Finding, Fix, Gate, Scan
from tts_datacheck.recordings.result import Clip
from tts_datacheck.route.walk import Walk, warns
from tts_datacheck.rules import review

_AUDIO = pl.col("audio")


def trace_clips(clips: Sequence[Clip], fix: Fix) -> tuple[list[Clip], list[Clip]]:
    """The clips as the trainer gets them, and those that are set aside. A row's id is its clip's place in `clips`."""
    final = defaultdict(list)  # a clip that the user split in the report has several rows
    for row_id, audio, text in fix.after.rows["id", "audio", "text"].rows():
        final[row_id].append((Path(audio), text))
    reasons, cut, corrected = (
        {change.row_id: change.reason for change in fix.changes if change.action is action}
        for action in (Action.SET_ASIDE, Action.CUT, Action.CORRECT_TEXT)
    )
    kept, held = [], []
    for row_id, clip in enumerate(clips):
        usable = replace(clip, confidence=None if row_id in corrected else clip.confidence, reason=None)
        kept += [replace(usable, path=path, text=text) for path, text in final[row_id]]
        if not final[row_id] and (row_id in reasons or row_id not in cut):  # one that was joined is in another
            held.append(replace(clip, reason=reasons.get(row_id, clip.reason)))
    return kept, held


def find_unconfirmed(clips: Sequence[Clip], held: Sequence[Clip]) -> list[Clip]:
    """Those that the cutting set aside. What the repair or the user set aside needs no listening."""
    reasons = {clip.path: clip.reason for clip in clips}
    return [clip for clip in held if clip.reason == reasons[clip.path]]


def with_drafts(after: Scan, kept: Sequence[Clip]) -> Scan:
    drafts = {clip.path.as_posix(): clip.confidence for clip in kept if clip.draft}
    rows = after.rows.with_columns(
        draft_confidence=_AUDIO.replace_strict(drafts, default=None, return_dtype=pl.Float64)
    )
    gate = warns(review.draft_transcript(), "The model learns any wrong word in them.")
    found = [item for name, file in after.files.items() for item in _met(gate, name, file, rows.filter(split=name))]
    return _with_findings(after, found)


def with_held_back(fix: Fix) -> Scan:
    """Rows go by the paths of the clips as they were cut. One that lost only a piece is listed as set aside too."""
    before, after = fix.before.rows, fix.after.rows
    as_cut = pl.col("id").replace_strict(before["id"], before["audio"], default=_AUDIO)
    reasons = {change.row_id: change.reason for change in fix.changes if change.action is Action.SET_ASIDE}
    aside = before.filter(pl.col("id").is_in(list(reasons))).with_columns(
        row=pl.lit(after["row"].max() or 0) + 1 + pl.col("row"),
        path="audio",
        split=pl.lit("set aside"),
        fate=pl.lit("filtered"),
        review_reason=pl.col("id").replace_strict(reasons, default=None, return_dtype=pl.String),
    )
    rows = pl.concat([after.with_columns(path=as_cut), aside], how="diagonal_relaxed")
    found = _met(warns(review.held_back_clip()), None, fix.before.files[TRAIN], aside)
    return _with_findings(replace(fix.after, rows=rows), found)


def _met(gate: Gate, split: str | None, file: Path, rows: pl.DataFrame) -> list[Finding]:
    state = Walk(split, file, rows)
    state.meet(gate)
    return state.findings


def _with_findings(scan: Scan, found: list[Finding]) -> Scan:
    return replace(scan, findings=tuple(sorted((*found, *scan.findings), key=Finding.rank)))
