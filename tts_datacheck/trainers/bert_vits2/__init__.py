"""Bert-VITS2."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import Config
from tts_datacheck.core.results import Crash
from tts_datacheck.formats.context import Context
from tts_datacheck.route.moments import AT_THE_ROW
from tts_datacheck.route.walk import Step, crashes, warns
from tts_datacheck.rules import audio, speakers, splits
from tts_datacheck.trainers import style_bert_vits2
from tts_datacheck.trainers.base import Detect, Fit, Launch, Setup, Trainer
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import CheckpointPlan
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps import audio as audio_steps
from tts_datacheck.trainers.steps import caches, generators
from tts_datacheck.trainers.steps import phoneme_lists as shared
from tts_datacheck.trainers.steps.buckets import bucket_steps

_VARIANT = shared.PARENT
_NO_SUCH_SPEAKER = Crash(
    "AttributeError", AT_THE_ROW, says="'HParams' object has no attribute", inside="utils.py:__getitem__"
)


def setup(context: Context) -> Setup:
    if raw := shared.before_preprocessing(context, _VARIANT):
        return raw
    reader = SettingsReader(context)
    settings = shared.read_settings(reader, _VARIANT, no_discriminator="in the first step's log")
    scaled = reader.boolean("train.bf16_run", False)
    return Setup(
        splits=settings.files.splits(shared.FORMAT, _training(settings, scaled), _validation(settings)),
        derive=settings.derive,
        needs=shared.needs(settings, audio_steps.format_for(settings.acoustics)),
        launch=Launch(("python", "train_ms.py", "-c", "{config}")),
        resolved=reader.finish(),
        sampler=settings.sampler,
    )


def _loading(settings: shared.PhonemeSettings, batch_size: int) -> Iterator[Step]:
    bert = settings.variant.bert
    yield from shared.text_steps(settings, batch_size)
    if settings.speakers:
        yield crashes(speakers.unknown_speaker(settings.speakers.table, "data.spk2id"), _NO_SUCH_SPEAKER)
    yield from shared.bert_steps(bert, pl.lit(1024), "1024", "bert_ori")
    yield from shared.bert_length_steps(bert, batch_size)
    yield from shared.clip_steps(settings.acoustics)


def _training(settings: shared.PhonemeSettings, scaled: bool) -> Iterator[Step]:
    acoustics, buckets = settings.acoustics, settings.sampler.buckets
    yield from shared.start_up(settings)
    yield from bucket_steps(settings.sampler)
    yield from _loading(settings, buckets.batch_size)
    yield from settings.cache.steps(buckets.batch_size)
    yield from shared.model_steps(acoustics, buckets.batch_size)
    for check in (audio.non_finite_audio(), caches.non_finite_cache()):
        yield from audio_steps.non_finite_steps(check, buckets, scaled, stochastic=True)


def _validation(settings: shared.PhonemeSettings) -> Iterator[Step]:
    yield from shared.start_up(settings)
    yield warns(splits.empty_validation(), "The trainer runs, but makes no previews.")
    yield from _loading(settings, batch_size=1)
    yield from settings.cache.wrong_content()


def data_fit(target: Path, sample: list[list[str]]) -> Fit:
    return Fit.NO if style_bert_vits2.data_fit(target, sample) else shared.data_fit(target, sample, _VARIANT.raw_list)


def config_fit(config: Config) -> Fit:
    if style_bert_vits2.STYLE_BERT_VITS2.detect.config_fit(config):
        return Fit.NO
    if not config.has("data.spk2id") or config.has("model.n_layers_trans_flow") or config.has("num_tones"):
        return Fit.NO
    return Fit.CERTAIN if config.has("model.slm") or config.has("train.bf16_run") else Fit.LIKELY


def _checkpoints(context: Context, setup: Setup) -> CheckpointPlan:
    folders = (home / "models" for home in find.homes(context, setup))
    expects = [
        generators.table(context, 112),
        generators.voices(context),
        expect.side("enc_p.ja_bert_proj.weight", 1, 1024, "Japanese BERT features {} wide", "this version's are"),
        *generators.generator(context, generators.mels(context)),
    ]
    return generators.in_folder(
        context, next(filter(os.path.isdir, folders), None), generators.skipping_optimizer(context), expects
    )


BERT_VITS2 = Trainer(
    name="bert-vits2",
    title="Bert-VITS2",
    upstream="fishaudio/Bert-VITS2",
    commit="8f7fbd8",
    setup=setup,
    checkpoints=_checkpoints,
    config_keys=Path(__file__).with_name("keys.json"),
    clip_lengths=shared.CLIP_LENGTHS,
    programs=_VARIANT.files(_VARIANT.script),
    detect=Detect(
        config=config_fit,
        data=data_fit,
        marks=("bert_gen.py", "default_config.yml"),
        traces="bert.vits",
    ),
)
