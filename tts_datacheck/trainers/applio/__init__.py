"""Applio, a descendant of RVC with a loader, a sampler and a preprocessing of its own."""

import os
from dataclasses import replace
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.applio import recordings, releases, training
from tts_datacheck.trainers.checkpoints import expect, find, generators
from tts_datacheck.trainers.rvc import RVC, unit_lists


def setup(context: kit.Context) -> kit.Setup:
    return recordings.setup(context) if context.source_format or _own_corpus(context) else training.setup(context)


def _own_corpus(context: kit.Context) -> kit.Fit:
    """The web UI offers the folders in assets/datasets."""
    folder = context.target
    if folder is None or folder.parent.parts[-2:] != ("assets", "datasets") or not os.path.isdir(folder):
        return kit.Fit.NO
    return kit.Fit.CERTAIN.when(os.path.isfile(folder.parents[2] / training.SCRIPT))


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    folder = target.parent if target.name == training.LIST else target
    listed = any(len(row) == 5 and training.SLICES in row[0] for row in sample)
    return kit.Fit.CERTAIN.when(listed or os.path.isdir(folder / training.SLICES))


_EXITS = kit.Reaction(
    "crash", "Its message blames the sample rate or the architecture, whatever the cause.", "SystemExit"
)
_PRETRAINED = kit.CheckpointLoader(
    reactions=dict.fromkeys(kit.STRICT, _EXITS),
    on_error=_EXITS,
    on_no_file=generators.NO_PRETRAINED,
    objects=kit.Objects.REFUSED,
    objects_advice="Use a checkpoint that holds weights alone.",
)
_RESUMED = kit.CheckpointLoader(
    needs=("iteration",),
    needs_filled=("optimizer",),
    reactions=dict.fromkeys(kit.STRICT, generators.BACK_TO_PRETRAINED),
    on_error=generators.BACK_TO_PRETRAINED,
    objects=kit.Objects.REFUSED,
    objects_advice=_PRETRAINED.objects_advice,
)


def _checkpoints(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    """It takes the number of speakers from the checkpoint, so that cannot differ."""
    rate = expect.number(context, "data.sample_rate")
    width = expect.width(context, unit_lists.FEATURES, 1, training.WIDTH, "features {found} wide")
    pitch = expect.part("enc_p.emb_pitch.", True, "pitch embedding", "Applio always trains with pitch")
    vocoder = str(context.given("vocoder", "HiFi-GAN")).lower()
    usual = context.root / "rvc/models/pretraineds" / vocoder / f"f0G{rate // 1000}k.pth" if rate else None
    usual = find.existing(usual)  # the trainer's own module says if it is absent
    plan = unit_lists.plan_checkpoints(context, setup, (_RESUMED, _PRETRAINED), rate, usual, width, pitch)
    return replace(plan, keys=("vocoder",))


APPLIO = kit.Trainer(
    name="applio",
    title="Applio",
    upstream="IAHispano/Applio",
    commit="b9c0ccb",
    releases=releases.RELEASES,
    parent=RVC,
    setup=setup,
    keys_file=Path(__file__).with_name("applio.keys.json"),
    checkpoints=_checkpoints,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(kit.NOT_JSON, *recordings.GATES),
    amount=kit.Amount("The trainer's guide asks for 10 to 30 minutes", minutes=10),
    clip_lengths=kit.SINGING,
    programs=(training.SCRIPT,),
    detect=kit.Detect(
        keys=[["model.spk_embed_dim", training.WIDTH]],
        data=data_fit,
        own_corpus=_own_corpus,
        marks=(training.SCRIPT,),
        traces=r"applio|rvc/train/",
        is_shipped=unit_lists.is_mute_folder,
        own_config=kit.config_beside,
    ),
    only_flags=(training.BATCH_SIZE, training.VOCODER),
    needs_text=False,
)
