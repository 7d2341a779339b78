"""RVC, and Applio, which descends from it."""

import re
from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.formats.context import Context
from tts_datacheck.trainers.base import Setup
from tts_datacheck.trainers.checkpoints import expect, find, vits
from tts_datacheck.trainers.checkpoints.base import (
    PARTS,
    SIZES,
    STALE_OPTIMIZER,
    STRICT,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
    Expectation,
    Objects,
    Reaction,
    Start,
)
from tts_datacheck.trainers.checkpoints.expect import number

_RATES = {
    (20, 12, 4, 4): "24000 Hz",
    (20, 16, 4, 4): "32000 Hz",
    (16, 16, 4, 4): "40000 Hz",
    (24, 20, 4, 4): "48000 Hz",
    (16, 16, 4, 4, 4): "version 1 at 32000 or 48000 Hz",
}
_FEATURES = "enc_p.emb_phone.weight"
BACK_TO_PRETRAINED = Reaction(
    "damage", "The trainer hides the error, and starts again at epoch 1, from its pretrained model if it has one."
)
_PRETRAINED = CheckpointLoader(reactions=STRICT, on_no_file=vits.NO_PRETRAINED)
_RESUMED = CheckpointLoader(
    needs=vits.COUNTERS,
    needs_filled=("optimizer",),
    reactions=TAKES_WHAT_FITS,
    with_optimizer={**dict.fromkeys(PARTS, BACK_TO_PRETRAINED), **dict.fromkeys(SIZES, STALE_OPTIMIZER)},
    on_error=BACK_TO_PRETRAINED,
)
_EXITS = Reaction("crash", "Its message blames the sample rate or the architecture, whatever the cause.", "SystemExit")
_APPLIO_PRETRAINED = CheckpointLoader(
    reactions=dict.fromkeys(STRICT, _EXITS),
    on_error=_EXITS,
    on_no_file=vits.NO_PRETRAINED,
    objects=Objects.REFUSED,
    objects_advice="Use a checkpoint that holds weights alone.",
)
_APPLIO_RESUMED = CheckpointLoader(
    needs=("iteration",),
    needs_filled=("optimizer",),
    reactions=dict.fromkeys(STRICT, BACK_TO_PRETRAINED),
    on_error=BACK_TO_PRETRAINED,
    objects=Objects.REFUSED,
    objects_advice=_APPLIO_PRETRAINED.objects_advice,
)


def resumed(folders: Iterator[Path], loader: CheckpointLoader, expects: tuple[Expectation, ...]) -> Start | None:
    """The discriminator is loaded first, so without one there is no resuming."""
    for folder in folders:
        if (generator := find.newest(folder, "G_*.pth")) and (discriminator := find.newest(folder, "D_*.pth")):
            return Start(generator, loader, expects, (discriminator,))
    return None


def _pretrained(
    context: Context, usual: Path | None, loader: CheckpointLoader, expects: tuple[Expectation, ...]
) -> Start | None:
    if path := find.named(context):
        return Start(path, loader, expects)
    return Start(usual, loader, expects, find.discriminator_of(usual)) if usual else None


def rvc(context: Context, setup: Setup) -> CheckpointPlan:
    """The version and the use of pitch are arguments, which the prepared list gives away."""
    row = next(iter(context.sample(setup.training.path)), []) if not context.source_format else []
    match = re.search("3_feature(256|768)", "|".join(row))
    width, pitch = int(match[1]) if match else None, {3: False, 5: True}.get(len(row))
    rate = number(context, "data.sampling_rate")
    expects = (
        *vits.generator(context, hops=_RATES, rate=rate),
        expect.side(_FEATURES, 1, width, "features {} wide (v1 has 256, and v2 768)", "the list's are"),
        expect.part("enc_p.emb_pitch.", pitch, "pitch embedding", f"the list has {'' if pitch else 'no '}pitch files"),
        expect.speakers(vits.SPEAKERS, number(context, "model.spk_embed_dim"), "model.spk_embed_dim"),
    )
    usual = None
    if rate and width:
        name = f"pretrained{'' if width == 256 else '_v2'}/{'f0' if pitch else ''}G{rate // 1000}k.pth"
        usual = find.existing([context.root / name]) or context.root / "assets" / name
    return CheckpointPlan(
        resumed(find.homes(context, setup), _RESUMED, expects), _pretrained(context, usual, _PRETRAINED, expects)
    )


def applio(context: Context, setup: Setup) -> CheckpointPlan:
    """It takes the number of speakers from the checkpoint, so that cannot differ."""
    rate = number(context, "data.sample_rate")
    expects = (
        *vits.generator(context, hops=_RATES, rate=rate),
        expect.width(context, _FEATURES, 1, "model.text_enc_hidden_dim", "features {} wide"),
        expect.part("enc_p.emb_pitch.", True, "pitch embedding", "Applio always trains with pitch"),
    )
    vocoder = str(context.given("vocoder", "HiFi-GAN")).lower()
    usual = context.root / "rvc/models/pretraineds" / vocoder / f"f0G{rate // 1000}k.pth" if rate else None
    usual = find.existing([usual] if usual else [])  # the trainer's own module says if it is absent
    return CheckpointPlan(
        resumed(find.homes(context, setup), _APPLIO_RESUMED, expects),
        _pretrained(context, usual, _APPLIO_PRETRAINED, expects),
        keys=("vocoder",),
    )
