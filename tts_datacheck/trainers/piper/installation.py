"""Which Piper the user has, and what keeps a fresh `pip install "piper-tts[train]"` from training.

Releases before 1.7.0 differ on a set that is smaller than a batch. Before 1.5.0 the checkpoint is --ckpt_path.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.piper import older

_OLDER_COMMIT = "73c04d8"


def _in_checkout(context: kit.Context) -> str | None:
    if older.is_meant(context):
        return _OLDER_COMMIT
    return kit.stated_in(context.root / "setup.py") if os.path.isdir(context.root / "src/piper/train") else None


RELEASES = kit.Releases((_OLDER_COMMIT, "b275826", "1.7.0", "1.8.0"), _in_checkout, ("piper-tts",))


def foresee(packages: Path) -> Iterator[kit.Foreseen]:
    if not any(packages.glob("piper_tts-*.dist-info")):
        return
    calls_it = kit.stated_in(packages / "lightning/pytorch/cli.py", r"(parser\.add_instantiator)\(")
    if calls_it and any(packages.glob("jsonargparse-[5-9].*.dist-info")):
        yield kit.Foreseen("AttributeError: 'LightningArgumentParser' object has no attribute 'add_instantiator'")
    model = packages / "piper/train/vits"
    if os.path.isdir(model.parent) and not any(model.glob("monotonic_align/monotonic_align/core*")):
        yield kit.Foreseen("ModuleNotFoundError: No module named 'piper.train.vits.monotonic_align.monotonic_align'")
    if os.path.isfile(model / "mos.py"):
        yield kit.Foreseen("MisconfigurationException: ModelCheckpoint(monitor='val_mos')", is_sure=False)
