"""MeloTTS. It converts audio as it loads, and swallows every error inside an epoch."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.rules import audio, batches, speakers, splits
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.bert_vits2 import bert_lists
from tts_datacheck.trainers.checkpoints import find, generators, runs
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages
from tts_datacheck.trainers.shared import audio_steps, list_steps

_VARIANT = bert_lists.Variant(
    symbols=Path(__file__).with_name("symbols.json"),
    folders=("melo/", ""),
    script="train.py",
    batch_size=6,
    text_limit=300,
    tone_offsets={"ZH": 0, "ZH_MIX_EN": 0, "JP": 6, "EN": 7, "KR": 11, "ES": 12, "SP": 12, "FR": 13},
    tone_count=16,
    bert=bert_lists.bert_feature("preprocess_text.py"),
    raw_list="metadata.list",
)
_NO_LENGTHS = Crash("ValueError", AT_START, says=r"min\(\) (arg|iterable argument) is (an )?empty", inside="_filter")


def setup(context: kit.Context) -> kit.Setup:
    if raw := bert_lists.before_preprocessing(context, _VARIANT, _raw_launch):
        return raw
    reader = kit.SettingsReader(context)
    settings = bert_lists.read_settings(reader, _VARIANT, no_discriminator=AT_START)
    reader.require({"train.fp16_run": False})

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        return bert_lists.derive_text(settings, rows.with_columns(**settings.acoustics.lengths(resamples=True)))

    launch = kit.Launch(_command(context, "{config}", settings.sampler.buckets.gpus))
    clips = kit.AudioFormat(settings.acoustics.rate)
    inherited = settings.build_setup(reader, _training(settings), _validation(settings), launch, audio=clips)
    return replace(inherited, derive=derive)


def _folder(context: kit.Context) -> str:
    """Listed paths count from the root, so the scripts start there even if they lie below it."""
    return "melo/" if context.knows_root and os.path.isfile(context.root / "melo/train.py") else ""


def _earlier_run(context: kit.Context) -> Path | None:
    """train.sh names a run after the folder of its config."""
    folder = context.root / "logs" / context.config.path.parent.name if context.config else None
    return folder if find.newest(folder, "G_*.pth") else runs.in_logs(context)


def _command(context: kit.Context, config: str, gpus: int) -> tuple[str, ...]:
    """What train.sh runs. That would give every repaired set one run, and passes no checkpoint on."""
    script = f"{_folder(context)}train.py"
    earlier = _earlier_run(context) if runs.may_resume(context) else None
    name = earlier.name if earlier else runs.name(context)
    command = ["torchrun", f"--nproc_per_node={gpus}", "--master_port=10902", script, "-c", config, "--model", name]
    files = find.with_partners(find.named(context) or context.resolve(context.given("pretrain_G")))
    for part, flag in {"G": "--pretrain_G", "D": "--pretrain_D", "DUR": "--pretrain_dur"}.items():
        command += [flag, context.beside(script).named(files[part])] if part in files else []
    return tuple(command)


def _raw_launch(context: kit.Context, listed: Path) -> kit.Launch:
    """Preprocessing writes the config beside the list."""
    script = f"{_folder(context)}preprocess_text.py"
    named = context.beside(script).named
    template = named(context.config.path) if context.config else f"{_folder(context)}configs/config.json"
    held_out = bert_lists.validation_flags(context, "--val-per-spk")
    step = ("python", script, "--metadata", named(listed), "--config_path", template, *held_out)
    command = _command(context, named(listed.with_name("config.json")), context.options.gpus or 1)
    lists = tuple(named(listed.with_name(name)) for name in ("train.list", "val.list"))
    train = kit.Product(lists[0], lists=lists)  # the step only prints each row's exception
    return kit.Launch(command, steps=(step,), products={step: train})


def _swallow(steps: Iterator[Step], then: str) -> Iterator[Step]:
    for step in steps:
        yield replace(step, then=then) if isinstance(step, kit.Gate) and step.raises else step


def _loading(settings: bert_lists.PhonemeSettings, batch_size: int) -> Iterator[Step]:
    bert, tokens = settings.variant.bert, pl.col("tokens")
    yield from bert_lists.text_steps(settings, batch_size)
    if settings.speakers:
        yield damages(
            speakers.unknown_speaker(settings.speakers.table, "data.spk2id"),
            "The trainer learns them as speaker 0, with no warning.",
        )
    width = pl.when(pl.col("language") == "ZH").then(1024).otherwise(768)
    yield from bert_lists.bert_steps(bert, width, "768 (1024 for ZH)", "bert")
    stale = bert.stale(bert_lists.BERT_LENGTH, tokens, tokens != bert_lists.BERT_LENGTH)
    yield crashes(stale, Crash("TypeError", AT_THE_ROW, says=r"get_bert\(\) missing 1 required"))
    yield from audio_steps.decoder_steps(audio_steps.NO_BACKEND)
    yield crashes(audio.non_finite_audio(), audio_steps.NOT_FINITE)
    yield audio_steps.too_short_to_pad(settings.acoustics, pl.col("seconds"))
    yield from audio_steps.spoken_text_steps()


def _training(settings: bert_lists.PhonemeSettings) -> Iterator[Step]:
    batch_size, then = settings.sampler.buckets.batch_size, "It prints that, gives up the epoch, and starts the next."
    yield from bert_lists.start_up(settings)
    yield crashes(batches.no_row_left("No row passes the text filter"), _NO_LENGTHS)
    yield lambda state: None if state.rows.select(kit.USED.any()).item() else kit.halt(state)
    # It converts audio as it loads, but buckets it by the size that the file has before.
    yield from kit.bucket_steps(settings.sampler)
    yield from _swallow(_loading(settings, batch_size), then)
    yield from _swallow(audio_steps.segment_steps(pl.col("spec_frames"), settings.acoustics, batch_size), then)
    yield kit.MISALIGNED


def _validation(settings: bert_lists.PhonemeSettings) -> Iterator[Step]:
    yield from bert_lists.start_up(settings)
    yield crashes(splits.empty_validation(), _NO_LENGTHS)
    yield from _swallow(
        _loading(settings, batch_size=1), "It prints that and starts over, so it never saves a checkpoint."
    )


def config_fit(config: kit.Config) -> kit.Fit:
    if not config.has("data.spk2id"):
        return kit.Fit.NO
    return kit.Fit.CERTAIN if config.has("model.n_layers_trans_flow") or config.has("num_tones") else kit.Fit.RELATIVE


_LOADER = kit.CheckpointLoader(
    reactions={**kit.TAKES_WHAT_FITS, kit.MisfitKind.SYMBOLS: replace(kit.RESETS, effect="advice")},
    on_no_file=generators.ASSERTS_FILE,
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """Its pretrained model is downloaded at the start. A run's own checkpoints are then loaded over it."""
    expects = [
        generators.expect_symbols(context, 219),
        generators.expect_speakers(context),
        *generators.expect_generator(context),
    ]
    if path := find.named(context) or context.resolve(context.given("pretrain_G")):
        return kit.CheckpointPlan(pretrained=_LOADER.start(path, expects), keys=("pretrain_G",))
    return generators.plan_in_folder(context, _earlier_run(context), generators.choose_loader(context), expects)


MELOTTS = kit.Trainer(
    name="melotts",
    title="MeloTTS",
    upstream="myshell-ai/MeloTTS",
    commit="2091453",
    releases=kit.Releases(("2091453",), kit.in_git("melo/api.py")),  # its one release, 0.1.2, cannot train
    setup=setup,
    keys_file=Path(__file__).with_name("melotts.keys.json"),
    checkpoints=_checkpoints,
    other_gates=(kit.NOT_JSON,),
    clip_lengths=bert_lists.CLIP_LENGTHS,
    programs=("train.py", "melo/train.py"),
    detect=kit.Detect(
        config=config_fit,
        data=lambda target, sample: bert_lists.data_fit(target, sample, _VARIANT.raw_list),
        data_keys=list_steps.LISTS,
        marks=("melo/train.sh", "init_downloads.py"),
        traces=r"melo(tts)?/",
    ),
)
