"""`fix --to`. Any set is first listed as a plain manifest, and that is repaired into the other trainer's input."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.keys import OwnKeys
from tts_datacheck.config.read import read_config
from tts_datacheck.core import words
from tts_datacheck.core.columns import ON_DISK
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import TRAIN, Action, Change, Fix, Scan
from tts_datacheck.core.workspace import absolute, working_folder
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.filelist import parse
from tts_datacheck.formats.lists import FileList
from tts_datacheck.formats.plain import Manifest
from tts_datacheck.measure.runner import Prober
from tts_datacheck.predict import pipeline
from tts_datacheck.predict.discover import Found, is_checkout
from tts_datacheck.predict.pipeline import Dataset, Prediction
from tts_datacheck.rules.text import are_phonemes
from tts_datacheck.trainers import named
from tts_datacheck.trainers.base import Corpus, Fit, Trainer

MANIFEST, CONFIG = "source/manifest.jsonl", "source/config.json"


@dataclass(frozen=True, kw_only=True)
class Conversion:
    trainer: Trainer
    options: ScanOptions  # those that are meant for `trainer`
    source: Dataset
    scan: Scan  # of the source, for its own trainer
    files: dict[str, bytes]  # the manifest, and a first config if one is needed

    def found_in(self, folder: Path) -> Found:
        """The set as the other trainer sees it, once `files` lie in this folder."""
        options, root = self.options, self.options.root or working_folder()
        path = options.config or (folder / CONFIG if CONFIG in self.files else None)
        context = Context(
            replace(options, config=path),
            root,
            read_config(path, options.encoding).overlaid(options.settings) if path else None,
            folder / MANIFEST,
            foreign=Manifest(),
            knows_root=is_checkout(self.trainer, root),
            keys=OwnKeys.of(self.trainer.name, root, self.trainer.programs),
        )
        return Found(self.trainer, context, "--root" if options.root else "the current folder", ())

    def reported(self, repair: Fix) -> Fix:
        """The user started from their own set, and not from the manifest."""
        into = self.trainer.title if self.trainer.upstream else "NeMo"
        clips = words.count(repair.after.rows.height, "clip")
        whole = Change(Action.CONVERT_SET, f"Listed {clips} for {into}", words.shown(self.scan.files[TRAIN]))
        others = (change for change in repair.changes if change.action is not Action.REWRITE)
        return replace(repair, before=self.scan, changes=(whole, *others))


def conversion(options: ScanOptions, name: str, prober: Prober) -> Conversion:
    trainer = named(name)[-1]
    for_source, for_target = _shared_out(options, trainer)
    source = pipeline.load(for_source, prober)
    before = pipeline.judge(source, prober)
    rows = _with_fitting_texts(_clips(before), source, before, trainer)
    settings = {key: value for key, value in options.settings.items() if key not in _read_by(before, for_source)}
    for_target = replace(for_target, settings=settings)
    files = {MANIFEST: "".join(f"{line}\n" for line in _manifest_lines(rows)).encode()}
    if trainer.first_config and not for_target.config:
        root = for_target.root or working_folder()
        config = trainer.first_config(Corpus(root, rows["speaker"].drop_nulls().n_unique(), are_phonemes(rows)))
        if isinstance(config, Path):
            for_target = replace(for_target, config=config)
        elif config:
            files[CONFIG] = json.dumps(config, indent=2).encode()
    return Conversion(trainer=trainer, options=for_target, source=source, scan=before.scan, files=files)


def _shared_out(options: ScanOptions, trainer: Trainer) -> tuple[ScanOptions, ScanOptions]:
    """A config or a root goes to the side that it fits. Without --trainer, every setting is for the new trainer."""
    root = absolute(options.root) if options.root else None
    config = absolute(options.config) if options.config and os.path.exists(absolute(options.config)) else None
    fit = trainer.detect.config_fit(read_config(config, options.encoding)) if config else Fit.NO
    takes_config, takes_root = bool(options.target) and fit >= Fit.LIKELY, bool(root and is_checkout(trainer, root))
    source = replace(
        options,
        config=None if takes_config else options.config,
        root=None if takes_root else root,
        settings=options.settings if options.trainer or not options.target else {},
        sample_rate=None,
        checkpoint=None,
    )
    target = replace(
        options,
        target=None,
        trainer=trainer.name,
        config=config if takes_config else None,
        root=root if takes_root else None,
        checkpoint=options.checkpoint and absolute(options.checkpoint),
        script=None,
        val=None,
        boundaries=None,
        encoding=None,
    )
    return source, target


def _read_by(source: Prediction, options: ScanOptions) -> set[str]:
    keys = source.setup.reading.keys
    return {key for key in options.settings if any(f"{key}.".startswith(f"{name}.") for name in keys)}


def _clips(source: Prediction) -> pl.DataFrame:
    """Each clip of speech once, without what the source's own preprocessing added or repeated."""
    rows, setup = source.scan.rows, source.setup
    rows = rows.filter(pl.col("split").is_in([split.name for split in setup.splits if split.is_speech]))
    if "excerpt" in rows.columns and rows["excerpt"].any():
        raise DatacheckError(
            "Some rows have an offset, and so stand for a part of their file. Cut them into clips before converting."
        )
    if setup.exempt is not None:
        rows = rows.filter(~setup.exempt.fill_null(False))
    rows = rows.filter(pl.struct("audio", "text").is_first_distinct() | pl.col("audio").is_null())
    if rows.filter(ON_DISK).is_empty():
        raise DatacheckError("No clip of this set was found, so there is nothing to convert. A scan of it says why.")
    return rows


