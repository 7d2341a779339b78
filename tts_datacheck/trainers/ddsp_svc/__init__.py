"""DDSP-SVC. It has no list: every clip in a folder is a row."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.measure.tensors.checkpoints import read_number
from tts_datacheck.rules import audio, features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, runs
from tts_datacheck.trainers.ddsp_svc import folders, releases, route
from tts_datacheck.trainers.ddsp_svc import settings as keys
from tts_datacheck.trainers.kit import crashes


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, keys.IS_NONE)
    settings, (training, validation) = keys.read_settings(reader), _folders(reader)
    # With only a config, the question is what training will do now.
    is_raw = bool(context.source_format or (context.target and not folders.is_prepared(training)))
    has_features = not is_raw and (folders.is_prepared(training) or not os.path.isdir(training / folders.AUDIO))
    clips = folders.ClipFolder(settings=settings, has_features=has_features)
    if not has_features:
        reader.add(crashes(settings.other_width(), route.OTHER_WIDTH), keys.WIDTH)
    if not (is_raw or has_features):
        path = training / settings.features[0]
        summary = Message("{path} does not exist, as nothing is preprocessed", path=words.shown(path))
        never_ran = features.missing_step(path, folders.STEP, True, summary)
        reader.add(crashes(never_ran, keys.NO_TABLE if settings.has_mels else route.NO_FEATURE))
    stage = kit.Stage.TRAINING if has_features else kit.Stage.RAW
    return kit.Setup(
        splits=(
            kit.Split(
                name=kit.TRAIN,
                format=clips,
                path=context.target if context.source_format else training,
                route=tuple(route.training(context, clips)),
                output="data/train",
                config_key=keys.TRAIN_PATH,
                source_format=context.source_format,
            ),
            kit.Split(
                name=kit.VALIDATION,
                format=clips,
                path=context.options.val if context.source_format else validation,
                source_format=kit.format_of_split(context, kit.VALIDATION, context.options.val),
                route=tuple(route.validation(clips)),
                output="data/val",
                config_key=keys.VALID_PATH,
            ),
        ),
        derive=lambda rows, prober: route.derive(rows, prober, clips),
        needs=kit.Needs(
            audio=kit.AudioFormat(settings.rate),
            speakers=kit.Speakers(keys.SPEAKERS, settings.speakers, first=1),
            validation=kit.Validation(least=1, usual=2),
        ),
        launch=_launch(context, clips),
        stage=stage,
        resolved=reader.finish(stage=stage),
    )


def _folders(reader: kit.SettingsReader) -> tuple[Path, Path]:
    context = reader.context
    training = keys.named_folder(reader, keys.TRAIN_PATH, "data/train")
    validation = keys.named_folder(reader, keys.VALID_PATH, "data/val")
    given = folders.training_folder(context.target) if context.target and not context.source_format else None
    if given and not (os.path.isdir(training) and os.path.samefile(given, training)):
        reader.compare_list(keys.TRAIN_PATH, words.shown(training), given, context.config is not None)
        training, validation = given, given.parent / "val"
    return training, (context.options.val and folders.training_folder(context.options.val)) or validation


def _launch(context: kit.Context, clips: folders.ClipFolder) -> kit.Launch:
    named = "{config}" if context.config else keys.usual_files(context)[0]
    train = ("python", clips.settings.script, "-c", named)
    steps: tuple[tuple[str, ...], ...] = () if clips.has_features else (("python", folders.STEP, "-c", named),)
    if (start := find.named(context)) and not (context.knows_root and keys.has_models(context)):
        source, run = context.beside(folders.STEP).named(start), keys.run_folder(context)
        steps = (*steps, runs.seeding_alone(source, f"{run}/model_0.pt", f"{run}/model_*.pt"))
    if context.config:
        return kit.Launch(train, steps=steps)
    written = context.out / "data"
    pointing = Message(
        "First of all, set {training_key} in {config} to {training}, and {validation_key} to {validation}. With"
        " --config, `datacheck fix` writes that for you.",
        training_key=keys.TRAIN_PATH,
        config=named,
        training=(written / "train").as_posix(),
        validation_key=keys.VALID_PATH,
        validation=(written / "val").as_posix(),
    )
    counting = Message(
        "If the clips lie in a numbered folder for each speaker, set {key} in {config} to their number.",
        key=keys.SPEAKERS,
        config=named,
    )
    return kit.Launch(train, (counting,), (pointing,), steps=steps, places={"data": written})


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    home = folders.training_folder(target)
    is_near = home is not None and target in (home, home.parent, home / folders.AUDIO)
    return kit.Fit.CERTAIN.when(home and is_near and folders.is_prepared(home))


def _own_corpus(context: kit.Context) -> kit.Fit:
    """Others call a folder train/audio too, but those have transcripts, or do not lie in `data`."""
    home = folders.training_folder(context.target) if context.target else None
    if home is None:
        return kit.Fit.NO
    if home.parts[-2:] != ("data", "train"):
        return kit.Fit.LIKELY
    near = (path for folder in (home.parent, home, home / folders.AUDIO) for path in folder.glob("*.*"))
    has_texts = any(path.suffix in (".txt", ".lab", ".csv", ".tsv", ".json", ".jsonl") for path in near)
    return kit.Fit.LIKELY if has_texts else kit.Fit.CERTAIN


def _own_config(target: Path) -> Path | None:
    home = folders.training_folder(target)
    places = (folder / "config.yaml" for folder in (home.parents[:2] if home else ()))
    return next(filter(os.path.isfile, places), None)


_CONTROL = "ddsp_model.unit2ctrl"
_LOADER = kit.CheckpointLoader(
    needs=("global_step",),
    reactions={
        **kit.NOT_STRICT,
        kit.MisfitKind.ABSENT: kit.NEW_SPEAKERS,
        kit.MisfitKind.EXTRA: kit.NEW_SPEAKERS,
        kit.MisfitKind.SETTING: kit.Reaction(
            "damage", "The synthesiser silently takes the checkpoint's value, unlike the data."
        ),
    },
    with_optimizer=dict.fromkeys(kit.PARTS, kit.Reaction("crash", "The optimizer does not fit either.", "ValueError")),
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """It loads model_N.pt from env.expdir, and model_0.pt if it sees any other .pt there."""
    folder = context.resolve(context.given("env.expdir"))
    earlier = find.newest(folder, "model_[0-9]*.pt")
    if folder and not earlier and find.newest(folder, "**/*.pt"):
        earlier = folder / "model_0.pt"
    path = find.named(context) or earlier
    expects = (
        expect.model("ddsp_model.", "reflow_model."),
        expect.width(context, f"{_CONTROL}.stack.0.weight", 1, "data.encoder_out_channels", "features {found} wide"),
        expect.speakers(f"{_CONTROL}.spk_embed.weight", expect.number(context, "model.n_spk"), "model.n_spk", fewest=2),
        expect.width(context, "ddsp_model.window", 0, "model.win_length"),
        expect.width(context, "reflow_model.velocity_fn.input_projection.weight", 0, "model.n_chans"),
        _buffer(context, "sampling_rate", "{found} Hz"),
        _buffer(context, "block_size", "a hop of {found}"),
    )
    is_reflow = context.given("model.type", "RectifiedFlow") == "RectifiedFlow"
    return kit.CheckpointPlan(pretrained=_LOADER.start(path, expects if is_reflow else ()))


@kit.expectation
def _buffer(weights: kit.Weights, context: kit.Context, name: str, noun: str) -> Iterator[kit.Misfit]:
    """The model keeps these settings as tensors, so loading replaces them."""
    found = read_number(weights.path, weights.file.get("model", f"ddsp_model.{name}"))
    yield from expect.other_setting(weights, found, expect.number(context, f"data.{name}"), noun, f"data.{name}")


DDSP_SVC = kit.Trainer(
    name="ddsp-svc",
    title="DDSP-SVC",
    upstream="yxlllc/DDSP-SVC",
    commit="88f157c",
    releases=releases.RELEASES,
    setup=setup,
    keys_file=Path(__file__).with_name("ddsp-svc.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=kit.may_drop(audio.not_wav, audio.silent_audio),  # before there are features
    amount=kit.Amount(
        "The trainer's README recommends about 1,000 clips in all, of 2 s or more",
        start="DDSP-SVC's README offers a pretrained model_0.pt for diffusion-fast.yaml on its release page.",
    ),
    clip_lengths=replace(kit.SINGING, shortest=2.1),  # it trains on a neighbour in place of a shorter one
    programs=tuple(dict.fromkeys(keys.SCRIPTS.values())),
    detect=kit.Detect(
        keys=[["data.block_size", keys.TRAIN_PATH], ["data.block_size", keys.VALID_PATH]],
        data=data_fit,
        own_corpus=_own_corpus,
        marks=("train_reflow.py", "ddsp/vocoder.py"),
        traces=r"ddsp.svc|train_reflow\.py|reflow/",
        code=(r"data_loaders\.py:(get_data_loaders|get_data)",),
        data_keys=(keys.TRAIN_PATH, keys.VALID_PATH),
        own_config=_own_config,
    ),
    aliases=("ddsp",),
    first_config=lambda corpus: next(filter(Path.is_file, map(corpus.root.joinpath, keys.TEMPLATES)), None),
    needs_text=False,
)
