"""What the scan before a repair says of the rows now. A copy is not on disk until the commit, and hides some faults."""

from dataclasses import replace

import polars as pl

from tts_datacheck.core.columns import own_sound
from tts_datacheck.core.results import Action, Finding, Scan, named_by
from tts_datacheck.repair.draft import Draft
from tts_datacheck.route.walk import walk, warns
from tts_datacheck.rules import RULES, AnyRule, acoustics, is_of, quality
from tts_datacheck.scanning.enough import measure_amount
from tts_datacheck.trainers.base import Setup


def measured_before(draft: Draft) -> pl.DataFrame:
    """Its rows, each once. What it measured for a row that has another clip since says nothing."""
    rows = draft.before.rows.filter(pl.col("container").is_not_null(), ~pl.col("id").is_in(list(draft.relinked)))
    return rows.unique("id")


def still_flagged(draft: Draft, finding: Finding) -> pl.Expr:
    """The rows of one of its findings, but for those whose correction or cut may have cured them."""
    was_flagged = pl.col("id").is_in(draft.before.rows.filter(named_by([finding]))["id"].implode())
    was_flagged &= pl.col("id").is_in(measured_before(draft)["id"].implode())
    if RULES[finding.rule].subject == "listening" or is_of(finding, quality.speech_rate_outlier):
        return was_flagged & has_own_words(draft)
    return was_flagged & ~_was_cut(draft) if is_of(finding, acoustics.two_voices) else was_flagged


def _was_cut(draft: Draft) -> pl.Expr:
    """By the user, who may have cut the fault away."""
    return pl.col("is_piece") & pl.col("id").is_in([item.row_id for item in draft.changes if item.action is Action.CUT])


def has_own_words(draft: Draft) -> pl.Expr:
    retold = [item.row_id for item in draft.changes if item.action in (Action.CORRECT_TEXT, Action.MOVE_TEXT)]
    return ~pl.col("id").is_in(retold) & ~pl.col("is_piece")


def as_they_were(rows: pl.DataFrame, draft: Draft, *names: str) -> pl.DataFrame:
    """For a probe: each row's own clip, with these of its columns. One that was missing has been found since."""
    facts = ("container", "stamp", "digest", *names)
    before = measured_before(draft)
    own = before.select("id", own_sound(before), *facts)
    return rows.select("id", *facts, audio="original_audio").update(own, on="id", include_nulls=True)


def cured_of(draft: Draft, rule: AnyRule) -> pl.Expr:
    cures = (item for item in draft.changes if item.action is Action.CLEAN and item.reason == rule.name)
    return pl.col("id").is_in([item.row_id for item in cures])


def clipped_share(draft: Draft) -> pl.Expr:
    """Resampling rounds the flat tops off, so a copy is no longer flagged, although it sounds the same."""
    own = measured_before(draft)
    original = pl.col("id").replace_strict(own["id"], own["clipped"], default=None, return_dtype=pl.Float32)
    return pl.max_horizontal("clipped", pl.when(~cured_of(draft, quality.clipping), ~_was_cut(draft)).then(original))


def hides_clipping(draft: Draft) -> pl.Expr:
    most = draft.before.thresholds["clipped_share"]
    return (
        (clipped_share(draft) > most)
        & (pl.col("clipped") <= most)
        & (quality.clipping.name not in draft.before.ignored)
    )


def with_hidden_clipping(after: Scan, draft: Draft, setup: Setup) -> Scan:
    """The scan of a repair, with the finding that it cannot make itself."""
    hidden = draft.rows.filter(hides_clipping(draft))["audio"]
    if hidden.is_empty():
        return after
    check = quality.clipping(draft.before.thresholds).when(pl.col("audio").is_in(hidden.implode()))
    gate = warns(replace(check, detail=None), "The model learns the distortion.")
    parts = after.rows.partition_by("split", as_dict=True).items()
    found = [
        item for (name,), rows in parts for item in walk(str(name), after.files.get(str(name)), rows, [gate]).findings
    ]
    after = replace(after, findings=tuple(sorted((*after.findings, *found), key=Finding.rank)))
    return replace(after, enough=measure_amount(after, setup))
