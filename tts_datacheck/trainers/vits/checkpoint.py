"""VITS and VITS2 resume from the G_*.pth in the run's folder, and hide any error in that."""

from collections.abc import Iterator

from tts_datacheck.core.messages import Message
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, generators, runs

_HALF_LOADED = kit.Reaction(
    "damage", "The trainer hides the error, and starts at epoch 1 with those layers and the discriminator untrained."
)
_VITS = kit.CheckpointLoader(
    needs=generators.COUNTERS,
    needs_filled=("optimizer",),
    reactions={**dict.fromkeys(kit.PARTS, generators.STARTS_OVER), **dict.fromkeys(kit.SIZES, _HALF_LOADED)},
    with_optimizer=generators.OPTIMIZER_FIRST,
    on_error=generators.STARTS_OVER,
)


def plan(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    expects = [
        generators.expect_symbols(context, 178, context.given("symbols")),
        *generators.expect_generator(context, generators.count_mels(context)),
        _layout(context),
    ]
    if setup.script == "train_ms.py":
        expects.append(generators.expect_speakers(context, fewest=2))
    elif context.config:
        expects.append(expect.speakers(generators.SPEAKERS, 1, "the number of speakers of train.py", fewest=2))
    return generators.plan_in_folder(context, runs.in_logs(context), _VITS, expects)


@kit.expectation
def _layout(weights: kit.Weights, context: kit.Context) -> Iterator[kit.Misfit]:
    """Settings that change the number of parameters, on which the optimizer fails before any size is compared."""
    sdp, flows = context.given("model.use_sdp", True), context.given("model.use_transformer_flows")
    layers = expect.number(context, "model.n_layers")
    if isinstance(sdp, bool) and weights.has("dp."):
        setting = expect.describe_setting("model.use_sdp", str(sdp).lower())
        yield from expect.part("dp.flows.", sdp, "stochastic duration predictor", setting)(weights)
    attends = any(name.startswith("flow.") and "attn_layers." in name for name in weights.shapes)
    if isinstance(flows, bool) and weights.has("flow.") and attends != flows:
        difference = Message(
            "The checkpoint {name} has transformers in its flows, but model.use_transformer_flows is false",
            name=weights.name,
        )
        if flows:
            difference = Message(
                "The checkpoint {name} has no transformers in its flows, but model.use_transformer_flows is true",
                name=weights.name,
            )
        yield kit.Misfit(kit.MisfitKind.ABSENT if flows else kit.MisfitKind.EXTRA, difference)
    depth = len(expect.kernels_of(weights, "enc_p.encoder.ffn_layers", "conv_1.weight"))
    if depth and layers and depth != layers:
        difference = Message(
            "The checkpoint {name} has a text encoder of {depth} layers, but model.n_layers is {layers}",
            name=weights.name,
            depth=depth,
            layers=layers,
        )
        yield kit.Misfit(kit.MisfitKind.ABSENT if depth < layers else kit.MisfitKind.EXTRA, difference)