def _with_fitting_texts(rows: pl.DataFrame, source: Dataset, before: Prediction, trainer: Trainer) -> pl.DataFrame:
    if not trainer.needs_text:
        return rows
    is_generic = not trainer.upstream
    if not (is_generic or (rows["text"].str.strip_chars() != "").any()):
        raise DatacheckError(
            f"This set has no transcripts, and {trainer.title} needs one for each clip. `datacheck prepare` can write"
            " them."
        )
    if trainer.takes_phonemes or not are_phonemes(rows):
        return rows
    spelt = pl.col("path").replace_strict(dict(_spelt_texts(source, before)), default=None, return_dtype=pl.String)
    worded = rows.with_columns(text=spelt)
    if worded["text"].count() and not are_phonemes(worded):
        return worded.with_columns(pl.col("text").fill_null(""))
    if is_generic:
        return rows
    raise DatacheckError(
        f"{words.shown(before.scan.files[TRAIN])} holds phonemes, and {trainer.title} needs the words as they are"
        " spelt. Convert the list that the phonemes were made from."
    )


def _spelt_texts(source: Dataset, before: Prediction) -> Iterator[tuple[str, str]]:
    """A phonemiser writes its list beside the one that it read, as NAME.cleaned."""
    for split in before.setup.splits:
        raw = split.path.with_suffix("") if split.path and split.path.suffix == ".cleaned" else None
        if raw and raw.is_file() and isinstance(split.format, FileList):
            yield from parse(source.found.context.lines(raw), split.format.layout)["path", "text"].drop_nulls().rows()


def _manifest_lines(rows: pl.DataFrame) -> Iterator[str]:
    """A line that could not be made out stays as it is, so that it is set aside with its reason."""
    fields = {"audio_filepath": pl.col("audio"), "duration": pl.col("seconds").round(3)}
    fields["held_back"] = pl.col("raw").str.json_path_match("$.held_back")  # what `prepare` doubted stays so
    table = rows.select("unclear", "raw", "text", "speaker", "language", **fields)
    for row in table.iter_rows(named=True):
        if re.fullmatch("0|[1-9][0-9]{0,8}", row["speaker"] or ""):
            row["speaker"] = int(row["speaker"])  # as NeMo wants it
        record = {key: row[key] for key in (*fields, "text", "speaker", "language") if row[key] is not None}
        yield row["raw"] if row["unclear"] or not row["audio_filepath"] else json.dumps(record, ensure_ascii=False)
