"""Steps for the feature files that preprocessing makes."""

from collections.abc import Iterator

import polars as pl

from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.results import Check, Crash
from tts_datacheck.route.moments import AT_THE_ROW
from tts_datacheck.route.walk import Step, crashes, only, passes_on, unchecked
from tts_datacheck.rules import features as rules
from tts_datacheck.trainers.base import Feature


def missing(feature: Feature) -> Check:
    """A row whose audio is missing has that one fault, and not one more for each feature."""
    return only(ON_DISK, rules.missing_feature(feature.name, feature.what, feature.step))


def broken(feature: Feature) -> Check:
    return rules.broken_feature(feature.name, feature.what, feature.step)


def wrong_shape(feature: Feature, want: str, wrong: pl.Expr) -> Check:
    return rules.wrong_feature_shape(feature.name, feature.what, feature.step, want, wrong)


def stale(feature: Feature, found: pl.Expr, want: pl.Expr, wrong: pl.Expr) -> Check:
    return rules.stale_feature(feature.what, feature.step, found, want, wrong)


def non_finite(feature: Feature) -> Check:
    return rules.bad_feature_values(feature.what, feature.step, "NaN", pl.col(f"{feature.name}_non_finite"))


def opaque(feature: Feature) -> Step:
    return unchecked(f"The {feature.what}, where it is not one plain array", pl.col(f"{feature.name}_opaque"))


def loading_steps(feature: Feature) -> Iterator[Step]:
    """For a loader that catches nothing."""
    yield crashes(missing(feature), Crash("FileNotFoundError", AT_THE_ROW, says=r"\.(npy|pt)'"))
    yield passes_on(pl.col(f"{feature.name}_error"), AT_THE_ROW, broken(feature))
    yield opaque(feature)
