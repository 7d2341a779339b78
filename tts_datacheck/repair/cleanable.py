"""Which clips --clean is tried on, and for which faults."""

import math
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from tts_datacheck.core.results import Scan, named_by
from tts_datacheck.rules import AnyRule, findings_of, quality
from tts_datacheck.scanning.good_speech import cleanable

if TYPE_CHECKING:
    from tts_datacheck.audio.transforms import Transform

# Hum is in every clip of a sitting. Where this share of a speaker's clips has it, the scan may have missed others.
_SHARE_OF_A_SITTING = 0.2
_NEARLY_HUM_DB = 5


def _checked_in(scan: Scan) -> dict[AnyRule, pl.Expr]:
    """A rule that is ignored cleans nothing."""
    return {rule: where for rule, where in cleanable(scan.thresholds).items() if rule.name not in scan.ignored}


def has_curable_fault(scan: Scan) -> pl.Expr:
    faults = (rule(scan.thresholds).where & where for rule, where in _checked_in(scan).items())
    return pl.any_horizontal(pl.lit(False), *faults).fill_null(False)


def may_clean(scan: Scan) -> pl.Expr:
    """The rows that are worth trying."""
    if not findings_of(scan.findings, quality.hum):
        return has_curable_fault(scan)
    margin = quality.margins(scan.thresholds)[quality.hum].fill_null(math.inf)
    is_in_sitting = (margin < 0).mean().over("speaker") >= _SHARE_OF_A_SITTING
    return has_curable_fault(scan) | is_in_sitting | (margin < _NEARLY_HUM_DB)


def cleaning_for(scan: Scan) -> "Transform":
    from tts_datacheck.repair.cleaning import clean

    hummed = scan.rows.filter(named_by(findings_of(scan.findings, quality.hum)))
    mains = hummed.select(pl.col("mains_hertz").mode().min()).item()
    return partial(clean, limits=dict(scan.thresholds), rules=[rule.name for rule in _checked_in(scan)], mains=mains)
