"""One package for each upstream repository, with all its facts. docs/extending.md says how to add one."""

import os
from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.config.read import Config
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.plugins import Registry
from tts_datacheck.core.results import Gate
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.base import Trainer

TRAINERS = Registry("tts_datacheck.trainers", Trainer, "tts_datacheck.trainers.built_in:TRAINERS")


def named(name: str) -> list[Trainer]:
    """The trainers that a name or an alias stands for."""
    spelt = name.strip().lower().replace("_", "-")
    found = [trainer for trainer in TRAINERS.values() if spelt in (trainer.name, *trainer.aliases)]
    if not found:
        raise DatacheckError(
            "There is no trainer named {name}. Choose from: {trainers}.", name=name, trainers=", ".join(TRAINERS)
        )
    return found


def stock_gates() -> Iterator[tuple[Trainer, Gate]]:
    """Every gate of every trainer, on its defaults. `explain` and `rules` read their facts from here."""
    # No file is read: nothing can lie under the null device.
    nowhere = Path(os.devnull, "checkout")
    config = Config(nowhere / "config.json", "json", "", {})
    for trainer in (item for item in TRAINERS.values() if item.upstream):
        for script in trainer.scripts or (None,):
            context = Context(ScanOptions(script=script), nowhere, config)
            setup = trainer.setup(context)
            routes = (step for split in setup.splits for step in (*split.load(context).gates, *split.route))
            yield from ((trainer, step) for step in (*setup.resolved.gates, *routes) if isinstance(step, Gate))
