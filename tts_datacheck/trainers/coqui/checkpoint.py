"""Coqui's VITS, which starts from --restore_path, and XTTS, whose config names its files."""

from collections.abc import Iterator

from tts_datacheck.formats.context import Context
from tts_datacheck.trainers.base import Setup
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import (
    NOT_STRICT,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
    Expectation,
    Misfit,
    MisfitKind,
    Objects,
    Reaction,
    Start,
    Weights,
    expectation,
)
from tts_datacheck.trainers.checkpoints.expect import number
from tts_datacheck.trainers.coqui.characters import Characters
from tts_datacheck.trainers.coqui.xtts_tokens import KEY as TOKENIZER
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps.generators import HOPS

# Coqui tells torch of its own classes, so objects in its checkpoints are no fault.
_RESTORED = CheckpointLoader(needs=("step", "epoch"), reactions=TAKES_WHAT_FITS, objects=Objects.LOADED)
_XTTS = CheckpointLoader(reactions=NOT_STRICT, objects=Objects.LOADED)
_SCRAMBLED = Reaction("damage", "The trainer loads it with no warning, and each letter gets another's sound.")
_RESTORE, _SPEAKERS, _KERNELS = "restore_path", "model_args.num_speakers", "model_args.upsample_kernel_sizes_decoder"


def vits(context: Context, setup: Setup) -> CheckpointPlan:
    """A config that a run has saved names the file that it once restored, which the trainer does not read again."""
    path = find.named(context) or context.resolve(context.options.settings.get(_RESTORE))
    if path is None:
        return CheckpointPlan()
    vocabulary = Characters.read(SettingsReader(context), "").vocabulary if context.config else None
    rate, hop = context.options.sample_rate or number(context, "audio.sample_rate"), number(context, "audio.hop_length")
    expects = (
        expect.model("text_encoder.", "waveform_decoder."),
        expect.symbols("text_encoder.emb.weight", len(vocabulary) if vocabulary else None, "the config has"),
        expect.spectrum("posterior_encoder.pre.weight", number(context, "audio.fft_size"), "audio.fft_size"),
        expect.upsampling(
            "waveform_decoder.ups", context.given(_KERNELS), _KERNELS, f"a hop of {hop}" if hop else "", HOPS
        ),
        expect.width(context, "text_encoder.emb.weight", 1, "model_args.hidden_channels"),
        expect.speakers("emb_g.weight", number(context, _SPEAKERS) or None, _SPEAKERS),
        expect.recorded(("config", "audio", "sample_rate"), rate, "{} Hz", "audio.sample_rate"),
        expect.recorded(("config", "audio", "hop_length"), hop, "a hop of {}", "audio.hop_length"),
        _same_letters(context),
    )
    return CheckpointPlan(pretrained=Start(path, _RESTORED, expects), keys=(_RESTORE,))


@expectation
def _same_letters(weights: Weights, context: Context) -> Iterator[Misfit]:
    """Two tables of one size load into each other."""
    saved, own = weights.file.get("config", "characters", "characters"), context.given("characters.characters")
    if isinstance(saved, str) and isinstance(own, str) and len(saved) == len(own) and set(saved) != set(own):
        difference = f"has other characters than the config, though both have {len(own)}"
        yield Misfit(MisfitKind.SETTING, difference, "Copy `characters` from the checkpoint's config.", _SCRAMBLED)


def xtts(context: Context, setup: Setup) -> CheckpointPlan:
    """The trainer's own module says if a file of the release is absent."""
    configured = (context.resolve(context.given(f"model_args.{name}_checkpoint")) for name in ("xtts", "dvae"))
    model, dvae = (find.existing([path] if path else []) for path in configured)
    path, tokens = find.named(context) or model, _token_count(context)
    expects = (
        expect.model("gpt.", "xtts.gpt."),
        *(expectation for prefix in ("gpt", "xtts.gpt") for expectation in _gpt(context, prefix, tokens)),
    )
    return CheckpointPlan(pretrained=Start(path, _XTTS, expects, (dvae,) if dvae else ()) if path else None)


def _gpt(context: Context, prefix: str, tokens: int | None) -> Iterator[Expectation]:
    yield expect.symbols(f"{prefix}.text_embedding.weight", tokens, "vocab.json has")
    yield expect.width(
        context, f"{prefix}.mel_embedding.weight", 0, "model_args.gpt_num_audio_tokens", "{} audio tokens (v2 has 1026)"
    )


def _token_count(context: Context) -> int | None:
    from tokenizers import Tokenizer

    path = find.existing(filter(None, [context.resolve(context.given(TOKENIZER))]))
    try:
        return max(Tokenizer.from_buffer(path.read_bytes()).get_vocab().values()) + 1 if path else None
    except (OSError, ValueError):
        return None
