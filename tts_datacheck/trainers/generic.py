"""Data that has no trainer yet."""

import json
from collections.abc import Callable
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import USED
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import TRAIN, Setting
from tts_datacheck.formats import corpus
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.rules import audio, lists
from tts_datacheck.simulate.route import Walk, notes, only, warns
from tts_datacheck.trainers.base import Part, Setup, Ties, Trainer
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.shared.corpus import load_corpus
from tts_datacheck.trainers.shared.lists import write_list
from tts_datacheck.trainers.shared.plain import plain_derive, plain_steps, unusable

Writer = Callable[[pl.DataFrame, bool], str]


def setup(context: Context) -> Setup:
    target = context.target
    if target is None:
        raise DatacheckError("Name the corpus to check: a metadata.csv, a JSON Lines manifest or a folder of audio.")
    form, output, write = _kind(context, target)
    route = (unusable(lists.wrong_columns(form)), *plain_steps(), _mixed_formats)
    part = Part(
        TRAIN,
        target,
        lambda: load_corpus(context, target),
        route,
        write=write,
        output=output,
        replaceable=not target.is_dir(),
    )
    return Setup(
        (part,),
        lambda rows, prober: plain_derive(
            rows if "excerpt" in rows.columns else rows.with_columns(excerpt=False), prober
        ),
        (Setting("form", form, "the data"),),
        exempt=pl.col("excerpt"),
        remarks=("No trainer was named, so only what holds for all of them was checked. --trainer names one.",),
        ties=Ties(uses_config=False),
    )


def _kind(context: Context, target: Path) -> tuple[str, str, Writer]:
    if target.is_dir():
        return "a folder of audio", "manifest.jsonl", _write_manifest
    source = context.lines(target)
    if corpus.is_manifest(source):
        return '{"audio_filepath": ..., "text": ...}', "manifest.jsonl", _write_manifest
    return str(corpus.table_layout(source)), "metadata.csv", lambda rows, in_place: _write_table(source, rows, in_place)


def _mixed_formats(state: Walk) -> None:
    rates = state.rows.filter(USED).group_by("rate").len().drop_nulls().sort("len", "rate")["rate"]
    if len(rates) > 1:
        state.meet(warns(audio.mixed_rates(rates[-1]), "Most trainers need one rate."))
    state.meet(notes(only(USED, audio.not_mono()), "Most trainers need mono."))


def _first_cells(rows: pl.DataFrame, in_place: bool) -> pl.Series:
    """Under --out, the corpus's own relative names would lead nowhere."""
    unmoved = pl.lit(in_place) & (pl.col("audio") == pl.col("listed_audio"))
    was_id = ~pl.col("listed_audio").str.ends_with(pl.col("listed"))
    absolute = pl.when(was_id).then(pl.col("audio").str.strip_suffix(".wav")).otherwise("audio")
    return rows.select(path=pl.when(unmoved).then("listed").otherwise(absolute)).to_series()


def _write_table(source: Lines, rows: pl.DataFrame, in_place: bool) -> str:
    layout = corpus.table_layout(source)
    header = (
        source.lines[source.dialect.header_line - 1].replace(source.dialect.separator, "|") + "\n"
        if source.dialect.header
        else ""
    )
    return header.lstrip("\ufeff") + write_list(rows.with_columns(_first_cells(rows, in_place)), layout)


def _write_manifest(rows: pl.DataFrame, in_place: bool) -> str:
    lines = []
    for row in (
        rows.with_columns(_first_cells(rows, in_place))
        .select("raw", "path", "text", "speaker", "seconds", "audio", "listed_audio")
        .iter_rows(named=True)
    ):
        record = corpus.manifest_record(row["raw"]) or {}
        for field in ("path", "text", "speaker"):
            key = corpus.manifest_key(record, field)
            if row[field] is not None and (key is None or str(record[key]) != row[field]):
                record[key or corpus.MANIFEST_KEYS[field][0]] = row[field]
        if "duration" in record and "offset" not in record and row["audio"] != row["listed_audio"]:
            record["duration"] = row["seconds"]
        lines.append(json.dumps(record, ensure_ascii=False) if row["path"] else row["raw"])
    return "".join(f"{line}\n" for line in lines)


GENERIC = Trainer("generic", "a plain corpus", "", "", setup, data_keys=())
