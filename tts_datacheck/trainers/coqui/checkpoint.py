"""Coqui's VITS, which starts from --restore_path, and XTTS, whose config names its files."""

from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.core.messages import Message
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.generators import HOPS
from tts_datacheck.trainers.coqui.dataset import RESTORE

# Coqui tells torch of its own classes, so objects in its checkpoints are no fault.
_RESTORED = kit.CheckpointLoader(needs=("step", "epoch"), reactions=kit.TAKES_WHAT_FITS, objects=kit.Objects.LOADED)
_XTTS = kit.CheckpointLoader(reactions=kit.NOT_STRICT, objects=kit.Objects.LOADED)
_SCRAMBLED = kit.Reaction("damage", "The trainer loads it with no warning, and each letter gets another's sound.")
_SPEAKERS, _KERNELS = "model_args.num_speakers", "model_args.upsample_kernel_sizes_decoder"


def to_restore(context: kit.Context) -> Path | None:
    """A config that a run has saved names the file that it once restored, which the trainer does not read again."""
    given = context.options.settings.get(RESTORE) if context.given("github_branch") else context.given(RESTORE)
    return find.named(context) or context.resolve(given)


def vits(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    path = to_restore(context)
    if path is None:
        return kit.CheckpointPlan()
    rate, hop = (
        context.options.sample_rate or expect.number(context, "audio.sample_rate"),
        expect.number(context, "audio.hop_length"),
    )
    count = setup.vocabulary_size if context.config else None
    expects = (
        expect.model("text_encoder.", "waveform_decoder."),
        expect.symbols("text_encoder.emb.weight", count, Message("the config has {count}", count=count)),
        expect.spectrum("posterior_encoder.pre.weight", expect.number(context, "audio.fft_size"), "audio.fft_size"),
        expect.upsampling(
            "waveform_decoder.ups",
            context.given(_KERNELS),
            _KERNELS,
            Message("a hop of {hop}", hop=hop) if hop else "",
            HOPS,
        ),
        expect.width(context, "text_encoder.emb.weight", 1, "model_args.hidden_channels"),
        expect.speakers("emb_g.weight", expect.number(context, _SPEAKERS) or None, _SPEAKERS),
        expect.recorded(("config", "audio", "sample_rate"), rate, "{found} Hz", "audio.sample_rate"),
        expect.recorded(("config", "audio", "hop_length"), hop, "a hop of {found}", "audio.hop_length"),
        _same_letters(context),
    )
    return kit.CheckpointPlan(pretrained=_RESTORED.start(path, expects), keys=(RESTORE,))


@kit.expectation
def _same_letters(weights: kit.Weights, context: kit.Context) -> Iterator[kit.Misfit]:
    """Two tables of one size load into each other."""
    saved, own = weights.file.get("config", "characters", "characters"), context.given("characters.characters")
    if isinstance(saved, str) and isinstance(own, str) and len(saved) == len(own) and set(saved) != set(own):
        difference = Message(
            "The checkpoint {name} has other characters than the config, though both have {count}",
            name=weights.name,
            count=len(own),
        )
        advice = "Copy `characters` from the checkpoint's config."
        yield kit.Misfit(kit.MisfitKind.SETTING, difference, advice, _SCRAMBLED)


def xtts(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """The trainer's own module says if a file of the release is absent."""
    configured = (context.resolve(context.given(f"model_args.{name}_checkpoint")) for name in ("xtts", "dvae"))
    model, dvae = map(find.existing, configured)
    path, tokens = find.named(context) or model, setup.vocabulary_size
    expects = (
        expect.model("gpt.", "xtts.gpt."),
        *(item for prefix in ("gpt", "xtts.gpt") for item in _gpt(context, prefix, tokens)),
    )
    return kit.CheckpointPlan(pretrained=_XTTS.start(path, expects, dvae))


def _gpt(context: kit.Context, prefix: str, tokens: int | None) -> Iterator[kit.Expectation]:
    yield expect.symbols(f"{prefix}.text_embedding.weight", tokens, Message("vocab.json has {tokens}", tokens=tokens))
    yield expect.width(
        context,
        f"{prefix}.mel_embedding.weight",
        0,
        "model_args.gpt_num_audio_tokens",
        "{found} audio tokens (v2 has 1026)",
    )
