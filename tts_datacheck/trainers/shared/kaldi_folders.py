"""Which of a recipe's Kaldi data folders a trainer is given."""

import os
from pathlib import Path

from tts_datacheck.core.results import TRAIN, VALIDATION
from tts_datacheck.formats import kaldi
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.paths import folder_at


def training_folder(target: Path | None) -> Path | None:
    """The target may be the folder, one of its lists, or a parent with one training folder."""
    if target is None:
        return None
    if (target.is_dir() or target.name in kaldi.LISTS) and os.path.isfile(folder_at(target) / kaldi.CLIPS):
        return folder_at(target)
    found = [folder for folder, split in kaldi.data_folders(target).items() if split == TRAIN]
    return found[0] if len(found) == 1 else None


def by_split(context: Context) -> dict[str, Path | None]:
    """Validation is left out if no folder lies beside that of training, and none is asked for."""
    options, target = context.options, context.target
    if context.source_format:
        return {TRAIN: target, VALIDATION: options.val}
    training = training_folder(target) or target
    near = kaldi.data_folders(training.parent).items() if training else ()
    beside = (folder for folder, split in near if split == VALIDATION and folder != training)
    held = folder_at(options.val) if options.val else min(beside, key=lambda one: "test" in one.name, default=None)
    if training and options.min_val:
        held = held or training.with_name("dev")
    return {TRAIN: training, VALIDATION: held} if held else {TRAIN: training}


def first_clips(context: Context) -> list[str]:
    folder = training_folder(context.target)
    return kaldi.first_clips(kaldi.KaldiList.read(context, folder / kaldi.CLIPS)) if folder else []
