"""The rows that a conversion carries to another trainer: all of them, each with its words, speaker and split."""

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats.delimited import FileList, before_cleaning
from tts_datacheck.formats.filelist import parse
from tts_datacheck.formats.json_lines import references_of
from tts_datacheck.rules.text import ONLY_IN_IPA, are_phonemes
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers.base import Split, Trainer

_TAG = r"\[(ZH|JA|EN|KO)\]"  # as VITS-fast marks a text's language
_TEXT = pl.col("text")


def rows_of(source: Dataset, before: Prediction, trainer: Trainer) -> pl.DataFrame:
    """A row that cannot go along has the reason in `review_reason`."""
    rows, setup = columns.completed(before.scan.rows, columns.IN_CORPUS), before.setup
    if rows.is_empty():
        raise DatacheckError("This set has no rows, so there is nothing to convert. A scan of it says why.")
    is_speech = pl.col("split").is_in([split.name for split in setup.splits if split.is_speech])
    is_added = pl.lit(False) if setup.exempt is None else setup.exempt
    rows = rows.with_columns(
        reference=references_of(rows, source.found.context),
        listed_split=pl.when(pl.col("split") == VALIDATION).then("split").otherwise("listed_split"),
        review_reason=pl.coalesce(
            "review_reason",
            pl.when(~is_speech).then(pl.lit("It is not clean speech")),
            pl.when(is_added).then(pl.lit("It is the silence that the first trainer's preprocessing adds")),
        ),
    )
    return _with_fitting_texts(rows, source, before, trainer) if trainer.needs_text else rows


def _with_fitting_texts(rows: pl.DataFrame, source: Dataset, before: Prediction, trainer: Trainer) -> pl.DataFrame:
    """Phonemes stay only where the trainer takes them and the training list has them. Otherwise all get words."""
    if trainer.upstream and not (rows["text"].str.strip_chars() != "").any():
        raise DatacheckError(
            "This set has no transcripts, and {title} needs one for each clip. `datacheck prepare` can write them.",
            title=trainer.title,
        )
    if trainer.takes_phonemes and are_phonemes(rows.filter(split=TRAIN)):
        # Phonemes that a repair made are made anew, as each trainer has its own way.
        return rows.with_columns(text=pl.coalesce("words", _TEXT)) if "words" in rows.columns else rows
    for split in before.setup.splits:
        spelt = _spelt_texts(source, split)
        own = pl.col("split") == split.name
        if spelt or ("words" in rows and rows.filter(own)["words"].count()):
            raw = pl.col("path").replace_strict(spelt, default=None, return_dtype=pl.String)
            typed = pl.when(~_TEXT.str.contains(ONLY_IN_IPA)).then(_TEXT) if "words" in rows else None
            worded = pl.coalesce("^words$", typed, raw, pl.lit(""))
            rows = rows.with_columns(text=pl.when(own).then(worded).otherwise(_TEXT))
        if are_phonemes(rows.filter(own)) and trainer.upstream:
            rows = _without_words(rows, split, trainer)
    return rows if trainer.tags_languages else _without_tags(rows)


def _without_words(rows: pl.DataFrame, split: Split, trainer: Trainer) -> pl.DataFrame:
    name = words.shown(split.path or "")
    if split.name == TRAIN:
        raise DatacheckError(
            "{name} holds phonemes, and {title} needs the words as they are spelt. Convert the list that the phonemes"
            " were made from.",
            name=name,
            title=trainer.title,
        )
    reason = pl.lit(Message("{name} holds phonemes, and the list of its words was not found", name=name))
    return rows.with_columns(pl.col("review_reason").fill_null(pl.when(pl.col("split") == split.name).then(reason)))


def _spelt_texts(source: Dataset, split: Split) -> dict[str, str]:
    if not (split.path and isinstance(split.format, FileList) and "phones" not in split.format.layout.fields):
        return {}
    if (raw := before_cleaning(split.path)) is None:
        return {}
    lines = source.found.context.lines(raw)
    if lines.decoded.rivals:
        raise DatacheckError("The code page of {path} is not sure. Name it with --encoding.", path=words.shown(raw))
    return dict(parse(lines, split.format.layout)["path", "text"].drop_nulls().rows())


def _without_tags(rows: pl.DataFrame) -> pl.DataFrame:
    """A row with tags of several languages is left to show its own."""
    language = pl.when(_TEXT.str.extract_all(_TAG).list.n_unique() == 1).then(_TEXT.str.extract(_TAG))
    return rows.with_columns(language=pl.coalesce("language", language), text=_TEXT.str.replace_all(_TAG, ""))
