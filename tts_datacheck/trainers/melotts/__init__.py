"""MeloTTS. It converts audio as it loads, and swallows every error inside an epoch."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import Config
from tts_datacheck.core.columns import USED
from tts_datacheck.core.results import Crash, Gate
from tts_datacheck.formats.context import Context
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.moments import AT_START, AT_THE_ROW
from tts_datacheck.route.walk import Step, as_whole, crashes, damages, halt
from tts_datacheck.rules import audio, batches, speakers, splits
from tts_datacheck.trainers.base import (
    AudioFormat,
    Detect,
    Fit,
    Launch,
    Setup,
    Trainer,
)
from tts_datacheck.trainers.checkpoints import find
from tts_datacheck.trainers.checkpoints.base import (
    RESETS,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
    MisfitKind,
    Start,
)
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps import audio as audio_steps
from tts_datacheck.trainers.steps import features, generators
from tts_datacheck.trainers.steps import phoneme_lists as shared
from tts_datacheck.trainers.steps.buckets import bucket_steps
from tts_datacheck.trainers.steps.text import MISALIGNED

_VARIANT = shared.Variant(
    symbols=Path(__file__).with_name("symbols.json"),
    folders=("melo/", ""),
    script="train.py",
    batch_size=6,
    text_limit=300,
    tone_offsets={"ZH": 0, "ZH_MIX_EN": 0, "JP": 6, "EN": 7, "KR": 11, "ES": 12, "SP": 12, "FR": 13},
    tone_count=16,
    bert=shared.bert_feature("preprocess_text.py"),
    raw_list="metadata.list",
)
_NO_LENGTHS = Crash("ValueError", AT_START, says=r"min\(\) (arg|iterable argument) is (an )?empty", inside="_filter")


def setup(context: Context) -> Setup:
    if raw := shared.before_preprocessing(context, _VARIANT):
        return raw
    reader = SettingsReader(context)
    settings = shared.read_settings(reader, _VARIANT, no_discriminator=AT_START)
    reader.require({"train.fp16_run": False})

    def derive(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
        return shared.derive_text(settings, rows.with_columns(**settings.acoustics.lengths(resamples=True)))

    return Setup(
        splits=settings.files.splits(shared.FORMAT, _training(settings), _validation(settings)),
        derive=derive,
        needs=shared.needs(settings, AudioFormat(settings.acoustics.rate), settings.acoustics.spectrogram().bins),
        launch=Launch(
            ("bash", "train.sh", "{config}", str(settings.sampler.buckets.gpus)),
            inner_command=("torchrun", "train.py", "--c", "{config}", "--model", "my_voice"),
        ),
        resolved=reader.finish(),
        sampler=settings.sampler,
    )


def _swallowed(steps: Iterator[Step], then: str) -> Iterator[Step]:
    for step in steps:
        yield replace(step, then=then) if isinstance(step, Gate) and step.raises else step


def _loading(settings: shared.PhonemeSettings, batch_size: int) -> Iterator[Step]:
    bert, tokens = settings.variant.bert, pl.col("tokens")
    yield from shared.text_steps(settings, batch_size)
    if settings.speakers:
        yield damages(
            speakers.unknown_speaker(settings.speakers.table, "data.spk2id"),
            "The trainer learns them as speaker 0, with no warning.",
        )
    width = pl.when(pl.col("language") == "ZH").then(1024).otherwise(768)
    yield from shared.bert_steps(bert, width, "768 (1024 for ZH)", "bert")
    stale = features.stale(bert, shared.BERT_LENGTH, tokens, tokens != shared.BERT_LENGTH)
    yield crashes(stale, Crash("TypeError", AT_THE_ROW, says=r"get_bert\(\) missing 1 required"))
    yield from audio_steps.decoder_steps(audio_steps.NO_BACKEND)
    yield crashes(audio.non_finite_audio(), Crash("ParameterError", AT_THE_ROW, says="not finite everywhere"))
    yield audio_steps.too_short_to_pad(settings.acoustics, pl.col("seconds"))
    yield from audio_steps.spoken_text_steps()


def _training(settings: shared.PhonemeSettings) -> Iterator[Step]:
    batch_size, then = settings.sampler.buckets.batch_size, "It prints that, gives up the epoch, and starts the next."
    yield from shared.start_up(settings)
    nothing = batches.nothing_to_train("No row passes the text filter", "Cure what leaves the rows out.")
    yield crashes(as_whole(~USED.any(), nothing), _NO_LENGTHS)
    yield lambda state: None if state.rows.select(USED.any()).item() else halt(state)
    # It converts audio as it loads, but buckets it by the size that the file has before.
    yield from bucket_steps(settings.sampler)
    yield from _swallowed(_loading(settings, batch_size), then)
    yield from _swallowed(audio_steps.segment_steps(pl.col("spec_frames"), settings.acoustics, batch_size), then)
    yield MISALIGNED


def _validation(settings: shared.PhonemeSettings) -> Iterator[Step]:
    yield from shared.start_up(settings)
    yield crashes(splits.empty_validation(), _NO_LENGTHS)
    yield from _swallowed(
        _loading(settings, batch_size=1), "It prints that and starts over, so it never saves a checkpoint."
    )


def config_fit(config: Config) -> Fit:
    if not config.has("data.spk2id"):
        return Fit.NO
    return Fit.CERTAIN if config.has("model.n_layers_trans_flow") or config.has("num_tones") else Fit.RELATIVE


_LOADER = CheckpointLoader(
    reactions={**TAKES_WHAT_FITS, MisfitKind.SYMBOLS: replace(RESETS, effect="advice")},
    on_no_file=generators.NO_FILE,
)


def _checkpoints(context: Context, setup: Setup) -> CheckpointPlan:
    """Its pretrained model is downloaded at the start. A run's own checkpoints are then loaded over it."""
    expects = [generators.table(context, 219), generators.voices(context), *generators.generator(context)]
    if path := find.named(context) or context.resolve(context.given("pretrain_G")):
        return CheckpointPlan(pretrained=Start(path, _LOADER, tuple(expects)), keys=("pretrain_G",))
    folder = context.root / "logs" / context.config.path.parent.name if context.config else None
    return generators.in_folder(context, folder, generators.skipping_optimizer(context), expects)


MELOTTS = Trainer(
    name="melotts",
    title="MeloTTS",
    upstream="myshell-ai/MeloTTS",
    commit="2091453",
    setup=setup,
    checkpoints=_checkpoints,
    config_keys=Path(__file__).with_name("keys.json"),
    clip_lengths=shared.CLIP_LENGTHS,
    programs=("train.py", "melo/train.py"),
    detect=Detect(
        config=config_fit,
        data=lambda target, sample: shared.data_fit(target, sample, _VARIANT.raw_list),
        marks=("melo/train.sh", "init_downloads.py"),
        traces=r"melo(tts)?/",
    ),
)
