"""StyleTTS2. A checkpoint holds one state dict for each network."""

from collections.abc import Iterator

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find

_UNLOADED = kit.Reaction("damage", 'The trainer prints "loaded", and leaves those layers with random weights.')
_LOADER = kit.CheckpointLoader(
    weights=("net",), reactions={**kit.NOT_STRICT, kit.MisfitKind.ALIEN: _UNLOADED, kit.MisfitKind.ABSENT: _UNLOADED}
)
_SYMBOLS, _DECODER = "text_encoder.embedding.weight", "model_params.decoder"


def plan(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    is_first = setup.script == "train_first.py"
    path = context.resolve(context.given("pretrained_model"))
    if not is_first and not (path and context.given("second_stage_load_pretrained")):
        folder, name = context.resolve(context.given("log_dir")), context.given("first_stage_path")
        path = folder / name if folder and name and isinstance(name, str) else None
    kernels = f"{_DECODER}.upsample_kernel_sizes"
    expects: tuple[kit.Expectation, ...] = (
        expect.model("text_encoder.", "decoder."),
        expect.symbols(_SYMBOLS, expect.number(context, "model_params.n_token"), "model_params.n_token is"),
        expect.width(context, _SYMBOLS, 1, "model_params.hidden_dim"),
        expect.width(context, "style_encoder.unshared.weight", 0, "model_params.style_dim"),
        expect.upsampling(
            "decoder.generator.ups",
            context.given(kernels),
            kernels,
            str(context.given(f"{_DECODER}.type", "")),
            {(20, 12): "istftnet", (20, 10, 6, 4): "hifigan"},
        ),
        *(() if is_first else (_saved_in_parallel,)),
        _speakers(context.given("model_params.multispeaker")),
    )
    path = find.named(context) or path
    return kit.CheckpointPlan(pretrained=kit.Start(path, _LOADER, expects) if path else None)


def _saved_in_parallel(weights: kit.Weights) -> Iterator[kit.Misfit]:
    """The later scripts wrap each network in DataParallel before they load it, and never compare the names."""
    names = weights.file.shapes("net", "text_encoder")
    if names and not any(name.startswith("module.") for name in names):
        yield kit.Misfit(
            kit.MisfitKind.ALIEN,
            'was saved by the first stage on one GPU, so its names lack the "module." that this script looks for',
            'In load_checkpoint of models.py, put "module." before each name of a network that is wrapped.',
        )


@kit.expectation
def _speakers(weights: kit.Weights, several: object) -> Iterator[kit.Misfit]:
    """Only the style diffusion differs, and the first stage does not train that."""
    block = "diffusion.unet.blocks.0.attention.norm."
    if isinstance(several, bool) and weights.has(block) and weights.has(f"{block}fc.") != several:
        made_for = "one speaker" if several else "several speakers"
        difference = f"was made for {made_for}, but model_params.multispeaker is {str(several).lower()}"
        yield kit.Misfit(kit.MisfitKind.ABSENT, difference)
