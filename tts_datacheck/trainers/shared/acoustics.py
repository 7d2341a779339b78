"""The audio and model settings that VITS handed down to its descendants."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import polars as pl

from tts_datacheck.config.read import MISSING
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Crash
from tts_datacheck.measure.audio.spectrogram import Spectrogram
from tts_datacheck.route.walk import AT_FIRST_ROW, AT_FIRST_STEP, AT_START, crashes, may_crash
from tts_datacheck.rules import config as rules
from tts_datacheck.trainers.settings import WRONG_TYPE, SettingsReader

TRAINING_KEYS: dict[str, Any] = {
    "train.log_interval": 200,
    "train.seed": 1234,
    "train.epochs": 10000,
    "train.learning_rate": 2e-4,
    "train.betas": [0.8, 0.99],
    "train.eps": 1e-9,
    "train.lr_decay": 0.999875,
    "train.c_mel": 45,
    "train.c_kl": 1.0,
    "model.use_spectral_norm": False,
}
# The model takes these as arguments without defaults.
_MODEL_KEYS: dict[str, Any] = {
    "model.inter_channels": 192,
    "model.hidden_channels": 192,
    "model.filter_channels": 768,
    "model.n_heads": 2,
    "model.n_layers": 6,
    "model.kernel_size": 3,
    "model.p_dropout": 0.1,
    "model.resblock": "1",
    "model.resblock_kernel_sizes": [3, 7, 11],
    "model.resblock_dilation_sizes": [[1, 3, 5]] * 3,
    "model.upsample_initial_channel": 512,
}
_NO_ARGUMENT = Crash("TypeError", AT_START, says=r"__init__\(\) missing \d+ required positional")
# The config's own faults name only the exception, and `explain` needs its place.
NOT_JSON = may_crash(rules.config_syntax, Crash("JSONDecodeError", AT_START, inside=r"get_hparams\w*"))
_SIZE_MISMATCH = Crash(
    "RuntimeError", AT_FIRST_STEP, says=r"size of tensor a .* must match", inside="train_and_evaluate"
)


@dataclass(frozen=True)
class Acoustics:
    rate: int
    hop: int
    fft: int
    window: int
    segment: int
    divisor: float = 32768.0
    mels: int = 80
    lowest: float = 0.0
    highest: float | None = None

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.rate

    @property
    def segment_frames(self) -> int:
        return self.segment // self.hop

    def spectrogram(self, mel: bool = False) -> Spectrogram:
        return Spectrogram(
            self.rate, self.fft, self.hop, self.window, self.mels if mel else None, self.lowest, self.highest
        )

    def lengths(self, resamples: bool = False, bytes_per_sample: int = 2) -> dict[str, pl.Expr]:
        """The two lengths of a clip: the model's, and the sampler's guess from the file's size."""
        samples = resampled(self.rate) if resamples else pl.col("samples")
        return {
            "spec_frames": self.spectrogram().frames(samples).clip(0),
            "sampler_length": pl.col("bytes") // (bytes_per_sample * self.hop),
        }


def resampled(rate: int) -> pl.Expr:
    """The number of samples at another rate, rounded up as librosa does."""
    return (pl.col("samples") * rate + pl.col("rate") - 1) // pl.col("rate")


def read_acoustics(
    reader: SettingsReader,
    usual: Acoustics,
    wrong_rate: str = "TypeError",
    rate_key: str = "data.sampling_rate",
    training_keys: Mapping[str, Any] = TRAINING_KEYS,
) -> Acoustics:
    """`usual` has the values of the trainer's own template."""
    rate = reader.number(rate_key, usual.rate, least=1, raises=Crash(wrong_rate, AT_FIRST_ROW))
    highest = reader.value("data.mel_fmax", None, shown=False)
    acoustics = Acoustics(
        rate=int(rate),
        hop=reader.integer("data.hop_length", usual.hop),
        fft=reader.integer("data.filter_length", usual.fft),
        window=reader.integer("data.win_length", usual.window),
        segment=reader.integer("train.segment_size", usual.segment),
        divisor=reader.number("data.max_wav_value", usual.divisor),
        mels=reader.integer("data.n_mel_channels", usual.mels),
        lowest=reader.number("data.mel_fmin", 0.0, least=0),
        highest=highest if type(highest) in (int, float) and 0 < highest < 1e7 else None,
    )
    reader.require(training_keys)
    reader.require(_MODEL_KEYS, _NO_ARGUMENT)
    _check_transform(reader, acoustics)
    _check_upsampling(reader, acoustics.hop)
    return acoustics


