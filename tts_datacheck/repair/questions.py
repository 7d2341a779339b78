"""What has to be known before anything is written."""

from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Scan
from tts_datacheck.formats.dialect import EDGES, SEPARATORS, is_comment
from tts_datacheck.predict.pipeline import Dataset, Prediction
from tts_datacheck.rules import AnyRule, findings_of, lists
from tts_datacheck.trainers.base import Stage

_FITS = pl.col("is_row") & ~pl.col("unclear")
_EMPTY = EDGES + "".join(SEPARATORS)
_FRACTIONS = r"^[\d\s.,:;/-]*\d[.,]0*[1-9][\d\s.,:;/-]*$"
_FEW_LINES = 3  # a title and a header above one row are no reason to doubt a list


def ask_before_repair(before: Prediction) -> None:
    """A plain table that stays one keeps its columns, whatever they hold."""
    _ask(before.scan, lists.unsure_encoding)
    if before.setup.stage is not Stage.PLAIN:
        _ask(before.scan, lists.unsure_column)
    if before.setup.training.foreign and before.setup.stage is not Stage.PLAIN:
        _refuse_numbers(before.scan)


def ask_before_conversion(source: Dataset, before: Prediction) -> None:
    if why := _unfit(source, before, _FITS):
        raise DatacheckError(why)
    _ask(before.scan, lists.unsure_encoding, lists.unsure_column)
    _refuse_numbers(before.scan)


def not_understood(dataset: Dataset, before: Prediction) -> str | None:
    """Why no list is written, if most lines of one do not fit. A fork's own columns are written as they came."""
    return _unfit(dataset, before, pl.col("is_row") if before.scan.fork_signs else _FITS)


def _unfit(dataset: Dataset, before: Prediction, fits: pl.Expr) -> str | None:
    for split in (split for split in before.setup.splits if split.is_editable):
        source = dataset.found.context.files.lists.get(split.path or Path())
        if source is None or source.is_json_array:
            continue
        names = [other.name for other in before.setup.splits if other.path == split.path]
        fitting = dataset.rows.filter(fits, pl.col("split").is_in(names))["line"].unique()
        others = source.lines.filter(~pl.int_range(1, len(source.lines) + 1, eager=True).is_in(fitting.implode()))
        unfit = sum(1 for line in others if line.strip(_EMPTY) and not is_comment(line.strip(EDGES)))
        if unfit > max(len(fitting), _FEW_LINES):
            return (
                f"Nothing was written, as {unfit:,} of the {unfit + len(fitting):,} lines of {words.shown(source.path)}"
                " are not in a form that is understood. It is probably for another trainer or script: check --config,"
                " --trainer and --script, or name its columns with --columns."
            )
    return None


def _ask(scan: Scan, *rules: AnyRule) -> None:
    if finding := next(iter(findings_of(scan.findings, *rules)), None):
        raise DatacheckError(f"Nothing was written. In {finding.file}: {finding.summary}. {finding.advice}")


def _refuse_numbers(scan: Scan) -> None:
    """Durations and scores are nobody's words, and nobody's name."""
    for field, what in (("text", "transcripts"), ("speaker", "speakers")):
        values = scan.rows[field].drop_nulls()
        numbers = values.filter(values.str.contains(_FRACTIONS))
        if 2 * len(numbers) > len(values):
            raise DatacheckError(
                f'Nothing was written, as the {what} would be numbers such as "{words.shortened(numbers[0])}". What do'
                " the columns hold? Name them with --columns, as in --columns path,other,text."
            )
