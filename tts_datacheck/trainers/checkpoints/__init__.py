"""Which checkpoint each trainer starts from, what it must be like, and what the trainer does if it is not."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Setting
from tts_datacheck.formats.context import Context
from tts_datacheck.route.walk import Step, unchecked, warns
from tts_datacheck.rules import checkpoints as rules
from tts_datacheck.trainers.base import Setup, Trainer
from tts_datacheck.trainers.checkpoints import (
    coqui,
    ddsp_svc,
    f5_tts,
    find,
    gpt_sovits,
    judge,
    piper,
    rvc,
    style_bert_vits2,
    styletts2,
    vits,
)
from tts_datacheck.trainers.checkpoints.base import CheckpointLoader, CheckpointPlan, Objects, Reaction, Start

STARTS: dict[str, Callable[[Context, Setup], CheckpointPlan]] = {
    "vits": vits.vits,
    "vits2": vits.vits,
    "vits-fast": vits.vits_fast,
    "bert-vits2": vits.bert_vits2,
    "melotts": vits.melotts,
    "so-vits-svc": vits.so_vits_svc,
    "gpt-sovits-s1": gpt_sovits.s1,
    "gpt-sovits-s2": gpt_sovits.s2,
    "rvc": rvc.rvc,
    "applio": rvc.applio,
    "styletts2": styletts2.styletts2,
    "piper": piper.piper,
    "style-bert-vits2": style_bert_vits2.starts,
    "coqui-vits": coqui.vits,
    "coqui-xtts": coqui.xtts,
    "f5-tts": f5_tts.starts,
    "ddsp-svc": ddsp_svc.starts,
}
_ANY = CheckpointLoader(
    weights=(), reactions={}, on_error=Reaction("damage", "No trainer can load it."), objects=Objects.LOADED
)


def with_checkpoint(setup: Setup, trainer: Trainer, context: Context) -> Setup:
    """Adds the checkpoint to the settings, and its faults to the gates about them."""
    named = find.named(context)
    if named and not os.path.isfile(named):
        raise DatacheckError(f"The checkpoint {words.shown(named)} is no file. Name a .pth, .ckpt or .safetensors.")
    starts = STARTS.get(trainer.name, _unmodelled)(context, setup)
    is_named = named and starts.resumed and os.path.realpath(named) == os.path.realpath(starts.resumed.path)
    start = starts.resumed if is_named else starts.pretrained if named else starts.resumed or starts.pretrained
    if start is None:
        return setup
    resolved = setup.resolved
    shown = Setting("checkpoint", words.shown(start.path), "--checkpoint" if named else "where the trainer looks")
    return replace(
        setup,
        resolved=replace(
            resolved,
            gates=(*_steps(start, starts, trainer, context), *resolved.gates),
            settings=(*resolved.settings, shown) if os.path.isfile(start.path) else resolved.settings,
            keys=resolved.keys | set(starts.keys),
        ),
    )


def _unmodelled(context: Context, setup: Setup) -> CheckpointPlan:
    named = find.named(context)
    return CheckpointPlan(pretrained=Start(named, _ANY) if named else None)


def _steps(start: Start, starts: CheckpointPlan, trainer: Trainer, context: Context) -> Iterator[Step]:
    in_checkout = any(os.path.isfile(context.root / name) for name in trainer.programs)
    yield from judge.steps(start, in_checkout)
    if starts.resumed and start is not starts.resumed:
        yield warns(rules.unused_checkpoint(start.path, starts.resumed.path), "The trainer resumes from that.")
    if find.named(context) and not (start.expects and context.is_configured):
        yield unchecked(f"Whether {start.path.name} fits the model, whose settings are not known")