def _check_transform(reader: SettingsReader, acoustics: Acoustics) -> None:
    whole_frames = max(acoustics.segment_frames, 1) * acoustics.hop
    must, is_ragged = "a multiple of the hop length", acoustics.segment != whole_frames
    reader.refuse(
        _SIZE_MISMATCH, "train.segment_size", acoustics.segment, must, is_ragged, whole_frames, limit=acoustics.hop
    )
    raises = Crash("RuntimeError", AT_FIRST_STEP, says="win_length <= n_fft")
    window, fft = acoustics.window, acoustics.fft
    reader.refuse(raises, "data.win_length", window, "at most filter_length", window > fft, fft, limit=fft)
    hop = acoustics.hop
    check = rules.inconsistent_keys(
        Message("filter_length ({fft}) less hop_length ({hop}) must be an even number, 0 or more", fft=fft, hop=hop),
        "Use a pair such as 1024 and 256.",
        (fft - hop) % 2 == 1 or fft < hop,
        keys=("data.filter_length", "data.hop_length"),
    )
    reader.add(crashes(check, _SIZE_MISMATCH), "data.filter_length")


def _check_upsampling(reader: SettingsReader, hop: int) -> None:
    keys = ("model.upsample_rates", "model.upsample_kernel_sizes")
    reader.require(dict.fromkeys(keys, MISSING), _NO_ARGUMENT)
    rates, kernels = (reader.config.get(key) if reader.config else None for key in keys)
    for key, sizes in zip(keys, (rates, kernels), strict=True):
        if sizes is not None and not _are_sizes(sizes):
            reader.refuse(
                Crash("TypeError", AT_START, says=WRONG_TYPE.says), key, sizes, "a list of whole numbers above 0"
            )
    factor = math.prod(rates) * _inverse_stft_factor(reader) if _are_sizes(rates) else hop
    summary = Message(
        "The decoder upsamples {factor} times (model.upsample_rates), but data.hop_length is {hop}",
        factor=factor,
        hop=hop,
    )
    advice = Message(
        "Either set hop_length to {factor}, or use upsample_rates whose product is {hop}.", factor=factor, hop=hop
    )
    check = replace(
        rules.inconsistent_keys(summary, advice, factor != hop, keys=("model.upsample_rates", "data.hop_length")),
        general="The product of model.upsample_rates must equal data.hop_length",
    )
    reader.add(crashes(check, _SIZE_MISMATCH), keys[0])
    if _are_sizes(rates) and _are_sizes(kernels):
        fitting = [kernel + (kernel - rate) % 2 for rate, kernel in zip(rates, kernels, strict=False)]
        must = "made of sizes that each exceed their upsample rate by an even number"
        reader.refuse(_SIZE_MISMATCH, keys[1], kernels, must, fitting != kernels[: len(fitting)], fitting)


def _are_sizes(value: object) -> TypeGuard[list[int]]:
    return (
        isinstance(value, list)
        and 0 < len(value) < 20
        and all(type(size) is int and 0 < size < 2**16 for size in value)
    )


def _inverse_stft_factor(reader: SettingsReader) -> int:
    """Forks with an iSTFT decoder do part of the upsampling there, and part by joining bands."""
    model = reader.config.get("model", {}) if reader.config else {}
    bands = model.get("subbands") if model.get("mb_istft_vits") or model.get("ms_istft_vits") else 1
    sizes: object = [model.get("gen_istft_hop_size"), bands]
    return (
        math.prod(sizes)
        if _are_sizes(sizes) and any(value is True for key, value in model.items() if "istft" in str(key))
        else 1
    )
