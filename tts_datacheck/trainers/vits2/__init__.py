"""VITS2. It differs from VITS in its config, and in a multi-speaker loader that hides faults."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.route.samplers import LENGTH, borrow_lengths
from tts_datacheck.rules import audio, batches, config
from tts_datacheck.trainers import kit, vits
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.shared import list_steps
from tts_datacheck.trainers.vits.cleaners import STOCK_CLEANERS

_MEL_POSTERIOR = "model.use_mel_posterior_encoder"
_FLOWS = ("pre_conv", "pre_conv2", "fft", "mono_layer_inter_residual", "mono_layer_post_residual")
_DISCRIMINATORS = ("dur_disc_1", "dur_disc_2")
_NO_SUCH_CHOICE = Crash("AssertionError", AT_START, says="_type must be one of")
_WRONG_CHANNELS = Crash("RuntimeError", kit.AT_FIRST_STEP, says=r"expected input.* to have 80 channels")


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context)
    mel = (
        reader.value(_MEL_POSTERIOR, bool(context.config and context.config.get("data.use_mel_posterior_encoder"))) == 1
    )
    settings = vits.read_settings(reader, (*STOCK_CLEANERS, "english_cleaners3"), skips_unknown=True, mel=mel)
    _check_model(reader, settings, mel)
    if settings.script == vits.SINGLE:
        validation = chain(vits.start_up(settings), vits.validation_steps(settings))
        return vits.with_routes(reader, settings, vits.training(settings), validation)
    shortest = reader.integer("data.min_audio_len", 8192, required=False, least=0) // settings.acoustics.hop
    validation = chain(_forgiving_start_up(settings), vits.validation_steps(settings))
    return vits.with_routes(reader, settings, _multi_speaker_training(settings, shortest), validation)


def _check_model(reader: kit.SettingsReader, settings: vits.VitsSettings, mel: bool) -> None:
    key, mels = "data.n_mel_channels", settings.acoustics.mels
    reader.refuse(_WRONG_CHANNELS, key, mels, "80 with the mel posterior encoder", mel and mels != 80, 80)
    _require_choice(reader, "model.transformer_flow_type", _FLOWS, reader.peek("model.use_transformer_flows") == 1)
    conditioned = reader.peek("model.use_spk_conditioned_encoder", False) == 1
    if settings.script == vits.MULTI:
        key = "model.use_spk_conditioned_encoder"
        raises = Crash("ValueError", AT_START, says="n_speakers must be > 0")
        reader.refuse(raises, key, True, "false when n_speakers is 0", conditioned and settings.n_speakers == 0, False)
    elif reader.peek("model.use_duration_discriminator", False) == 1:
        _require_choice(reader, "model.duration_discriminator_type", _DISCRIMINATORS)
        if reader.integer("data.n_speakers", 0, least=0):
            reader.require({"model.gin_channels": 0})


def _require_choice(reader: kit.SettingsReader, key: str, choices: tuple[str, ...], is_used: bool = True) -> None:
    value = reader.value(key, choices[0]) if is_used else choices[0]
    check = config.wrong_value(
        key, value, Message("one of {choices}", choices=", ".join(choices)), value not in choices
    )
    general = "The key that it names must be one of those values"
    reader.add(crashes(replace(check, general=general), _NO_SUCH_CHOICE), key)


def _forgiving_start_up(settings: vits.VitsSettings) -> Iterator[Step]:
    yield from list_steps.column_steps(settings.layout, list_steps.crash_with(list_steps.UNPACKING), vits.COLUMNS_HINT)
    yield from list_steps.path_steps(settings.layout, list_steps.skips)
    yield list_steps.NO_JUNK
    yield drops(audio.missing_audio())
    yield drops(only(pl.col("state").is_in(["folder", "special"]), audio.unreadable_audio()))
    yield from settings.limits.steps()


def _multi_speaker_training(settings: vits.VitsSettings, shortest: int) -> Iterator[Step]:
    own, buckets = pl.col("own_length"), settings.sampler.buckets
    yield from _forgiving_start_up(settings)
    yield borrow_lengths(shortest > LENGTH)
    yield damages(
        batches.shifts_lengths(pl.col("shifts")), "Later rows are batched by a neighbour's length, or not at all."
    )
    lost = LENGTH.is_null() | ~buckets.holds(LENGTH)
    yield drops(batches.lost_to_shift(lost & buckets.holds(own) & (own >= shortest)), fate="unbucketed")
    too_short = batches.under_seconds(
        own * settings.sampler.frame_seconds,
        shortest * settings.sampler.frame_seconds,
        "Clips are under {seconds:.3g} s, the config's min_audio_len",
    )
    yield drops(only(lost, too_short), fate="unbucketed")
    yield from kit.bucket_steps(settings.sampler, own, lost)
    yield from vits.learning_steps(settings)


def _has_own_keys(settings: kit.Config) -> bool:
    return any(map(settings.has, vits.VITS2_KEYS))


def config_fit(settings: kit.Config) -> kit.Fit:
    if settings.has("data.spk2id") or settings.has("data.use_jp_extra"):
        return kit.Fit.NO
    if not (settings.has("data.text_cleaners") or _has_own_keys(settings)):
        return kit.Fit.NO
    return (
        kit.Fit.CERTAIN
        if _has_own_keys(settings) and not settings.has("model.gen_istft_hop_size")
        else kit.Fit.RELATIVE
    )


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    return kit.Fit.RELATIVE.when(kit.mostly(sample, lambda row: len(row) in (2, 3)))


def _first_config(corpus: kit.Corpus) -> dict[str, Any]:
    values = vits.first_config(corpus)
    values["data"] |= {"use_mel_posterior_encoder": True, "add_blank": False}
    values["model"] |= {
        "use_mel_posterior_encoder": True,
        "use_transformer_flows": True,
        "transformer_flow_type": "pre_conv",
        "use_spk_conditioned_encoder": corpus.speakers > 1,
        "use_noise_scaled_mas": True,
        "use_duration_discriminator": True,
    }
    return values


VITS2 = kit.Trainer(
    name="vits2",
    title="VITS2",
    upstream="p0p4k/vits2_pytorch",
    commit="1f4f379",
    releases=kit.Releases(("1f4f379",), kit.in_git(vits.SINGLE, vits.MULTI)),
    setup=setup,
    keys_file=Path(__file__).with_name("vits2.keys.json"),
    checkpoints=vits.VITS.checkpoints,
    other_gates=vits.VITS.other_gates,
    amount=replace(
        vits.VITS.amount,
        start="VITS2's README links to the checkpoint LJSpeech-no-sdp, which comes with its own config.",
    ),
    programs=(vits.SINGLE, vits.MULTI),
    detect=kit.Detect(
        config=config_fit,
        data=data_fit,
        data_keys=list_steps.LISTS,
        marks=("configs/vits2_ljs_base.json", "configs/vits2_vctk_base.json", "preprocess_audio.py"),
    ),
    scripts=(vits.SINGLE, vits.MULTI),
    takes_phonemes=True,
    first_config=_first_config,
)
