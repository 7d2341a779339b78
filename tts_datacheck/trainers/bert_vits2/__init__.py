"""Bert-VITS2."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.rules import audio, speakers, splits
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.bert_vits2 import bert_lists, launch
from tts_datacheck.trainers.checkpoints import expect, find, generators
from tts_datacheck.trainers.kit import Step, crashes, warns
from tts_datacheck.trainers.shared import audio_steps, caches, list_steps

_VARIANT = bert_lists.PARENT


def setup(context: kit.Context) -> kit.Setup:
    if raw := bert_lists.before_preprocessing(context, _VARIANT, launch.raw):
        return raw
    reader = kit.SettingsReader(context)
    settings = bert_lists.read_settings(
        reader, _VARIANT, no_discriminator="The trainer stops with {exception} in the first step's log."
    )
    scaled = reader.boolean("train.bf16_run", False)
    routes, stored = (_training(settings, scaled), _validation(settings)), kit.Caches((".spec.pt",))
    built = settings.build_setup(reader, *routes, kit.Launch(), caches=stored)
    return replace(built, launch=launch.training(context, find.subfolder(context, built, "models")))


def _loading(settings: bert_lists.PhonemeSettings, batch_size: int) -> Iterator[Step]:
    bert = settings.variant.bert
    yield from bert_lists.text_steps(settings, batch_size)
    if settings.speakers:
        yield crashes(speakers.unknown_speaker(settings.speakers.table, "data.spk2id"), kit.NO_SUCH_SPEAKER)
    yield from bert_lists.bert_steps(bert, pl.lit(1024), "1024", "bert_ori")
    yield from bert_lists.bert_length_steps(bert, batch_size)
    yield from bert_lists.clip_steps(settings.acoustics)


def _training(settings: bert_lists.PhonemeSettings, scaled: bool) -> Iterator[Step]:
    acoustics, buckets = settings.acoustics, settings.sampler.buckets
    yield from bert_lists.start_up(settings)
    yield from kit.bucket_steps(settings.sampler)
    yield from _loading(settings, buckets.batch_size)
    yield from settings.cache.steps(buckets.batch_size)
    yield from bert_lists.model_steps(acoustics, buckets.batch_size)
    for check in (audio.non_finite_audio(), caches.non_finite_cache()):
        yield from audio_steps.non_finite_steps(check, buckets, scaled, stochastic=True)


def _validation(settings: bert_lists.PhonemeSettings) -> Iterator[Step]:
    yield from bert_lists.start_up(settings)
    yield warns(splits.empty_validation(), "The trainer runs, but makes no previews.")
    yield from _loading(settings, batch_size=1)
    yield from settings.cache.wrong_content()


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    return bert_lists.data_fit(target, sample, _VARIANT.raw_list)


def config_fit(config: kit.Config) -> kit.Fit:
    if not config.has("data.spk2id") or config.has("model.n_layers_trans_flow") or config.has("num_tones"):
        return kit.Fit.NO
    return kit.Fit.CERTAIN if config.has("model.slm") or config.has("train.bf16_run") else kit.Fit.LIKELY


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    expects = [
        generators.expect_symbols(context, 112),
        generators.expect_speakers(context),
        expect.side(
            "enc_p.ja_bert_proj.weight", 1, 1024, "Japanese BERT features {found} wide", "this version's are 1024"
        ),
        *generators.expect_generator(context, generators.count_mels(context)),
    ]
    return generators.plan_in_folder(
        context, find.subfolder(context, setup, "models"), generators.choose_loader(context), expects
    )


BERT_VITS2 = kit.Trainer(
    name="bert-vits2",
    title="Bert-VITS2",
    upstream="fishaudio/Bert-VITS2",
    commit="8f7fbd8",
    releases=kit.Releases(("8f7fbd8", "2.3"), kit.in_git(_VARIANT.script)),
    setup=setup,
    keys_file=Path(__file__).with_name("bert-vits2.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(kit.NOT_JSON,),
    amount=replace(
        kit.Trainer.amount,
        start="Bert-VITS2's default_config.yml names the base model for 2.3, in Stardust_minus/Bert-VITS2 on OpenI.",
    ),
    clip_lengths=bert_lists.CLIP_LENGTHS,
    programs=_VARIANT.files(_VARIANT.script),
    detect=kit.Detect(
        config=config_fit,
        data=data_fit,
        data_keys=list_steps.LISTS,
        marks=("bert_gen.py", "default_config.yml"),
        traces="bert.vits",
    ),
)
