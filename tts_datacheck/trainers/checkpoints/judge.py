"""Compares a checkpoint with what the trainer expects of it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.core.results import Effect, Setting
from tts_datacheck.formats.base import Context
from tts_datacheck.measure.tensors.checkpoints import (
    BrokenCheckpointError,
    Checkpoint,
    OpaqueCheckpointError,
    entries,
    read_checkpoint,
)
from tts_datacheck.route.walk import Step, consequence, unchecked, warns
from tts_datacheck.rules import checkpoints as rules
from tts_datacheck.trainers.base import Setup, Trainer
from tts_datacheck.trainers.checkpoints import find
from tts_datacheck.trainers.checkpoints.base import (
    RELEARNS,
    CheckpointLoader,
    CheckpointPlan,
    Misfit,
    MisfitKind,
    Objects,
    Reaction,
    Start,
    Weights,
)

_WEIGHT_NORM = re.compile(r"(weight_v|parametrizations\.weight\.original1)$")
_DATA_PARALLEL = re.compile(r"(^|(?<=\.))module\.")
_USUAL_ADVICE = "Use a checkpoint that was made with your settings, or take over the settings that it was made with."


_ANY = CheckpointLoader(
    weights=(), reactions={}, on_error=Reaction("damage", "No trainer can load it."), objects=Objects.LOADED
)


def with_checkpoint(setup: Setup, trainer: Trainer, context: Context) -> Setup:
    """Adds the checkpoint to the settings, and its faults to the gates about them."""
    named = find.named(context)
    if named and not os.path.isfile(named):
        raise DatacheckError(
            "The checkpoint {path} is no file. Name a .pth, .ckpt or .safetensors.", path=words.shown(named)
        )
    starts = (trainer.checkpoints or _plan_unmodelled)(context, setup)
    is_named = named and starts.resumed and os.path.realpath(named) == os.path.realpath(starts.resumed.path)
    start = starts.pretrained if named and not is_named else starts.resumed or starts.pretrained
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


def _plan_unmodelled(context: Context, setup: Setup) -> CheckpointPlan:
    return CheckpointPlan(pretrained=_ANY.start(find.named(context)))


def _steps(start: Start, starts: CheckpointPlan, trainer: Trainer, context: Context) -> Iterator[Step]:
    in_checkout = any(os.path.isfile(context.root / name) for name in trainer.programs)
    yield from _start_steps(start, in_checkout)
    if starts.resumed and start is not starts.resumed:
        yield warns(rules.unused_checkpoint(start.path, starts.resumed.path), "The trainer resumes from that.")
    if find.named(context) and not (start.expects and context.is_configured):
        yield unchecked(Message("Whether {name} fits the model, whose settings are not known", name=start.path.name))


def _start_steps(start: Start, in_checkout: bool) -> Iterator[Step]:
    """Outside a checkout, a file that is not there may well be on the machine that trains."""
    for path in (start.path, *start.partners):
        if os.path.isfile(path):
            yield from _file_steps(path, start)
        elif in_checkout and (path == start.path or os.path.isfile(start.path)):
            check = rules.missing_checkpoint(path)
            reaction = start.loader.on_no_file or start.loader.on_error
            yield warns(check, consequence(reaction.gate(check, "FileNotFoundError")))


def _file_steps(path: Path, start: Start) -> Iterator[Step]:
    try:
        checkpoint = read_checkpoint(path)
    except BrokenCheckpointError as error:
        yield start.loader.on_error.gate(rules.broken_checkpoint(path, error.damage), error.raises)
    except OpaqueCheckpointError as error:
        yield unchecked(
            Message("The checkpoint {path}: {reason}", path=words.shown(path), reason=storage.reason(error))
        )
    else:
        if path == start.path:
            yield from _object_steps(path, checkpoint, start.loader)
            yield from _content_steps(checkpoint, start)


def _object_steps(path: Path, checkpoint: Checkpoint, loader: CheckpointLoader) -> Iterator[Step]:
    if loader.objects is not Objects.LOADED and (classes := checkpoint.foreign_classes()):
        gate = loader.on_error.gate(rules.refused_checkpoint(path, classes, loader.objects_advice), "UnpicklingError")
        if loader.objects is not Objects.REFUSED:
            gate = warns(gate.check, sentences("That matters from torch 2.6 on.", consequence(gate)))
        yield gate


def _content_steps(checkpoint: Checkpoint, start: Start) -> Iterator[Step]:
    loader, held = start.loader, entries(checkpoint.root)
    lacking = [name for name in (*loader.weights[:1], *loader.needs) if name not in held]
    lacking += [name for name in loader.needs_filled if not held.get(name)]
    shapes = checkpoint.shapes(*loader.weights)
    names = {_DATA_PARALLEL.sub("", _WEIGHT_NORM.sub("weight", name)): shape for name, shape in shapes.items()}
    weights = Weights(start.path, checkpoint, names)
    has_weights = not set(loader.weights[:1]) & set(lacking)
    misfits = [misfit for expectation in start.expects for misfit in expectation(weights)] if has_weights else []
    misfits = [misfit for misfit in misfits if misfit.kind is MisfitKind.ALIEN] or misfits
    if lacking:
        yield loader.on_error.gate(rules.incomplete_checkpoint(start.path, lacking), "KeyError")
    if misfits:
        advice = sentences(*dict.fromkeys(misfit.advice or _USUAL_ADVICE for misfit in misfits))
        check = rules.checkpoint_mismatch(start.path, [misfit.difference for misfit in misfits], advice)
        reaction = loader.on_error if lacking else _reaction(loader, checkpoint, misfits)
        is_harmless = reaction.effect == "advice" and reaction.severity == "note"
        yield reaction.gate(replace(check, advice="Nothing needs doing.") if is_harmless else check)


def _reaction(loader: CheckpointLoader, checkpoint: Checkpoint, misfits: Sequence[Misfit]) -> Reaction:
    kinds = [kind for kind in MisfitKind if any(misfit.kind is kind for misfit in misfits)]
    if entries(checkpoint.get("optimizer", "state")):
        for kind in kinds:
            if kind in loader.with_optimizer:
                return loader.with_optimizer[kind]
    reactions = (misfit.reaction or loader.reactions.get(misfit.kind, RELEARNS) for misfit in misfits)
    return min(reactions, key=lambda reaction: (get_args(Effect).index(reaction.effect), reaction.severity == "note"))
