"""The only place that wires the stages: load the rows, measure them, and walk each list along its route."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from tts_datacheck.config.read import Config
from tts_datacheck.core import words
from tts_datacheck.core.columns import ON_DISK, USED, stacked
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import TRAIN, VALIDATION, Batching, Finding, Gate, Scan, Setting, Training
from tts_datacheck.formats.base import Context, Loaded, Naming
from tts_datacheck.formats.paths import locate
from tts_datacheck.measure.runner import SECONDS, Prober
from tts_datacheck.project.record import Project
from tts_datacheck.route.walk import Step, Walk, list_unchecked, skipped_by_quick, stops, walk, warns
from tts_datacheck.rules import acoustics, batches, require_known, splits
from tts_datacheck.scanning.advice import advice_steps, name_too_short, phonemiser_of, speaker_table, with_comparisons
from tts_datacheck.scanning.certainty import with_certainty
from tts_datacheck.scanning.discover import Found, discover
from tts_datacheck.scanning.enough import measure_amount
from tts_datacheck.scanning.labels import label_steps
from tts_datacheck.scanning.listening import listen, listen_for_second_voices, word_gates
from tts_datacheck.scanning.preferences import Preferences, read_preferences
from tts_datacheck.scanning.unlisted import find_unlisted, name_matches, name_others, with_matches
from tts_datacheck.trainers.base import Feature, MadeFrom, Setup, Split, Stage, Trainer
from tts_datacheck.trainers.checkpoints.judge import with_checkpoint
from tts_datacheck.trainers.shared.audio_steps import file_steps


@dataclass(frozen=True)
class Dataset:
    """Measured rows, before any trainer's settings are applied to them."""

    found: Found
    preferences: Preferences
    rows: pl.DataFrame
    loaded: dict[str, Loaded]  # for each split, without its rows
    loaded_with: tuple[Found, Setup]

    def set_up(self) -> Setup:
        """Anew only if a repair has changed what was found, as building the routes takes longer than walking them."""
        found, setup = self.loaded_with
        return setup if found is self.found else self.found.trainer.setup(self.found.context)

    def of_set(self, project: Project, build: str) -> "Dataset":
        earlier = project.build_named(build)
        context = replace(self.found.context, set_id=project.set_id, last_command=earlier.command if earlier else ())
        return replace(self, found=replace(self.found, context=context))

    @property
    def ignored(self) -> tuple[str, ...]:
        return (*self.found.context.options.ignore, *self.preferences.ignore)


@dataclass(frozen=True)
class Prediction:
    setup: Setup
    scan: Scan
    config: Config | None


def scan(options: ScanOptions, prober: Prober, patched: bool = False) -> Prediction:
    return judge(load(options, prober, patched), prober)


def load(options: ScanOptions, prober: Prober, patched: bool = False) -> Dataset:
    found = discover(options)
    return load_found(replace(found, context=replace(found.context, patched=patched)), prober)


def load_found(found: Found, prober: Prober) -> Dataset:
    preferences = read_preferences(found.context.root)
    require_known((*found.context.options.ignore, *preferences.ignore))
    setup = found.trainer.setup(found.context)
    loaded = _load_splits(setup, found.context)
    rows = stacked([item.rows.with_columns(split=pl.lit(name)) for name, item in loaded.items()])
    number = pl.int_range(pl.len(), dtype=pl.Int32)
    rows = rows.with_columns(row=number, id=number, original_audio="audio", rewritten=False)
    loaded = {name: replace(item, rows=item.rows.clear()) for name, item in loaded.items()}
    return Dataset(found, preferences, prober.audio(rows), loaded, (found, setup))


def _load_splits(setup: Setup, context: Context) -> dict[str, Loaded]:
    """A corpus that is its own validation list is read once, and shared out."""
    is_shared = context.source_format and any(split.path == setup.training.path for split in setup.splits[1:])
    if not is_shared:
        return {split.name: split.load(context) for split in setup.splits}
    whole = setup.training.load(context)
    is_validation = pl.col("listed_split").eq_missing(VALIDATION)
    training = replace(whole, rows=whole.rows.filter(~is_validation))
    return {TRAIN: training, VALIDATION: Loaded(whole.rows.filter(is_validation))}


