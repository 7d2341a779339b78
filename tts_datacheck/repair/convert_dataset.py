"""`fix --to`. Any set is first listed as a plain manifest, and that is repaired into the other trainer's input."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import read_config
from tts_datacheck.core import words
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import VALIDATION, Fix
from tts_datacheck.core.workspace import absolute, working_folder
from tts_datacheck.formats.base import Context, FileCache
from tts_datacheck.formats.manifest import lines_of
from tts_datacheck.formats.plain import Manifest
from tts_datacheck.measure.runner import Prober
from tts_datacheck.repair import carried, questions
from tts_datacheck.rules.text import are_phonemes
from tts_datacheck.scanning import pipeline
from tts_datacheck.scanning.discover import Found, is_checkout, read_watched, with_own_validation
from tts_datacheck.scanning.pipeline import Dataset, Prediction
from tts_datacheck.trainers import config_fit, find_trainers
from tts_datacheck.trainers.base import Corpus, Fit, Trainer

MANIFEST, CONFIG = "source/manifest.jsonl", "source/config.json"


@dataclass(frozen=True, kw_only=True)
class Conversion:
    trainer: Trainer
    options: ScanOptions  # those that are meant for `trainer`
    source: Dataset
    before: Prediction  # of the source, for its own trainer
    origins: pl.DataFrame  # for each line of the manifest, the id, file, line, path and text of the user's own row
    files: dict[str, bytes]  # the manifest, and a first config if one is needed

    def load_from(self, folder: Path, prober: Prober) -> Dataset:
        """The set as the other trainer sees it, once `files` lie in this folder. Its rows keep their ids."""
        dataset = pipeline.load_found(self._found_in(folder), prober)
        return replace(dataset, rows=dataset.rows.with_columns(id=self.origins["id"][dataset.rows["line"] - 1]))

    def _found_in(self, folder: Path) -> Found:
        options, root, files = self.options, self.options.root or working_folder(), FileCache()
        path = options.config or (folder / CONFIG if CONFIG in self.files else None)
        context = Context(
            replace(options, config=path),
            root,
            read_watched(path, options, files) if path else None,
            folder / MANIFEST,
            source_format=Manifest(),
            origins=(
                self.before.scan.root,
                *(path if path.is_dir() else path.parent for path in self.before.scan.files.values()),
            ),
            has_first_config=CONFIG in self.files,
            knows_root=self.trainer.starts_anywhere or is_checkout(self.trainer, root),
            keys=self.trainer.own_keys(root),
            files=files,
        )
        return Found(
            self.trainer, self._with_validation(context), "--root" if options.root else "the current folder", ()
        )

    def _with_validation(self, context: Context) -> Context:
        """The list that the config names is of another set, if it exists at all."""
        if any(split.name == VALIDATION for split in self.trainer.setup(context).splits):
            return replace(context, options=replace(context.options, val=context.target))
        return with_own_validation(context)

    def reported(self, repair: Fix, folder: Path) -> Fix:
        """The user started from their own set, and not from the manifest. `files` were read in this `folder`."""
        return replace(self._at_their_places(repair, folder), before=self.before.scan)

    def _at_their_places(self, repair: Fix, folder: Path) -> Fix:
        """A dry run reads them from a temporary folder."""
        places = {folder / name: (self.options.out or folder) / name for name in self.files}
        shown: dict[str | None, str] = {words.shown(read): words.shown(place) for read, place in places.items()}
        after = replace(
            repair.after,
            files={name: places.get(path, path) for name, path in repair.after.files.items()},
            findings=tuple(replace(item, file=shown.get(item.file, item.file)) for item in repair.after.findings),
        )
        changes = tuple(replace(item, file=shown.get(item.file, item.file)) for item in repair.changes)
        return replace(repair, after=after, changes=changes)


def read_source(options: ScanOptions, name: str, prober: Prober) -> tuple[Dataset, Prediction]:
    for_source, _ = _shared_out(options, find_trainers(name)[-1])
    source = pipeline.load(for_source, prober)
    before = pipeline.judge(source, prober)
    if source.found.is_assumed and (_is_misread(source) or questions.skips_val(source, before)):
        source = pipeline.load(replace(for_source, trainer="generic"), prober)  # it is no trainer's list after all
        before = pipeline.judge(source, prober)
    return source, before


def conversion(options: ScanOptions, name: str, source: Dataset, before: Prediction) -> Conversion:
    trainer = find_trainers(name)[-1]
    for_source, for_target = _shared_out(options, trainer)
    questions.ask_before_conversion(source, before)
    rows = carried.rows_of(source, before, trainer)
    settings = {key: value for key, value in options.settings.items() if key not in _read_by(before, for_source)}
    for_target = replace(for_target, settings=settings)
    if source.found.trainer is trainer and before.setup.training.source_format:  # a corpus has no settings of its own
        for_target = replace(
            for_target, settings=options.settings, boundaries=options.boundaries, script=options.script
        )
    files = {MANIFEST: "".join(f"{line}\n" for line in lines_of(rows)).encode()}
    if trainer.first_config and not for_target.config:
        root = for_target.root or working_folder()
        kept = rows.filter(pl.col("review_reason").is_null())
        speakers = 0 if options.one_speaker else kept["speaker"].drop_nulls().n_unique()
        config = trainer.first_config(Corpus(root, speakers, are_phonemes(kept), options.sample_rate, options.settings))
        if isinstance(config, Path):
            for_target = replace(for_target, config=config)
        elif config:
            files[CONFIG] = json.dumps(config, indent=2).encode()
    lists = {name: words.shown(path) for name, path in before.scan.files.items()}
    origins = rows.select(
        "id", file=pl.col("split").replace_strict(lists, default=None), line="line", path="path", raw="raw"
    )
    return Conversion(trainer=trainer, options=for_target, source=source, before=before, origins=origins, files=files)


def _is_misread(source: pipeline.Dataset) -> bool:
    return 2 * source.rows["unclear"].sum() > source.rows.height or questions.has_sentences_for_speakers(source)


def _shared_out(options: ScanOptions, trainer: Trainer) -> tuple[ScanOptions, ScanOptions]:
    """A config or a root goes to the side that it fits. Without --trainer, every setting is for the new trainer."""
    root = absolute(options.root) if options.root else None
    config = absolute(options.config) if options.config and os.path.exists(absolute(options.config)) else None
    fit = config_fit(trainer, read_config(config, options.encoding)) if config else Fit.NO
    takes_config, takes_root = bool(options.target) and fit >= Fit.LIKELY, bool(root and is_checkout(trainer, root))
    source = replace(
        options,
        config=None if takes_config else options.config,
        root=None if takes_root else root,
        settings=options.settings if options.trainer or not options.target else {},
        sample_rate=None,
        checkpoint=None,
        trainer_version=None,
    )
    target = replace(
        options,
        target=None,
        merge=(),
        trainer=trainer.name,
        config=config if takes_config else None,
        root=root if takes_root else None,
        checkpoint=options.checkpoint and absolute(options.checkpoint),
        script=None,
        val=None,
        boundaries=None,
        encoding=None,
        columns=(),
        speaker_level=None,
    )
    return source, target


def _read_by(source: Prediction, options: ScanOptions) -> set[str]:
    keys = source.setup.resolved.keys
    return {key for key in options.settings if any(f"{key}.".startswith(f"{name}.") for name in keys)}
