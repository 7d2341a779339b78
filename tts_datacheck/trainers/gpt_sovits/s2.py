"""The SoVITS stage."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.rules import audio, batches, features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, generators
from tts_datacheck.trainers.gpt_sovits import experiment
from tts_datacheck.trainers.gpt_sovits.experiment import HUBERT, STEP_AUDIO, VOICE, until_it_exists
from tts_datacheck.trainers.kit import AT_THE_ROW, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.shared import audio_steps

FOLDER_KEY = "data.exp_dir"
USUAL = kit.Acoustics(rate=32000, hop=640, fft=2048, window=2048, segment=20480, mels=128)
_PRO_VERSIONS = ("v2Pro", "v2ProPlus")
_PRO_SPEAKER_WIDTH, _PRO_PLUS_DECODER_WIDTH = 1024, 768
_ABSENT = Crash(
    "AssertionError",
    "The trainer stops with {exception} at start-up, with no message.",
    "^$",
    "data_utils.py:__init__",
    code="path2",
)
_FOLDERS = {experiment.AUDIO: "path5", "4-cnhubert": "path4", "7-sv_cn": "path7"}  # with the loader's name for each
_KL_LOSS = Crash("RuntimeError", AT_THE_ROW, says="size of tensor a .* must match", inside="kl_loss")
_ZEROS = "The trainer prints a traceback, and learns 2 s of zeros in their place."


@dataclass(frozen=True)
class SovitsSettings:
    acoustics: kit.Acoustics
    sampler: kit.Sampler
    symbols: kit.Symbols
    needed: tuple[kit.Feature, ...]


def _likely_version(config: kit.Config | None, folder: Path | None) -> str:
    """The shipped templates name no version, but those of the Pro models have wider layers."""
    if config and config.get("model.gin_channels") == _PRO_SPEAKER_WIDTH:
        return "v2ProPlus" if config.get("model.upsample_initial_channel") == _PRO_PLUS_DECODER_WIDTH else "v2Pro"
    return "v2Pro" if folder is not None and os.path.isdir(folder / "7-sv_cn") else "v2"


def read_settings(reader: kit.SettingsReader, folder: Path | None) -> SovitsSettings:
    reader.accept("version")
    acoustics = kit.read_acoustics(reader, USUAL)
    version = reader.value("model.version", _likely_version(reader.config, folder))
    numbers = reader.value("train.gpu_numbers", "0", shown=False)
    late = version in ("v3", "v4")
    sampler = kit.read_sampler(
        reader,
        ("GPT_SoVITS/s2_train_v3_lora.py" if late else "GPT_SoVITS/s2_train.py",),
        reader.batch_size("train.batch_size", 32),
        acoustics.frame_seconds,
        loaders=("GPT_SoVITS/module/data_utils.py",),
        gpus=reader.gpus(len(str(numbers).split("-")) if reader.config else None),
        stock=(32, *range(300, 1001 if late else 1901, 100)),
    )
    return SovitsSettings(
        acoustics,
        sampler,
        experiment.version_symbols(reader, version),
        (HUBERT, VOICE) if version in _PRO_VERSIONS else (HUBERT,),
    )


def setup(context: kit.Context, other_stage: Step | None) -> kit.Setup:
    reader = kit.SettingsReader(context)
    named = reader.value(
        FOLDER_KEY, kit.MISSING if context.target is None else f"logs/{context.target.name}", shown=False
    )
    configured = context.resolve(named)
    folder = experiment.folder_of(context, configured)
    elsewhere = configured is not None and os.path.realpath(configured) != os.path.realpath(folder)
    reader.compare_list(FOLDER_KEY, str(named), folder, elsewhere)
    settings = read_settings(reader, folder)
    table, semantic = folder / experiment.TABLE, folder / experiment.SEMANTIC
    lacking = _lacking_folders(folder, settings)
    side = (other_stage,) if other_stage else ()
    route = (*side, *experiment.row_steps(), *until_it_exists(not lacking, _route(settings)))

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        return settings.symbols.by_word(rows.with_columns(**settings.acoustics.lengths(resamples=True)))

    absent = [
        crashes(
            features.missing_step(
                path, STEP_AUDIO, path in lacking, Message("The experiment has no folder {name}", name=path.name)
            ),
            replace(_ABSENT, code=_FOLDERS[path.name]),
        )
        for path in (folder / name for name in _FOLDERS)
    ]
    return kit.Setup(
        splits=(experiment.Experiment(semantic=semantic, if_absent=_ABSENT).split(context, table, route),),
        derive=derive,
        needs=experiment.needs(settings.acoustics.rate),
        launch=kit.Launch(
            ("python", settings.sampler.script, "--config", "{config}"),
            steps=experiment.making_folder(context, "save_weight_dir"),
            checkpoint_key="train.pretrained_s2G",
            checkpoint_edits=_discriminator_edits(context),
            reminders_unless_applied=(
                "The web UI trains from logs/<name>. To use it, put the repair there with --apply.",
            ),
            config_edits=lambda out: tuple(_folder_edits(context, f"{out}/{experiment.COPY}")),
        ),
        resolved=reader.finish(*absent),
        sampler=settings.sampler,
    )


def _discriminator_edits(context: kit.Context) -> tuple[kit.Edit, ...]:
    path = find.with_partners(find.named(context)).get("D")
    return (kit.Edit.of("train.pretrained_s2D", context.named(path)),) if path else ()


def _folder_edits(context: kit.Context, folder: str) -> Iterator[kit.Edit]:
    """The trainer makes s2_ckpt_dir and copies its config there, but not the folder in which it saves."""
    yield kit.Edit.of(FOLDER_KEY, folder)
    if context.given("s2_ckpt_dir") and (version := context.given("model.version")):
        yield kit.Edit.of("s2_ckpt_dir", f"{folder}/logs_s2_{version}")


def _lacking_folders(folder: Path, settings: SovitsSettings) -> list[Path]:
    return [folder / name for name in list(_FOLDERS)[: len(settings.needed) + 1] if not os.path.exists(folder / name)]


def _route(settings: SovitsSettings) -> Iterator[Step]:
    advice: str = Message(
        "Run {step} again. It skips a clip that is missing, silent or far too loud.", step=as_message(STEP_AUDIO)
    )
    yield drops(replace(audio.missing_audio(), advice=advice))
    for feature in settings.needed:
        yield drops(feature.missing())
    advice = "Read the console output of steps 1A and 1B. Both must run on the same list."
    yield crashes(batches.no_row_left("No clip has a text, audio and features", advice), experiment.NO_ROWS)
    yield repeat_small_set
    yield drops(settings.symbols.unknown(), "The trainer skips those rows.")
    yield from length_steps(settings, pl.col("bytes"))
    yield from _loading(settings)


def repeat_small_set(state: kit.Walk) -> None:
    rows = state.rows.select(kit.USED.sum()).item()
    state.copies = experiment.copies_for(rows)
    state.rows = state.rows.with_columns(copies=state.copies if rows else 0)


def length_steps(settings: SovitsSettings, size: pl.Expr) -> Iterator[Step]:
    """Durations come from the file's size, header included."""
    seconds = size / settings.acoustics.rate / 2
    yield drops(batches.under_seconds(seconds, 0.6 + 1e-9, "Clips are under {seconds:.3g} s, the trainer's least"))
    yield drops(batches.over_seconds(seconds, 54 - 1e-9))
    left, repeated = kit.USED.sum() * pl.col("copies").max(), pl.col("copies").max() > 0
    yield crashes(
        batches.nothing_to_train("No row passes the filters", "Cure what leaves the rows out.", repeated & (left <= 1)),
        replace(_ABSENT, code=r"len\("),
    )
    yield lambda state: state.follow(
        kit.bucket_steps(settings.sampler) if state.rows.select(kit.USED.any()).item() else ()
    )


