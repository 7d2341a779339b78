"""Applio, a descendant of RVC with a loader, a sampler and a preprocessing of its own."""

import os
from pathlib import Path

from tts_datacheck.formats.context import Context
from tts_datacheck.trainers.applio import recordings, training
from tts_datacheck.trainers.base import Detect, Fit, Setup, Trainer
from tts_datacheck.trainers.settings.reader import NOT_JSON
from tts_datacheck.trainers.steps import lists, unit_lists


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


APPLIO = Trainer(
    name="applio",
    title="Applio",
    upstream="IAHispano/Applio",
    commit="b9c0ccb",
    setup=setup,
    programs=(training.SCRIPT,),
    detect=Detect(
        keys=[["model.spk_embed_dim", training.WIDTH]],
        data=data_fit,
        own_corpus=_own_corpus,
        marks=(training.SCRIPT,),
        traces=r"applio|rvc/train/",
        data_keys=(),
        own_config=unit_lists.own_config,
    ),
    only_flags=(training.BATCH_SIZE, training.VOCODER),
    crashes=(NOT_JSON, *lists.CRASHES, *training.CRASHES),
    needs_text=False,
)
