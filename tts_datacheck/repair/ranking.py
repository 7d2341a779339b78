"""Puts each speaker's clips in order for --best, and says why each stands where it does."""

import polars as pl

from tts_datacheck.core.columns import USED, completed
from tts_datacheck.measure import probes
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.originals import (
    as_they_were,
    clipped_share,
    cured_of,
    has_own_words,
    measured_before,
    still_flagged,
)
from tts_datacheck.rules import acoustics, is_of, quality
from tts_datacheck.scanning.advice import is_speech
from tts_datacheck.scanning.good_speech import find_flaws

_MARGIN = pl.col("margin")
_STEP_DB, _WIDEST_DB = 3, 30  # nobody hears a smaller difference, so within a step the transcript's match decides
_TOO_SHORT_TO_TELL = pl.col("seconds") < 2


def rank_clips(draft: Draft, split: pl.Expr) -> pl.DataFrame:
    """The clips that would train, each speaker's best first, with `rank`, `margin`, `is_good` and `reason`."""
    judged = draft.judge().scan.rows.filter(split, USED, is_speech(draft.setup), pl.col("seconds") > 0)
    rows = _with_flaws(_with_margin(quality.with_statistics(judged), draft), draft)
    is_good = (_MARGIN >= 0) & pl.col("flaw").is_null()
    order = {
        "is_unmarked": ~pl.col("kept"),
        "has_flaw": pl.col("flaw").is_not_null(),
        "step": -(_MARGIN // _STEP_DB),
        "mismatch": pl.col("heard_distance").fill_null(0).round(2),
    }
    rows = rows.with_columns(**order, is_good=is_good).sort("speaker", *order, -_MARGIN, "row")
    return rows.with_columns(rank=pl.int_range(1, pl.len() + 1).over("speaker"), reason=_reason())


def _with_margin(rows: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    """The least by which a clip stays clear of a rule on sound, and that rule as `nearest`."""
    limits, ignored = draft.before.thresholds, draft.dataset.ignored
    own = {rule.name: margin for rule, margin in quality.margins(limits).items()}
    rows = rows.with_columns(clipped=clipped_share(draft))
    table = pl.concat([rows.select(**own), _margins_of_room(rows, draft)], how="horizontal")
    table = table.drop(ignored, strict=False).cast(pl.Float64)
    least = pl.min_horizontal(pl.all(), _WIDEST_DB)
    nearest = pl.coalesce(
        pl.lit(None, pl.String), *(pl.when(pl.col(name) == least).then(pl.lit(name)) for name in table.columns)
    )
    rows = rows.with_columns(*table.select(margin=least.round(1), nearest=nearest))
    # A room does not show in a short clip, nor noise in a very short one, which is no reason to prefer them.
    usual = _MARGIN.filter(~_TOO_SHORT_TO_TELL).median().over("speaker")
    usual = pl.when(quality.TOO_SHORT_TO_JUDGE).then(pl.min_horizontal(usual, 0)).otherwise(usual)
    is_flattered = _TOO_SHORT_TO_TELL & (usual < _MARGIN)
    return rows.with_columns(
        margin=pl.when(is_flattered).then(usual.round(1)).otherwise(_MARGIN), is_flattered=is_flattered.fill_null(False)
    )


def _margins_of_room(rows: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    """From the user's own clips, as a plan's copies are not on disk. Hum that was taken out is not held against one."""
    own = as_they_were(rows, draft, "hum_level")
    room = draft.prober.provide(own, probes.ACOUSTICS.fills).with_columns(rows["seconds"])
    was_hummed = rows.select(cured_of(draft, quality.hum)).to_series()
    room = room.with_columns(floor_level=pl.when(~was_hummed).then("floor_level"))
    return room.select(**{rule.name: margin for rule, margin in acoustics.margins(draft.before.thresholds).items()})


def _with_flaws(rows: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    """A `flaw` is a rule that has no margin. Loudness is none if it is being set."""
    limits = draft.before.thresholds
    measured = (*quality.margins(limits), *acoustics.margins(limits), quality.long_silence)
    measured += () if draft.options.normalize_loudness is None else (quality.loudness_outlier,)
    measured += (quality.speech_rate_outlier,) if draft.options.trim_silence else ()
    flaws = [(item.rule, still_flagged(draft, item)) for item in find_flaws(draft.before) if not is_of(item, *measured)]
    anew = (rule for rule in (quality.long_silence, quality.speech_rate_outlier) if rule in measured)
    flaws += [(rule.name, pl.lit(False) | rule(limits).where) for rule in anew]
    flaws += [(quality.repeated_audio.name, ~pl.col("identity").is_first_distinct())]
    named = (pl.when(where).then(pl.lit(name)) for name, where in flaws if name not in draft.dataset.ignored)
    heard = completed(measured_before(draft), {"heard_distance": pl.Float64}).select("id", "heard_distance")
    return rows.join(heard, on="id", how="left", maintain_order="left").with_columns(
        pl.when(has_own_words(draft)).then("heard_distance"), flaw=pl.coalesce(pl.lit(None, pl.String), *named)
    )


def _reason() -> pl.Expr:
    sound = (
        pl.when("is_flattered", quality.TOO_SHORT_TO_JUDGE)
        .then(pl.lit("too short to judge, so ranked after those that pass"))
        .when("is_flattered")
        .then(pl.lit("too short to show a room, so ranked as the speaker's usual clip"))
        .when(pl.col("nearest").is_null())
        .then(pl.lit("passes every check on sound by far"))
        .when(_MARGIN >= 0)
        .then(pl.format("passes every check on sound by {} dB or more", _MARGIN))
        .otherwise(pl.format("{} dB past the threshold of {}", -_MARGIN, "nearest"))
    )
    mismatch = (100 * pl.col("mismatch")).round().cast(pl.Int32)
    parts = (
        pl.when("kept").then(pl.lit("you marked it to keep")),
        pl.format("flagged as {}", "flaw"),
        sound,
        pl.when(mismatch > 0).then(pl.format("{}% of its letters were heard otherwise", mismatch)),
    )
    return pl.concat_str(parts, separator="; ", ignore_nulls=True)
