"""DDSP-SVC loads model_N.pt from env.expdir, and model_0.pt if it sees any other .pt there."""

from collections.abc import Iterator

from tts_datacheck.measure.tensors.checkpoints import read_number
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find

_CONTROL = "ddsp_model.unit2ctrl"
_LOADER = kit.CheckpointLoader(
    needs=("global_step",),
    reactions={
        **kit.NOT_STRICT,
        kit.MisfitKind.ABSENT: kit.NEW_SPEAKERS,
        kit.MisfitKind.EXTRA: kit.NEW_SPEAKERS,
        kit.MisfitKind.SETTING: kit.Reaction(
            "damage", "The synthesiser silently takes the checkpoint's value, unlike the data."
        ),
    },
    with_optimizer=dict.fromkeys(kit.PARTS, kit.Reaction("crash", "The optimizer does not fit either.", "ValueError")),
)


def plan(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    folder = context.resolve(context.given("env.expdir"))
    earlier = find.newest(folder, "model_[0-9]*.pt")
    if folder and not earlier and find.newest(folder, "**/*.pt"):
        earlier = folder / "model_0.pt"
    path = find.named(context) or earlier
    expects = (
        expect.model("ddsp_model.", "reflow_model."),
        expect.width(context, f"{_CONTROL}.stack.0.weight", 1, "data.encoder_out_channels", "features {} wide"),
        expect.speakers(f"{_CONTROL}.spk_embed.weight", expect.number(context, "model.n_spk"), "model.n_spk", fewest=2),
        expect.width(context, "ddsp_model.window", 0, "model.win_length"),
        expect.width(context, "reflow_model.velocity_fn.input_projection.weight", 0, "model.n_chans"),
        _buffer(context, "sampling_rate", "{} Hz"),
        _buffer(context, "block_size", "a hop of {}"),
    )
    is_reflow = context.given("model.type", "RectifiedFlow") == "RectifiedFlow"
    return kit.CheckpointPlan(pretrained=kit.Start(path, _LOADER, expects if is_reflow else ()) if path else None)


@kit.expectation
def _buffer(weights: kit.Weights, context: kit.Context, name: str, noun: str) -> Iterator[kit.Misfit]:
    """The model keeps these settings as tensors, so loading replaces them."""
    found = read_number(weights.path, weights.file.get("model", f"ddsp_model.{name}"))
    yield from expect.other_setting(found, expect.number(context, f"data.{name}"), noun, f"data.{name}")
