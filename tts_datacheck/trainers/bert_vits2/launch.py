"""Bert-VITS2's commands."""

import os
from dataclasses import replace
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.bert_vits2 import bert_lists
from tts_datacheck.trainers.checkpoints import runs

_SCRIPT, _TEMPLATE, _SETTINGS = "train_ms.py", "configs/config.json", "config.yml"
_NETWORKS = 4  # G, D, DUR and WD
_OVERWRITES = "train_ms.py copies its config over the one that config.yml names under train_ms. Keep a copy of yours."


def training(context: kit.Context, models: Path | None) -> kit.Launch:
    """`models` is the folder of checkpoints that lies with the set."""
    context = context.beside(_SCRIPT)
    home = context.named(models.parent) if models and runs.may_resume(context) else _home(context)
    copies = runs.starting(context, f"{home}/models")
    # With some discriminators only, it counts on from their epoch, and the schedulers of the others raise KeyError.
    steps = (*_first_use(context), *(copies if len(copies) == _NETWORKS else copies[:1]))
    reminders = (_OVERWRITES,) if context.knows_root and os.path.exists(context.root / _SETTINGS) else ()
    return kit.Launch(("python", _SCRIPT, "-c", "{config}", "-m", home), (), reminders, steps=steps)


def raw(context: kit.Context, listed: Path) -> kit.Launch:
    models = context.target.with_name("models") if context.target else None
    launch = training(context, models if models and os.path.isdir(models) else None)
    context, home = context.beside(_SCRIPT), _home(context)
    config, first = f"{home}/config.json", _first_use(context)
    paths = {
        "--transcription-path": context.named(listed),
        "--cleaned-path": f"{home}/cleaned.list",
        "--train-path": f"{home}/train.list",
        "--val-path": f"{home}/val.list",
        "--config-path": config,
    }
    held_out = bert_lists.validation_flags(context, "--val-per-lang")
    steps = (
        runs.seeding(context.named(context.config.path) if context.config else _TEMPLATE, config),
        ("python", "preprocess_text.py", *(part for pair in paths.items() for part in pair), *held_out),
        ("python", "bert_gen.py", "-c", config),
    )
    command = tuple(config if part == "{config}" else part for part in launch.command)
    lists = (paths["--train-path"], paths["--val-path"])
    products = {steps[1]: kit.Product(lists[0], lists=lists)}  # it only prints each row's exception
    return replace(launch, command=command, steps=(*first, *steps, *launch.steps[len(first) :]), products=products)


def _home(context: kit.Context) -> str:
    return f"Data/{runs.name(context)}"


def _first_use(context: kit.Context) -> tuple[runs.Command, ...]:
    """Without config.yml, a script makes it and exits as if done. Training needs the folder that it names."""
    if context.knows_root and os.path.exists(context.root / _SETTINGS) and os.path.isdir(context.root / "Data/configs"):
        return ()
    return (runs.seeding("default_config.yml", _SETTINGS), runs.seeding(_TEMPLATE, f"Data/{_TEMPLATE}"))
