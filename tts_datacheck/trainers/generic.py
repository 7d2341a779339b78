"""Data that has no trainer yet."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import USED
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import TRAIN, VALIDATION, Setting
from tts_datacheck.formats.manifest import is_manifest, write_manifest
from tts_datacheck.formats.table import lacks_bars, table_layout, write_table
from tts_datacheck.rules import audio, lists, splits
from tts_datacheck.simulate.route import Step, Walk, notes, only, warns
from tts_datacheck.trainers.base import AudioFormat, Loaded, Part, Setup, Ties, Trainer
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.shared.corpus import load_corpus
from tts_datacheck.trainers.shared.plain import NO_CLIPS, clip_steps, plain_derive, unusable

Writer = Callable[[pl.DataFrame, bool], str]


def setup(context: Context) -> Setup:
    target, validation, rate = context.target, context.options.val, context.options.sample_rate
    if target is None:
        raise DatacheckError("Name the corpus to check: a metadata.csv, a JSON Lines manifest or a folder of audio.")
    parts = [_part(context, TRAIN, target, NO_CLIPS)]
    if validation:
        empty = splits.empty_validation(advice="Move a few rows into it, or leave out --val.")
        part = _part(context, VALIDATION, validation, replace(unusable(empty), then="Most trainers stop on that."))
        parts.append(replace(part, output=f"validation{Path(part.output).suffix}"))
    return Setup(
        tuple(parts),
        lambda rows, prober: plain_derive(
            rows if "excerpt" in rows.columns else rows.with_columns(excerpt=False), prober
        ),
        (Setting("form", _kind(context, target)[0], "the data"),),
        exempt=pl.col("excerpt"),
        remarks=("No trainer was named, so only what holds for all of them was checked. --trainer names one.",),
        ties=Ties(AudioFormat(rate), converts_all=rate is not None, uses_config=False),
    )


def _part(context: Context, name: str, file: Path, if_empty: Step) -> Part:
    form, output, write = _kind(context, file)
    route = (unusable(lists.wrong_columns(form)), if_empty, *clip_steps(), _mixed_formats)

    def load() -> Loaded:
        loaded = load_corpus(context, file)
        return replace(loaded, gates=(*loaded.gates, *_saving_steps(context, file)))

    return Part(name, file, load, route, write=write, output=output, replaceable=not file.is_dir())


def _saving_steps(context: Context, file: Path) -> Iterator[Step]:
    """What `fix` changes in a file although no row is at fault."""
    if file.is_dir():
        return
    source = context.lines(file)
    encoding = source.decoded.encoding
    yield warns(lists.wrong_encoding(encoding, source.decoded.lines, encoding != "utf-8"), "Most trainers need UTF-8.")
    separated = replace(lists.wrong_separator(), where=not is_manifest(source) and lacks_bars(source))
    yield warns(separated, "Trainers that read a metadata.csv without a header split it at bars.")


def _kind(context: Context, target: Path) -> tuple[str, str, Writer]:
    if target.is_dir():
        return "a folder of audio", "manifest.jsonl", write_manifest
    source = context.lines(target)
    if is_manifest(source):
        output = "manifest.json" if source.is_json_array else "manifest.jsonl"
        return '{"audio_filepath": ..., "text": ...}', output, partial(write_manifest, source=source)
    return str(table_layout(source)), "metadata.csv", partial(write_table, source, context.root)


def _mixed_formats(state: Walk) -> None:
    rates = state.rows.filter(USED).group_by("rate").len().drop_nulls().sort("len", "rate")["rate"]
    if len(rates) > 1:
        state.meet(warns(audio.mixed_rates(rates[-1]), "Most trainers need one rate."))
    state.meet(notes(only(USED, audio.not_mono()), "Most trainers need mono."))


GENERIC = Trainer("generic", "a plain corpus", "", "", setup, data_keys=())
