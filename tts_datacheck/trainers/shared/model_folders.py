"""A pretrained model that is a folder, as Hugging Face keeps them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.config.read import Config, as_config, read_if_valid
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.base import Setup
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.checkpoints.base import TAKES_WHAT_FITS, CheckpointLoader, CheckpointPlan
from tts_datacheck.trainers.settings import SettingsReader

_DOWNLOAD = "import sys,huggingface_hub as hub;hub.snapshot_download(sys.argv[1],local_dir=sys.argv[2])"


@dataclass(frozen=True)
class ModelFolder:
    name: str  # as the trainer is told it
    path: Path
    config: Config  # empty if the folder is not at hand

    @classmethod
    def read(cls, reader: SettingsReader, key: str, usual: str, required: bool = False) -> "ModelFolder":
        """--checkpoint names the weights in it."""
        context, weights = reader.context, find.named(reader.context)
        name = reader.text(key, usual, required) or usual
        path = weights.parent if weights else context.resolve(name) or context.root
        config = read_if_valid(path / "config.json") or as_config({})
        return cls(context.named(path) if weights else name, path, config)

    @property
    def is_here(self) -> bool:
        return os.path.isfile(self.path / "config.json")

    def fetching(self, repository: str | None) -> tuple[tuple[str, ...], ...]:
        """The step that downloads it, if that is still to do."""
        return (("python", "-c", _DOWNLOAD, repository, self.name),) if repository and not self.is_here else ()


def checkpoints(prefix: str) -> Callable[[Context, Setup], CheckpointPlan]:
    """For a model of which some tensors' names start so."""
    loader = CheckpointLoader(weights=(), reactions=TAKES_WHAT_FITS)
    return lambda context, setup: CheckpointPlan(None, loader.start(find.named(context), (expect.model(prefix),)))
