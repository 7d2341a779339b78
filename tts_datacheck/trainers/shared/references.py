"""Reference clips, from which a model takes the voice that it is to speak in."""

from collections.abc import Iterator

import polars as pl

from tts_datacheck.core import columns
from tts_datacheck.core.results import TRAIN, VALIDATION, Crash
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.walk import AT_THE_ROW, Step, crashes, damages, unchecked, warns
from tts_datacheck.rules import json_lines as rules
from tts_datacheck.rules.audio import SILENT
from tts_datacheck.trainers.shared.audio_steps import NOT_FINITE, SAMPLES

_NOT_FOUND = Crash(
    "FileNotFoundError", AT_THE_ROW, r"No such file.*\.(wav|flac|mp3|ogg)", "_load_audio_to_np|decode_example"
)
REFERENCE = pl.col("reference")
# Each is a column, after "reference_". They are taken from the measured columns of a clip.
FACTS = {
    **{f"reference_{name}": pl.col(name) for name in ("state", "rate", "digest", "decodes", "signal_status")},
    "reference_samples": SAMPLES,
    "reference_is_broken": (pl.col("state") != "missing") & (~columns.IS_AUDIO | pl.col("decode_failed")),
    "reference_has_nan": pl.col("non_finite") > 0,
    "reference_is_silent": SILENT,
}
SECONDS = pl.col("reference_samples") / pl.col("reference_rate")
IS_MISSING = pl.col("reference_state") == "missing"
NEEDS_FFMPEG = ~pl.col("reference_decodes") & ~pl.col("reference_is_broken") & ~IS_MISSING


def facts_of(paths: pl.Series, prober: Prober) -> pl.DataFrame:
    """One row for each distinct `reference`."""
    return prober.audio(paths.drop_nulls().unique().to_frame("audio")).select(reference="audio", **FACTS)


def with_facts(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
    """A repair keeps them in its rows, as its copies are not yet in their places."""
    if "reference_state" in rows.columns:
        return rows
    return rows.join(facts_of(rows["reference"], prober), on="reference", how="left", maintain_order="left")


def with_leaks(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(reference_leaks=leaks(rows.filter(split=VALIDATION)))


def leaks(validation: pl.DataFrame, column: str = "reference") -> pl.Expr:
    """Whether a training row's reference is one of these clips."""
    paths, sounds = (validation[name].drop_nulls().implode() for name in ("audio", "digest"))
    is_held_out = pl.col(column).is_in(paths) | pl.col(f"{column}_digest").is_in(sounds)
    return (is_held_out & (pl.col("split") == TRAIN)).fill_null(False)


def loading_steps(undecodable: Crash) -> Iterator[Step]:
    yield crashes(rules.missing_reference(IS_MISSING), _NOT_FOUND)
    yield crashes(rules.unusable_reference("References cannot be decoded", pl.col("reference_is_broken")), undecodable)
    yield crashes(rules.unusable_reference("References hold NaN", pl.col("reference_has_nan")), NOT_FINITE)
    silent = rules.unusable_reference("References are silent", pl.col("reference_is_silent"))
    yield damages(silent, "The trainer takes the voice from silence.")
    yield warns(rules.leaked_reference(pl.col("reference_leaks")), "Validation then looks better than it is.")
    yield unchecked("The samples of the references", pl.col("reference_signal_status") == columns.SKIPPED)
