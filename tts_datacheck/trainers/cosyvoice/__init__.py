"""CosyVoice 2 and 3. Three tools turn a Kaldi data folder into Parquet shards, and training reads only those."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tts_datacheck.config.tags import tag_of
from tts_datacheck.core import words
from tts_datacheck.core.messages import Assumption, Message
from tts_datacheck.formats import kaldi
from tts_datacheck.rules import audio, features, lists, speakers
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, runs
from tts_datacheck.trainers.cosyvoice.folder import (
    EXTRACTED,
    INSTRUCT,
    NO_LIST,
    TRAIN_SCRIPT,
    DataFolder,
    checkout_of,
    is_readable,
    missing,
)
from tts_datacheck.trainers.cosyvoice.route import Pipeline
from tts_datacheck.trainers.kit import AT_START, Crash, Step, warns
from tts_datacheck.trainers.shared import kaldi_folders

_NO_WORKERS = Crash("ValueError", AT_START, says="prefetch_factor option could only be specified")
_NO_GAN = Crash("TypeError", kit.AT_FIRST_STEP, says="unexpected keyword argument 'token_mel_ratio'")
_PRETRAINED = {1: "CosyVoice-300M", 2: "CosyVoice2-0.5B", 3: "Fun-CosyVoice3-0.5B"}
_VERSIONS = {"TransformerLM": 1, "Qwen2LM": 2, "CosyVoice3LM": 3}
_RECIPE = "examples/libritts/cosyvoice{0}/conf/cosyvoice{0}.yaml"
_MAKE_FOLDER = "import os,sys;os.makedirs(sys.argv[1],exist_ok=True)"
_OUTPUTS = {kit.TRAIN: "data/train", kit.VALIDATION: "data/dev"}


def setup(context: kit.Context) -> kit.Setup:
    reader, folders = kit.SettingsReader(context, missing=None), kaldi_folders.by_split(context)
    pipeline, version, model = Pipeline.read(reader), _version(context, folders[kit.TRAIN]), reader.text("model", "llm")
    reader.accept("version")
    reader.refuse(_NO_WORKERS, "num_workers", 0, "1 or more", context.given("num_workers") == 0, right=2)
    reader.refuse(_NO_GAN, "model", model, "llm or flow", model == "hifigan")
    form = DataFolder(needs_instruct=version == 3 and model == "llm")
    splits = tuple(_split(context, form, name, folder, pipeline) for name, folder in folders.items())
    return kit.Setup(
        splits=splits,
        derive=pipeline.derive,
        needs=kit.Needs(
            audio=kit.AudioFormat(pipeline.rate),
            validation=kit.Validation(least=1, usual=20) if kit.VALIDATION in folders else None,
        ),
        launch=_launch(reader, splits, pipeline, version, model),
        resolved=reader.finish(),
        remarks=tuple(_remarks(context, folders, pipeline)),
    )


def _version(context: kit.Context, folder: Path | None) -> int:
    """The config's model tells it, or else --set, or else the folder's files."""
    usual = 3 if not context.config and folder and os.path.isfile(folder / INSTRUCT) else 2
    asked = _asked_version(context.options.settings)
    version = _VERSIONS.get(tag_of(context.given("llm")).rpartition(".")[2], asked or usual)
    if asked and asked != version:
        raise kit.DatacheckError(
            "The config is for CosyVoice {version}. Give that of version {asked}, or none.",
            version=version,
            asked=asked,
        )
    return version


def _asked_version(settings: Mapping[str, object]) -> int | None:
    if str(settings.get("version", 2)) not in ("2", "3"):
        raise kit.DatacheckError("The version of CosyVoice is 2 or 3, as in --set version=3.")
    return int(str(settings["version"])) if "version" in settings else None


def _first_config(corpus: kit.Corpus) -> Path | None:
    top, recipe = checkout_of(corpus.root), _RECIPE.format(_asked_version(corpus.settings) or 2)
    return top / recipe if top and os.path.isfile(top / recipe) else None


def _split(context: kit.Context, form: DataFolder, name: str, path: Path | None, pipeline: Pipeline) -> kit.Split:
    source = kit.format_of_split(context, name, path)
    route = tuple(pipeline.steps())
    split = kit.Split(name=name, format=form, path=path, route=route, output=_OUTPUTS[name], source_format=source)
    if path and not source:
        split = replace(split, file_gates=lambda: _staleness(path))

    def absence(file: Path) -> kit.Loaded:
        check = lists.missing_list(file, "").saying(advice="Name the folder that holds wav.scp, text and utt2spk.")
        return form.stand_in(kit.crashes(kit.only(name == kit.TRAIN, check), NO_LIST))

    return split.needing(kaldi.CLIPS, absence)


def _staleness(folder: Path) -> Iterator[Step]:
    """Shards hold copies of the clips and texts, and the .pt files depend on the clips and speakers."""
    sources = dict.fromkeys(EXTRACTED, (kaldi.CLIPS, kaldi.SPEAKERS))
    for name, own in (sources | {"parquet/data.list": (kaldi.CLIPS, kaldi.SPEAKERS, kaldi.TEXTS, INSTRUCT)}).items():
        made, listed = folder / name, [folder / one for one in own if os.path.isfile(folder / one)]
        if os.path.isfile(made) and any(path.stat().st_mtime > made.stat().st_mtime + 2 for path in listed):
            summary = Message("{path} is older than the lists", path=words.shown(made))
            check = features.missing_step(made, "the three tools", True, summary)
            yield warns(check, "Old files are used as they are, and an id that a .pt file lacks loses its whole shard.")


def _remarks(context: kit.Context, folders: dict[str, Path | None], pipeline: Pipeline) -> Iterator[str]:
    if kit.VALIDATION not in folders:
        yield "No dev folder lies beside this one, so it is taken for cv_data too. --val names another."
    if context.options.batch_size and not pipeline.most_rows:
        yield "--batch-size changed nothing, as batch.max_frames_in_batch decides the size of a batch."
    clips = (folders[kit.TRAIN] or Path(os.devnull)) / kaldi.CLIPS
    if os.path.isfile(clips) and len(context.lines(clips).lines) > min(pipeline.sort_size, pipeline.shard_rows):
        yield Assumption.of(
            "The steps vary a little from epoch to epoch, as the trainer shuffles before it batches.",
            "one order of the rows",
        )


def _launch(
    reader: kit.SettingsReader, splits: tuple[kit.Split, ...], pipeline: Pipeline, version: int, model: str
) -> kit.Launch:
    context, top = reader.context, checkout_of(reader.context.root)
    context = context if top else replace(context, knows_root=False)
    up = "../" * len(context.root.relative_to(top).parts) if top and context.knows_root else ""
    models = reader.text("pretrained_model_dir") or f"{up}pretrained_models/{_PRETRAINED[version]}"
    folders = [context.named(context.once_written(one.path or Path(one.output), one.output)) for one in splits]
    tools = {"extract_embedding.py": "campplus.onnx", "extract_speech_token.py": f"speech_tokenizer_v{version}.onnx"}
    steps, products = list[tuple[str, ...]](), {}
    for folder in folders:
        for tool, weights in tools.items() if pipeline.extracts else ():
            steps.append(("python", f"{up}tools/{tool}", "--dir", folder, "--onnx_path", f"{models}/{weights}"))
        shards = {"num_utts_per_parquet": pipeline.shard_rows, "src_dir": folder, "des_dir": f"{folder}/parquet"}
        steps.append(("python", "-c", _MAKE_FOLDER, f"{folder}/parquet"))
        steps.append(("python", f"{up}tools/make_parquet_list.py", *kit.as_flags(shards)))
        products[steps[-1]] = kit.Product(f"{folder}/parquet/parquet_*.tar")
    run, start = runs.name(context), find.named(context)
    flags = {
        "model": model,
        "config": "{config}" if context.config else up + _RECIPE.format(version),
        "train_data": f"{folders[0]}/parquet/data.list",
        "cv_data": f"{folders[-1]}/parquet/data.list",
        **({"qwen_pretrain_path": f"{models}/CosyVoice-BlankEN"} if version > 1 else {}),
        "onnx_path": models,
        "checkpoint": context.named(start) if start else f"{models}/{model}.pt",
        "model_dir": f"exp/{run}/{model}",
        "tensorboard_dir": f"tensorboard/{run}/{model}",
        "num_workers": pipeline.workers,
    }
    command = (
        *("env", f"PYTHONPATH={up or '.'}:{up}third_party/Matcha-TTS"),
        *("torchrun", "--standalone", f"--nproc_per_node={pipeline.gpus}", up + TRAIN_SCRIPT),
        *kit.as_flags(flags),
        "--use_amp",
    )
    reminders = tuple(_reminders(reader.context, models, model, up + _RECIPE.format(version)))
    return kit.Launch(command, reminders, steps=tuple(steps), products=products)


def _reminders(context: kit.Context, models: str, model: str, recipe: str) -> Iterator[str]:
    if not os.path.isfile(context.root / models / f"{model}.pt"):
        yield Message(
            "The pretrained model has to lie in {folder}. If its {model}.pt is absent, the trainer starts from random"
            " weights.",
            folder=models,
            model=model,
        )
    if not context.knows_root:
        yield "Keep the set where its path has no space, as the tools cut a path short there."
    if not context.config and any("." in key for key in context.options.settings):
        yield Message("Put the values of --set into {config} too.", config=recipe)


def _own_folder(context: kit.Context) -> kit.Fit:
    """Any Kaldi data folder could be its own. One is sure to be if it lies in the checkout, or has its files."""
    folder = kaldi_folders.training_folder(context.target)
    if folder is None or not is_readable(context, folder):
        return kit.Fit.NO
    is_marked = any(os.path.isfile(folder / name) for name in (INSTRUCT, *EXTRACTED))
    return kit.Fit.CERTAIN if is_marked or checkout_of(folder.parent.parent) else kit.Fit.LIKELY


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    version = _version(context, setup.training.path)
    size = expect.number(context, "llm.speech_token_size") or 6561
    tokens = size + {1: 0, 2: 3, 3: 200}[version]
    wanted = Message("CosyVoice {version} has {tokens}", version=version, tokens=tokens)
    of_llm = (expect.model("llm_decoder."), expect.side("speech_embedding.weight", 0, tokens, "{found} tokens", wanted))
    expects = of_llm if context.given("model", "llm") == "llm" else (expect.model("spk_embed_affine_layer."),)
    loader = kit.CheckpointLoader(weights=(), reactions=kit.NOT_STRICT)
    return kit.CheckpointPlan(pretrained=loader.start(find.named(context), expects))


COSYVOICE = kit.Trainer(
    name="cosyvoice",
    title="CosyVoice",
    upstream="FunAudioLLM/CosyVoice",
    commit="ace7c47",
    releases=kit.Releases(
        ("ace7c47",), lambda context: kit.checked_out(top) if (top := checkout_of(context.root)) else None
    ),
    setup=setup,
    keys_file=Path(__file__).with_name("cosyvoice.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(
        missing(Path(INSTRUCT)),
        kit.may_crash(lists.wrong_encoding, Crash("UnicodeDecodeError", AT_START, says="'utf-8' codec can't decode")),
        *kit.may_drop(audio.missing_audio, audio.unusable_name, lists.path_form, lists.command_for_clip),
        *kit.may_drop(speakers.missing_speaker),
    ),
    amount=kit.Amount("The trainer's README and FAQ name no amount"),
    clip_lengths=kit.Lengths(shortest=1.0, good=3.0, longest=15.0, limit=30.0),
    programs=(TRAIN_SCRIPT,),
    detect=kit.Detect(
        keys=[["parquet_opener", "data_pipeline"]],
        own_corpus=_own_folder,
        own_layouts=(kaldi.KaldiFolder.name,),
        first_clips=kaldi_folders.first_clips,
        marks=(TRAIN_SCRIPT, f"../../../{TRAIN_SCRIPT}"),
        traces=r"(?i:cosyvoice)",
    ),
    first_config=_first_config,
    only_flags=("version", "num_workers", "num_utts_per_parquet", "model", "extract", "pretrained_model_dir"),
)
