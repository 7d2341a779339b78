"""Style-Bert-VITS2 resumes from any G_*.pth in the model's folder, and else loads G_0.safetensors there."""

import os

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.shared import generators

_GOES_ON = kit.Reaction("damage", "The trainer only warns, and starts without these weights.")
_HALF_LOADED = kit.Reaction(
    "damage", "The trainer only warns, and leaves those layers and the discriminators untrained."
)
_PRETRAINED = kit.CheckpointLoader(
    weights=(), reactions={**kit.NOT_STRICT, **dict.fromkeys(kit.SIZES, _HALF_LOADED)}, on_error=_GOES_ON
)


def plan(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    is_extra = context.given("data.use_jp_extra")
    expects = (
        generators.voices(context),
        expect.symbols(generators.SYMBOLS, 112, "this version has"),
        expect.part(
            "enc_p.en_bert_proj.",
            not is_extra if isinstance(is_extra, bool) else None,
            "layer for English (JP-Extra has none)",
            f"data.use_jp_extra is {str(is_extra).lower()}",
        ),
        *generators.generator(context, generators.mels(context)),
    )
    resumes = generators.FORGIVING if context.given("train.skip_optimizer") else generators.RESUMES
    folder = next(filter(os.path.isdir, (home / "models" for home in find.homes(context, setup))), None)
    earlier, named = find.newest(folder, "G_*.pth"), find.named(context)
    resumed = kit.Start(earlier, resumes, expects) if earlier else None
    if named and named.suffix == ".pth":
        return kit.CheckpointPlan(resumed, kit.Start(named, resumes, expects))
    path = named or (folder / "G_0.safetensors" if folder else None)
    partners = find.discriminator_of(path) if path and not named else ()
    return kit.CheckpointPlan(resumed, kit.Start(path, _PRETRAINED, expects, partners) if path else None)