def judge(dataset: Dataset, prober: Prober, with_advice: bool = True) -> Prediction:
    context = dataset.found.context
    setup = with_checkpoint(dataset.set_up(), dataset.found.trainer, context)
    rows = _derive(dataset.rows, setup, context, prober)
    if with_advice:
        rows = with_comparisons(rows, setup, dataset.preferences.thresholds, prober)
        listened = listen(rows, setup, context, prober)
        if acoustics.two_voices.name not in dataset.ignored:
            listened = listen_for_second_voices(listened, setup, prober)
        unlisted = find_unlisted(rows, setup, context, dataset.ignored)
        rows = with_matches(listened.rows, unlisted)
    listed = rows.select(((pl.col("split") == TRAIN) & pl.col("is_row")).sum()).item()
    walks = [walk(None, context.config.path if context.config else None, rows.clear(), setup.resolved.gates)]
    for split in setup.splits:
        steps = _steps(dataset, setup, split, listed, with_advice)
        walks.append(walk(split.name, split.path, _rows_of(rows, split.name), steps, prober))
    if with_advice:
        name_others(walks[1], unlisted, rows)
    if setup.joint_route:
        walks[0].rows = pl.concat([state.rows for state in walks[1:]], how="diagonal_relaxed")
        walks[0].follow(setup.joint_route)
    result = _fail_if_empty(with_certainty(_scan(dataset, setup, walks), dataset.found, setup, walks), setup)
    if with_advice:
        result = listened.add_to(replace(result, enough=measure_amount(result, setup)))
        result = replace(result, not_checked=(*result.not_checked, *name_too_short(result, setup)))
    return Prediction(setup, result, context.config)


def _fail_if_empty(scan: Scan, setup: Setup) -> Scan:
    """No trainer, stage or fork passes a set in which no clip was found."""
    training = pl.lit(True) if setup.joint_route else pl.col("split") == TRAIN
    has_something = ON_DISK | (pl.col("semantic").is_not_null() if "semantic" in scan.rows else False)
    if setup.prepared is not None:
        has_something |= setup.prepared
    has_error = any(item.severity == "error" for item in scan.findings)
    if has_error or scan.rows.select((training & has_something).any()).item():
        return scan
    summary = "No row leads to a clip" if scan.training.rows else "The list has no rows"
    advice = "Check that this is the right file, that each row starts with its clip, and that --root is right."
    gate = Gate(batches.nothing_to_train(summary, advice), "crash")
    found = walk(TRAIN, scan.files.get(TRAIN), scan.rows.clear(), [gate])
    return replace(scan, findings=(*found.findings, *scan.findings))


