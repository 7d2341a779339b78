"""Applio, a descendant of RVC with a loader, a sampler and a preprocessing of its own."""

import os
from pathlib import Path

from tts_datacheck.formats.context import Context
from tts_datacheck.trainers.applio import recordings, training
from tts_datacheck.trainers.base import SINGING, Amount, Detect, Fit, Setup, Trainer, config_beside
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import STRICT, CheckpointLoader, CheckpointPlan, Objects, Reaction
from tts_datacheck.trainers.checkpoints.expect import number
from tts_datacheck.trainers.steps import generators
from tts_datacheck.trainers.steps.generators import NO_PRETRAINED


def setup(context: Context) -> Setup:
    return recordings.setup(context) if context.source_format or _own_corpus(context) else training.setup(context)


def _own_corpus(context: Context) -> Fit:
    """The web UI offers the folders in assets/datasets."""
    folder = context.target
    if folder is None or folder.parent.parts[-2:] != ("assets", "datasets") or not os.path.isdir(folder):
        return Fit.NO
    return Fit.CERTAIN if os.path.isfile(folder.parents[2] / training.SCRIPT) else Fit.NO


def data_fit(target: Path, sample: list[list[str]]) -> Fit:
    folder = target.parent if target.name == training.LIST else target
    listed = any(len(row) == 5 and training.SLICES in row[0] for row in sample)
    return Fit.CERTAIN if listed or os.path.isdir(folder / training.SLICES) else Fit.NO


_EXITS = Reaction("crash", "Its message blames the sample rate or the architecture, whatever the cause.", "SystemExit")
_PRETRAINED = CheckpointLoader(
    reactions=dict.fromkeys(STRICT, _EXITS),
    on_error=_EXITS,
    on_no_file=NO_PRETRAINED,
    objects=Objects.REFUSED,
    objects_advice="Use a checkpoint that holds weights alone.",
)
_RESUMED = CheckpointLoader(
    needs=("iteration",),
    needs_filled=("optimizer",),
    reactions=dict.fromkeys(STRICT, generators.BACK_TO_PRETRAINED),
    on_error=generators.BACK_TO_PRETRAINED,
    objects=Objects.REFUSED,
    objects_advice=_PRETRAINED.objects_advice,
)


def _checkpoints(context: Context, setup: Setup) -> CheckpointPlan:
    """It takes the number of speakers from the checkpoint, so that cannot differ."""
    rate = number(context, "data.sample_rate")
    expects = (
        *generators.generator(context, hops=generators.RATES, rate=rate),
        expect.width(context, generators.FEATURES, 1, "model.text_enc_hidden_dim", "features {} wide"),
        expect.part("enc_p.emb_pitch.", True, "pitch embedding", "Applio always trains with pitch"),
    )
    vocoder = str(context.given("vocoder", "HiFi-GAN")).lower()
    usual = context.root / "rvc/models/pretraineds" / vocoder / f"f0G{rate // 1000}k.pth" if rate else None
    usual = find.existing([usual] if usual else [])  # the trainer's own module says if it is absent
    return CheckpointPlan(
        generators.resumed(find.homes(context, setup), _RESUMED, expects),
        generators.pretrained(context, usual, _PRETRAINED, expects),
        keys=("vocoder",),
    )


APPLIO = Trainer(
    name="applio",
    title="Applio",
    upstream="IAHispano/Applio",
    commit="b9c0ccb",
    setup=setup,
    checkpoints=_checkpoints,
    config_keys=Path(__file__).with_name("keys.json"),
    amount=Amount("The trainer's guide asks for 10 to 30 minutes", minutes=10),
    clip_lengths=SINGING,
    programs=(training.SCRIPT,),
    detect=Detect(
        keys=[["model.spk_embed_dim", training.WIDTH]],
        data=data_fit,
        own_corpus=_own_corpus,
        marks=(training.SCRIPT,),
        traces=r"applio|rvc/train/",
        data_keys=(),
        own_config=config_beside,
    ),
    only_flags=(training.BATCH_SIZE, training.VOCODER),
    needs_text=False,
)