def _loading(settings: SovitsSettings) -> Iterator[Step]:
    for check in (audio.unreadable_audio(), audio.decoding_fails(), *map(kit.Feature.broken, settings.needed)):
        yield damages(check, _ZEROS)
    yield HUBERT.opaque()
    yield crashes(
        HUBERT.wrong_shape("[1, 768, frames]", kit.rank("hubert") != 3),
        Crash("IndexError", AT_THE_ROW, says="Dimension out of range", inside="data_utils.py:__call__"),
    )
    yield crashes(
        HUBERT.wrong_shape("[1, 768, frames]", (kit.rank("hubert") == 3) & (kit.dimension("hubert", 1) != 768)),
        audio_steps.COLLATE,
    )
    if VOICE in settings.needed:
        yield crashes(VOICE.wrong_shape("[1, 20480]", kit.dimension("voice", -1) != 20480), audio_steps.COLLATE)
    for check in (audio.non_finite_audio(), *map(kit.Feature.non_finite, settings.needed)):
        yield damages(check, "Steps that hold one give a NaN loss.")
    yield from audio_steps.spoken_text_steps()
    size = settings.sampler.buckets.batch_size
    yield kit.Computed(
        lambda state: state.follow(_batch_steps(settings, kit.ceil_div(size, state.copies))),
        declares=_batch_steps(settings, size),
    )