def _rows_of(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """A slice where possible, as it copies nothing."""
    places = (rows["split"] == name).arg_true()
    if len(places) and places[-1] - places[0] + 1 == len(places):
        return rows.slice(places[0], len(places))
    return rows[places]


def _derive(rows: pl.DataFrame, setup: Setup, context: Context, prober: Prober) -> pl.DataFrame:
    rows = rows.with_columns(seconds=SECONDS)
    for feature in setup.needs.features:
        if feature.beside:
            path = feature.beside(_owner_of(feature, rows))
        else:
            path = pl.lit(locate(rows[feature.listed or ""], context.root, context.platform))
        rows = prober.feature(rows, feature.name, path)
    return setup.derive(rows, prober)


def _owner_of(feature: Feature, rows: pl.DataFrame) -> pl.Expr:
    """A repair's copy takes its original's features along, unless they were made from a sound that has changed."""
    if "leaves_features" in rows and feature.made_from is MadeFrom.SOUND:
        return pl.when("leaves_features").then("audio").otherwise("original_audio")
    return pl.col("original_audio")


def _steps(dataset: Dataset, setup: Setup, split: Split, training_rows: int, with_advice: bool) -> Iterator[Step]:
    loaded = dataset.loaded[split.name]
    yield from loaded.gates
    if not loaded.exists:
        return
    yield from file_steps()
    yield from split.route
    yield from label_steps(setup, split)
    if split.name == VALIDATION and setup.needs.validation:
        want = setup.needs.validation.wanted(training_rows, dataset.found.context.options.min_val)
        yield warns(
            splits.small_validation(setup.needs.validation.least, want), "Its scores and previews will say little."
        )
    if split.name == TRAIN and setup.sampler:
        yield stops(pl.col("bucket").is_null(), "filtered")
    if with_advice and split.is_speech:
        yield word_gates
        yield name_matches
        yield from advice_steps(setup, split.name, dataset.preferences.thresholds)


def _scan(dataset: Dataset, setup: Setup, walks: list[Walk]) -> Scan:
    found, context = dataset.found, dataset.found.context
    training = walks[0] if setup.joint_route else next(state for state in walks if state.split == TRAIN)
    findings = [finding for state in walks for finding in state.findings if finding.rule not in dataset.ignored]
    rows = pl.concat([state.rows for state in walks[1:]], how="diagonal_relaxed", rechunk=False)
    rows = rows if rows["is_row"].all() else rows.filter("is_row")
    return Scan(
        trainer=found.trainer.name,
        training=_training(training.rows, training.batching),
        findings=tuple(sorted(findings, key=Finding.rank)),
        not_checked=tuple(dict.fromkeys(_list_gaps(dataset, walks))),
        settings=tuple(_settings(dataset, setup)),
        rows=rows,
        title=setup.title or found.trainer.title,
        version=found.trainer.version(context),
        files={split.name: split.path for split in setup.splits if split.path},
        batching=training.batching,
        stock_boundaries=setup.sampler.buckets.boundaries if setup.sampler else (),
        frame_seconds=setup.sampler.frame_seconds if setup.sampler else None,
        remarks=(*found.remarks, *setup.remarks),
        root=context.root,
        speakers=speaker_table(training.rows),
        before_training=setup.stage is not Stage.TRAINING,
        phonemiser=phonemiser_of(training.rows, setup),
        starts_anywhere=found.trainer.starts_anywhere,
        thresholds=dataset.preferences.thresholds,
        ignored=dataset.ignored,
        can_cut=_can_cut(found.trainer, setup, rows),
    )


def _can_cut(trainer: Trainer, setup: Setup, rows: pl.DataFrame) -> bool:
    keeps_stretches = not trainer.upstream and "start" in rows and rows["start"].count() > 0
    form = setup.training.format
    return not (setup.needs.features or form.naming is Naming.KEY or form.has_timings or keeps_stretches)


def _training(rows: pl.DataFrame, batching: Batching | None) -> Training:
    listed, seconds = rows.select(pl.col("is_row").sum(), pl.col("seconds").sum()).row(0)
    used = USED & pl.col("is_row")
    if batching is None:
        return Training(listed, round(seconds, 2), rows.select((used & ON_DISK).sum()).item(), None, None, None)
    trained = rows.select(used.sum()).item() if batching.rows is None else batching.rows
    training = Training(listed, round(seconds, 2), trained if batching.starts else 0, None, None, batching.steps)
    if batching.buckets is None:
        return training
    return replace(
        training, buckets=[item.rows for item in batching.buckets], boundaries=list(batching.boundaries or ())
    )


def _list_gaps(dataset: Dataset, walks: list[Walk]) -> Iterator[str]:
    if skipped := dict.fromkeys(rule for state in walks for rule in state.skipped_rules):
        yield skipped_by_quick(skipped)
    yield from list_unchecked(walks)
    yield from dataset.found.context.files.unparsed
    if dataset.ignored:
        yield Message("Ignored, as you asked: {rules}", rules=", ".join(dict.fromkeys(dataset.ignored)))


def _settings(dataset: Dataset, setup: Setup) -> Iterator[Setting]:
    found, options = dataset.found, dataset.found.context.options
    told_by = "the config's keys" if found.context.config else "the data's form"
    yield Setting("trainer", found.trainer.name, "--trainer" if options.trainer else told_by)
    if version := found.trainer.version(found.context):
        yield Setting("trainer_version", version.name, version.origin)
    yield Setting("root", words.shown(found.context.root), found.root_origin)
    yield Setting("platform", found.context.platform, "--platform" if options.platform else "this machine")
    yield from (replace(setting, value=_plain(setting.value)) for setting in setup.resolved.settings)
    if dataset.preferences.path:
        yield Setting("thresholds", dict(dataset.preferences.thresholds), words.shown(dataset.preferences.path))


def _plain(value: object) -> object:
    """A config can hold dates, NaN and whole tables, which JSON cannot or need not carry."""
    if isinstance(value, list):
        return [_plain(item) for item in value[:100]]
    finite = isinstance(value, float) and abs(value) < float("inf")
    return value if value is None or finite or isinstance(value, int | str) else words.shortened(str(value))
