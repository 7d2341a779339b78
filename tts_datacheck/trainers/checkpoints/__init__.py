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
from tts_datacheck.trainers.checkpoints.base import Loader, Objects, Reaction, Start, Starts

STARTS: dict[str, Callable[[Context, Setup], Starts]] = {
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
_ANY = Loader(weights=(), reactions={}, on_error=Reaction("damage", "No trainer can load it."), objects=Objects.LOADED)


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
    reading = setup.reading
    shown = Setting("checkpoint", words.shown(start.path), "--checkpoint" if named else "where the trainer looks")
    return replace(
        setup,
        reading=replace(
            reading,
            gates=(*_steps(start, starts, trainer, context), *reading.gates),
            settings=(*reading.settings, shown) if os.path.isfile(start.path) else reading.settings,
            keys=reading.keys | set(starts.keys),
        ),
    )


def _unmodelled(context: Context, setup: Setup) -> Starts:
    named = find.named(context)
    return Starts(pretrained=Start(named, _ANY) if named else None)


def _steps(start: Start, starts: Starts, trainer: Trainer, context: Context) -> Iterator[Step]:
    in_checkout = any(os.path.isfile(context.root / name) for name in trainer.programs)
    yield from judge.steps(start, in_checkout)
    if starts.resumed and start is not starts.resumed:
        yield warns(rules.unused_checkpoint(start.path, starts.resumed.path), "The trainer resumes from that.")
    if find.named(context) and not (start.expects and context.is_configured):
        yield unchecked(f"Whether {start.path.name} fits the model, whose settings are not known")