def _batch_steps(settings: SovitsSettings, distinct_rows: int) -> Iterator[Step]:
    """If the lengths differ, the loader appends a frame. A batch fails if its longest of each, halved, disagree."""
    frames, found = (
        pl.col("spec_frames"),
        pl.when(kit.ON_DISK & (kit.rank("hubert") == 3)).then(kit.dimension("hubert", 2)),
    )
    padded = pl.when(found == frames).then(found).otherwise(found + 1)
    stale = HUBERT.stale(found, frames, padded // 2 != frames // 2)
    shows = kit.outgrows_batch(padded // 2, frames // 2, distinct_rows) | kit.outgrows_batch(
        frames // 2, padded // 2, distinct_rows
    )
    yield crashes(only(shows, stale), _KL_LOSS)
    yield damages(only(~shows, stale), "Padding hides that, and the trainer learns from the misfit feature.")
    yield from audio_steps.segment_steps(frames, settings.acoustics, distinct_rows)


_PRETRAINED = kit.CheckpointLoader(
    weights=("weight",), reactions=kit.NOT_STRICT, on_no_file=generators.NO_PRETRAINED, objects=kit.Objects.LOADED
)
_RESUMED = replace(
    generators.RESUMES,
    with_optimizer={**generators.OPTIMIZER_FIRST, **dict.fromkeys(kit.PARTS, generators.BACK_TO_PRETRAINED)},
    on_error=generators.BACK_TO_PRETRAINED,
    objects=kit.Objects.LOADED,
)
_DECODERS: dict[tuple[int, ...], str] = {(16, 16, 8, 2, 2): "v1, v2 and v2Pro", (20, 16, 8, 2, 2): "v2ProPlus"}


def checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """It resumes from its own folder, or else loads the pretrained model that the config names."""
    version = context.given("model.version")
    expects = _expects(context, version)
    folder = context.resolve(context.given("data.exp_dir"))
    earlier = generators.find_earlier_run([folder / f"logs_s2_{version}"] if folder else [], _RESUMED, expects)
    path = find.named(context) or context.resolve(context.given("train.pretrained_s2G"))
    partner = None if find.named(context) or version in ("v3", "v4") else context.given("train.pretrained_s2D")

    return kit.CheckpointPlan(earlier, _PRETRAINED.start(path, expects, context.resolve(partner)))


def _expects(context: kit.Context, version: object) -> tuple[kit.Expectation, ...]:
    if version not in ("v1", "v2", "v3", "v4", *_PRO_VERSIONS):
        return tuple(generators.expect_generator(context, hops=_DECODERS))
    setting, is_late = Message("model.version is {version}", version=version), version in ("v3", "v4")
    count = 322 if version == "v1" else 732
    common = (
        expect.symbols(
            "enc_p.text_embedding.weight",
            count,
            Message("model.version is {version}, which has {count}", version=version, count=count),
        ),
        expect.part("cfm.", is_late, "flow-matching decoder (v3 and v4)", setting),
    )
    if is_late:
        return (expect.model("enc_p.", "cfm."), *common)
    return (
        *common,
        expect.part("sv_emb.", version in _PRO_VERSIONS, "voice embedding (v2Pro and v2ProPlus)", setting),
        *generators.expect_generator(context, hops=_DECODERS),
    )
