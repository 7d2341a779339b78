"""One package for each upstream repository, with all its facts. docs/extending.md says how to add one."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from tts_datacheck.config.read import Config
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.plugins import Registry
from tts_datacheck.core.results import Gate
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.delimited import Delimited
from tts_datacheck.formats.dialect import Dialect
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.route.walk import Step, gates_in
from tts_datacheck.trainers.base import Fit, Setup, Trainer

TRAINERS = Registry("tts_datacheck.trainers", Trainer, "tts_datacheck.trainers.built_in:TRAINERS")


def find_trainers(name: str) -> list[Trainer]:
    """The trainers that a name or an alias stands for."""
    spelt = name.strip().lower().replace("_", "-")
    found = [trainer for trainer in TRAINERS.values() if spelt in (trainer.name, *trainer.aliases)]
    if not found:
        names = dict.fromkeys(name for trainer in TRAINERS.values() for name in (trainer.name, *trainer.aliases))
        guesses = (Message("Did you mean {name}?", name=near) for near in get_close_matches(spelt, names, 1))
        choices = Message("Choose from: {trainers}.", trainers=", ".join(TRAINERS))
        raise DatacheckError(sentences(Message("There is no trainer named {name}.", name=name), *guesses, choices))
    return found


def config_fit(trainer: Trainer, config: Config) -> Fit:
    """How well a config fits a trainer, unless it is a descendant's."""
    if any(config_fit(child, config) for child in _children(trainer)):
        return Fit.NO
    return trainer.detect.config_fit(config)


def data_fit(trainer: Trainer, target: Path, sample: list[list[str]]) -> Fit:
    """How well a list or a folder fits a trainer, unless it is a descendant's."""
    if any(data_fit(child, target, sample) for child in _children(trainer)):
        return Fit.NO
    return trainer.detect.data(target, sample)


def _children(parent: Trainer) -> Iterator[Trainer]:
    return (trainer for trainer in TRAINERS.values() if trainer.parent is parent)


def stock_gates() -> Iterator[tuple[Trainer, Gate]]:
    """Every gate of every trainer, on its defaults. `explain` and `rules` read their facts from here."""
    # No file is read: nothing can lie under the null device.
    nowhere = Path(os.devnull, "checkout")
    config = Config(nowhere / "config.json", "json", "", {})
    for trainer in (item for item in TRAINERS.values() if item.commit):
        yield from ((trainer, gate) for gate in trainer.other_gates)
        for script in trainer.scripts or (None,):
            context = Context(ScanOptions(script=script), nowhere, config)
            yield from ((trainer, gate) for gate in gates_in(_stock_steps(trainer.setup(context), context)))


def _stock_steps(setup: Setup, context: Context) -> Iterator[Step]:
    """Each list both as one that is absent, and as one that is empty."""
    yield from (*setup.resolved.gates, *setup.joint_route)
    empty = context.root / "empty"
    context.files.lists[empty] = Lines(empty, pl.Series("raw", [], pl.String), Decoded(""), Dialect())
    for split in setup.splits:
        yield from split.load(context).gates
        if isinstance(split.format, Delimited):
            yield from split.format.read(context, empty).gates
        yield from split.route
