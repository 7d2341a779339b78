"""Traces the repaired rows back to their clips, and adds what a person should review to the scan."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.results import TRAIN, Action, Finding, Fix, Gate, Scan
from tts_datacheck.recordings.clips import CLIP_KEY
from tts_datacheck.recordings.result import Clip
from tts_datacheck.route.walk import Walk, warns
from tts_datacheck.rules import review

_KEY = pl.col("audio").str.extract(CLIP_KEY)


def _key(clip: Clip) -> str:
    return str(re.findall(CLIP_KEY, clip.path.name)[0])


def trace_clips(clips: Sequence[Clip], fix: Fix) -> tuple[list[Clip], list[Clip]]:
    """The clips as the trainer gets them, and those that are set aside. `clips` are the manifest's lines."""
    final = defaultdict(list)  # a clip that the user split in the report has several rows
    for key, audio, text in fix.after.rows.select(_KEY.alias("key"), "audio", "text").rows():
        final[key].append((Path(audio), text))
    reasons = {change.line: change.reason for change in fix.changes if change.action is Action.SET_ASIDE}
    cut = {change.line for change in fix.changes if change.action is Action.CUT}  # one that was joined is in another
    corrected = {change.line for change in fix.changes if change.action is Action.CORRECT_TEXT}
    kept, held = [], []
    for line, clip in enumerate(clips, 1):
        usable = replace(clip, confidence=None if line in corrected else clip.confidence, reason=None)
        kept += [replace(usable, path=path, text=text) for path, text in final[_key(clip)]]
        if not final[_key(clip)] and (line in reasons or line not in cut):
            held.append(replace(clip, reason=reasons.get(line, clip.reason)))
    return kept, held


def find_unconfirmed(clips: Sequence[Clip], held: Sequence[Clip]) -> list[Clip]:
    """Those that the cutting set aside. What the repair or the user set aside needs no listening."""
    reasons = {clip.path: clip.reason for clip in clips}
    return [clip for clip in held if clip.reason == reasons[clip.path]]


def with_drafts(after: Scan, kept: Sequence[Clip]) -> Scan:
    drafts = {_key(clip): clip.confidence for clip in kept if clip.draft}
    rows = after.rows.with_columns(draft_confidence=_KEY.replace_strict(drafts, default=None, return_dtype=pl.Float64))
    gate = warns(review.draft_transcript(), "The model learns any wrong word in them.")
    found = [item for name, file in after.files.items() for item in _met(gate, name, file, rows.filter(split=name))]
    return _with_findings(after, found)


def with_held_back(fix: Fix, held: Sequence[Clip]) -> Scan:
    """Rows go by the paths of the clips as they were cut, since the user's decisions will be applied to those."""
    before, after = fix.before.rows, fix.after.rows
    paths = dict(before.select(_KEY.alias("key"), "audio").rows())
    reasons = {_key(clip): clip.reason for clip in held}
    aside = before.filter(_KEY.is_in(list(reasons))).with_columns(
        row=pl.lit(after["row"].max() or 0) + 1 + pl.col("row"),
        path="audio",
        split=pl.lit("set aside"),
        fate=pl.lit("filtered"),
        held_back=_KEY.replace_strict(reasons, default=None, return_dtype=pl.String),
    )
    rows = pl.concat([after.with_columns(path=_KEY.replace(paths)), aside], how="diagonal_relaxed")
    found = _met(warns(review.held_back_clip()), None, fix.before.files[TRAIN], aside)
    return _with_findings(replace(fix.after, rows=rows), found)


def _met(gate: Gate, split: str | None, file: Path, rows: pl.DataFrame) -> list[Finding]:
    state = Walk(split, file, rows)
    state.meet(gate)
    return state.findings


def _with_findings(scan: Scan, found: list[Finding]) -> Scan:
    return replace(scan, findings=tuple(sorted((*found, *scan.findings), key=Finding.rank)))
