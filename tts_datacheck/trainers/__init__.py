"""One module for each upstream repository. docs/architecture.md says how to add one."""

import os
from collections.abc import Iterator
from pathlib import Path

from tts_datacheck.config.read import Config
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import Gate
from tts_datacheck.formats.context import Context
from tts_datacheck.trainers import (
    applio,
    bert_vits2,
    coqui,
    ddsp_svc,
    f5,
    fullsubnet,
    generic,
    gpt_sovits,
    melotts,
    piper,
    rvc,
    so_vits_svc,
    style_bert_vits2,
    styletts2,
    vits,
    vits2,
    vits_fast,
)
from tts_datacheck.trainers.base import Trainer

TRAINERS: dict[str, Trainer] = {
    trainer.name: trainer
    for trainer in (
        vits.VITS,
        vits2.VITS2,
        vits_fast.VITS_FAST,
        bert_vits2.BERT_VITS2,
        melotts.MELOTTS,
        so_vits_svc.SO_VITS_SVC,
        gpt_sovits.S1,
        gpt_sovits.S2,
        rvc.RVC,
        styletts2.STYLETTS2,
        fullsubnet.FULLSUBNET,
        piper.PIPER,
        coqui.COQUI_VITS,
        coqui.COQUI_XTTS,
        f5.F5_TTS,
        applio.APPLIO,
        style_bert_vits2.STYLE_BERT_VITS2,
        ddsp_svc.DDSP_SVC,
        generic.GENERIC,
    )
}


def named(name: str) -> list[Trainer]:
    """The trainers that a name or an alias stands for."""
    spelt = name.strip().lower().replace("_", "-")
    found = [trainer for trainer in TRAINERS.values() if spelt in (trainer.name, *trainer.aliases)]
    if not found:
        raise DatacheckError(f"There is no trainer named {name}. Choose from: {', '.join(TRAINERS)}.")
    return found


def stock_gates() -> Iterator[tuple[Trainer, Gate]]:
    """Every gate of every trainer, on its defaults. `explain` and `rules` read their facts from here."""
    # No file is read: nothing can lie under the null device.
    nowhere = Path(os.devnull, "checkout")
    config = Config(nowhere / "config.json", "json", "", {})
    for trainer in TRAINERS.values():
        for script in trainer.scripts or (None,) * bool(trainer.upstream):
            context = Context(ScanOptions(script=script), nowhere, config)
            setup = trainer.setup(context)
            routes = (step for split in setup.splits for step in (*split.load(context).gates, *split.route))
            yield from ((trainer, step) for step in (*setup.resolved.gates, *routes) if isinstance(step, Gate))
