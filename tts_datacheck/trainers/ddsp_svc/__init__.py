"""DDSP-SVC. It has no list: every clip in a folder is a row."""

import os
from dataclasses import replace
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.ddsp_svc import checkpoint, folders, settings, stages


def data_fit(target: Path, sample: list[list[str]]) -> kit.Fit:
    home = folders.training_folder(target)
    is_near = home is not None and target in (home, home.parent, home / folders.AUDIO)
    return kit.Fit.CERTAIN if home and is_near and folders.is_prepared(home) else kit.Fit.NO


def _own_corpus(context: kit.Context) -> kit.Fit:
    """Others call a folder train/audio too, but those have transcripts, or do not lie in `data`."""
    home = folders.training_folder(context.target) if context.target else None
    if home is None:
        return kit.Fit.NO
    if home.parts[-2:] != ("data", "train"):
        return kit.Fit.LIKELY
    near = (path for folder in (home.parent, home, home / folders.AUDIO) for path in folder.glob("*.*"))
    has_texts = any(path.suffix in (".txt", ".lab", ".csv", ".tsv", ".json", ".jsonl") for path in near)
    return kit.Fit.LIKELY if has_texts else kit.Fit.CERTAIN


def _own_config(target: Path) -> Path | None:
    home = folders.training_folder(target)
    places = (folder / "config.yaml" for folder in (home.parents[:2] if home else ()))
    return next(filter(os.path.isfile, places), None)


DDSP_SVC = kit.Trainer(
    name="ddsp-svc",
    title="DDSP-SVC",
    upstream="yxlllc/DDSP-SVC",
    commit="88f157c",
    setup=stages.setup,
    checkpoints=checkpoint.plan,
    config_keys=Path(__file__).with_name("keys.json"),
    amount=kit.Amount("The trainer's README recommends about 1,000 clips in all, of 2 s or more"),
    clip_lengths=replace(kit.SINGING, shortest=2.1),  # it trains on a neighbour in place of a shorter one
    programs=tuple(dict.fromkeys(settings.SCRIPTS.values())),
    detect=kit.Detect(
        keys=[["data.block_size", settings.TRAIN_PATH], ["data.block_size", settings.VALID_PATH]],
        data=data_fit,
        own_corpus=_own_corpus,
        marks=("train_reflow.py", "ddsp/vocoder.py"),
        traces=r"ddsp.svc|train_reflow\.py|reflow/",
        code=(r"data_loaders\.py:(get_data_loaders|get_data)",),
        data_keys=(settings.TRAIN_PATH, settings.VALID_PATH),
        own_config=_own_config,
    ),
    aliases=("ddsp",),
    first_config=lambda corpus: next(corpus.root.glob(settings.TEMPLATE), None),
    needs_text=False,
)
