"""Lightning asks for its loaders late, and one at a time, so `Trainer.fit` is made to ask for both and stop."""

from __future__ import annotations

import functools
from typing import Any, Callable

from .devices import is_library

MODULES = ("lightning.pytorch", "pytorch_lightning")
_ON_CPU = {"accelerator": "cpu", "devices": 1, "num_nodes": 1, "precision": 32}
_FOR_GPUS = ("strategy", "gpus", "sync_batchnorm")


def take_over(finish: Callable[[], None], module: Any) -> None:
    build = module.Trainer.__init__

    @functools.wraps(build)  # LightningCLI makes its options from the signature
    def build_on_cpu(trainer: Any, **options: Any) -> None:
        build(trainer, **{**{key: value for key, value in options.items() if key not in _FOR_GPUS}, **_ON_CPU})

    @functools.wraps(module.Trainer.fit)
    def fit(
        trainer: Any,
        model: Any,
        train_dataloaders: Any = None,
        val_dataloaders: Any = None,
        datamodule: Any = None,
        *rest: Any,
        **options: Any,
    ) -> None:
        if hasattr(train_dataloaders, "train_dataloader"):
            datamodule, train_dataloaders = train_dataloaders, None
        if train_dataloaders is None:
            _ask_for_loaders(trainer, model if datamodule is None else datamodule)
        finish()

    module.Trainer.__init__, module.Trainer.fit = build_on_cpu, fit


def _ask_for_loaders(trainer: Any, source: Any) -> None:
    source.trainer = trainer
    source.prepare_data()
    source.setup("fit")
    source.train_dataloader()
    if trainer.limit_val_batches and not is_library(source.val_dataloader.__module__):
        source.val_dataloader()
