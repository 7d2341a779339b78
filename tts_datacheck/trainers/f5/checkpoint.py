"""F5-TTS copies its pretrained model to ckpts/NAME, and loads the best that it then finds there."""

from dataclasses import replace
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.f5.project import F5Project

_TORCH = kit.CheckpointLoader(
    weights=("ema_model_state_dict",),
    reactions=kit.STRICT,
    objects=kit.Objects.REFUSED,
    objects_advice="Use a checkpoint that holds weights alone.",
)
_MODEL = "ema_model.transformer"


def plan(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    project = F5Project.read(kit.SettingsReader(context))
    folder = None if context.config else context.root / "ckpts" / project.name
    expects = _expects(context, project.vocabulary.size)

    def start(path: Path | None) -> kit.Start | None:
        is_bare = path and path.suffix == ".safetensors"
        return kit.Start(path, replace(_TORCH, weights=()) if is_bare else _TORCH, expects) if path else None

    earlier = find.newest(folder, "model_last.pt") or find.newest(folder, "model_*.pt")
    chosen = find.named(context) or context.resolve(context.given("pretrain"))
    return kit.CheckpointPlan(
        start(earlier), start(chosen or find.newest(folder, "pretrained_*")), keys=("pretrain", "exp_name")
    )


def _expects(context: kit.Context, tokens: int) -> tuple[kit.Expectation, ...]:
    """F5TTS_Base and F5TTS_v1_Base have the same tensors, so nothing tells them apart."""
    name = context.given("model.backbone", "DiT") if context.config else context.given("exp_name", "F5TTS_v1_Base")
    width = expect.number(context, "model.arch.dim") if context.config else 1024
    return (
        expect.model(f"{_MODEL}."),
        expect.symbols(f"{_MODEL}.text_embed.text_embed.weight", tokens, "the vocabulary has", spare=1),
        expect.part(f"{_MODEL}.layers.", name in ("E2TTS_Base", "UNetT"), "U-Net, as E2-TTS has", f"you train {name}"),
        expect.side(f"{_MODEL}.proj_out.weight", 1, width, "layers {} wide", f"those of {name} are"),
    )
