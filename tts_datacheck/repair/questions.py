"""What has to be known before anything is written."""

from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_sentence, sentences
from tts_datacheck.core.results import VALIDATION, Scan
from tts_datacheck.formats.dialect import EDGES, SEPARATORS, are_transcripts, is_comment
from tts_datacheck.formats.manifest import is_manifest
from tts_datacheck.formats.plain import PlainFormat
from tts_datacheck.rules import AnyRule, findings_of, is_of, lists, speakers
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Stage

_FITS = pl.col("is_row") & ~pl.col("unclear")
_EMPTY = EDGES + "".join(SEPARATORS)
_FRACTIONS = r"^[\d\s.,:;/-]*\d[.,]0*[1-9][\d\s.,:;/-]*$"
_SAMPLE_ROWS = 300
_FEW_LINES = 3  # a title and a header above one row are no reason to doubt a list


def ask_before_repair(dataset: Dataset, before: Prediction) -> None:
    """A plain table that stays one keeps its columns, whatever they hold."""
    _refuse_level_of_list(dataset)
    ask(before.scan, lists.unsure_encoding, speakers.unsure_speakers)
    if before.setup.stage is not Stage.PLAIN:
        ask(before.scan, lists.unsure_column)
    if before.setup.training.source_format and before.setup.stage is not Stage.PLAIN:
        _refuse_misplaced_columns(dataset)


def ask_before_conversion(source: Dataset, before: Prediction) -> None:
    _refuse_level_of_list(source)
    if skips_val(source, before):
        raise DatacheckError(
            "{title} reads no validation list here, so the rows of --val would be lost. Add --trainer generic, or leave"
            " out --val.",
            title=before.scan.title,
        )
    if why := _unfit(source, before, _FITS):
        raise DatacheckError(why)
    ask(before.scan, lists.unsure_encoding, lists.unsure_column, speakers.unsure_speakers)
    _refuse_misplaced_columns(source)


def skips_val(dataset: Dataset, before: Prediction) -> bool:
    context = dataset.found.context
    return context.options.val not in (None, context.target) and VALIDATION not in before.scan.files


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
            return Message(
                "Nothing was written, as {unfit:,} of the {total:,} lines of {path} are not in a form that is"
                " understood. It is probably for another trainer or script: check --config, --trainer and --script, or"
                " name its columns with --columns.",
                unfit=unfit,
                total=unfit + len(fitting),
                path=words.shown(source.path),
            )
    return None


def has_sentences_for_speakers(dataset: Dataset) -> bool:
    """Only where nothing but its place makes a column the speakers'. A name can have three words, too."""
    context, names = dataset.found.context, dataset.rows["speaker"].drop_nulls().head(_SAMPLE_ROWS)
    source = context.files.lists.get(context.target or Path())
    if source is None or context.options.columns or source.dialect.header or is_manifest(source):
        return False
    return len(names) > 1 and are_transcripts(["" if name.istitle() else name for name in names])


def ask(scan: Scan, *rules: AnyRule) -> None:
    if finding := next(iter(findings_of(scan.findings, *rules)), None):
        # Speakers are the whole set's, and in a conversion the file at hand is not the user's.
        fault = as_sentence(finding.summary)
        if not is_of(finding, speakers.several_voices):
            fault = Message("In {file}: {fault}", file=finding.file, fault=fault)
        raise DatacheckError(sentences("Nothing was written.", fault, finding.advice))


def _refuse_level_of_list(dataset: Dataset) -> None:
    context = dataset.found.context
    form = context.source_format
    if context.options.speaker_level and not (isinstance(form, PlainFormat) and form.has_speaker_folders):
        raise DatacheckError("--speaker-level is for a folder of audio. This set has a list, which names its speakers.")


def _refuse_misplaced_columns(dataset: Dataset) -> None:
    """Durations and scores are nobody's words, and neither they nor sentences are anybody's name."""
    if has_sentences_for_speakers(dataset):
        example = words.shortened(dataset.rows["speaker"].drop_nulls()[0])
        raise _ask_columns(
            Message('Nothing was written, as the speakers would be sentences such as "{example}".', example=example)
        )
    for field, column in (("text", Message("transcripts")), ("speaker", Message("speakers"))):
        values = dataset.rows[field].drop_nulls()
        numbers = values.filter(values.str.contains(_FRACTIONS))
        if 2 * len(numbers) > len(values):
            example = words.shortened(numbers[0])
            raise _ask_columns(
                Message(
                    'Nothing was written, as the {column} would be numbers such as "{example}".',
                    column=column,
                    example=example,
                )
            )


def _ask_columns(fault: str) -> DatacheckError:
    question = "What do the columns hold? Name them with --columns, as in --columns path,other,text."
    return DatacheckError(sentences(fault, question))
