"""How a trainer's use of a checkpoint is described."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Concatenate, ParamSpec

from tts_datacheck.core.results import Check, Crash, Effect, Gate, Severity
from tts_datacheck.measure.tensors.checkpoints import Checkpoint, Shape
from tts_datacheck.route.walk import AT_FIRST_STEP, AT_START


class MisfitKind(Enum):
    """The ways to differ that loading code tells apart, in the order in which it trips over them."""

    ALIEN = "none of the model's weights"
    ABSENT = "lacks a part of the model"
    EXTRA = "has a part that the model lacks"
    SIZE = "a tensor of another shape"
    SYMBOLS = "a symbol table of another size"
    SPEAKERS = "a speaker table of another size"
    SETTING = "a setting that leaves no trace in the shapes"
    FINISHED = "has trained for as long as this run may"


@dataclass(frozen=True)
class Misfit:
    kind: MisfitKind
    difference: str  # a sentence without its full stop
    advice: str = ""
    reaction: "Reaction | None" = None  # where it is not the loader's usual one for the kind


@dataclass(frozen=True)
class Reaction:
    """What the trainer does next. A crash without an exception passes on the one that it met."""

    effect: Effect
    then: str = ""
    exception: str = ""
    when: str = AT_START
    severity: Severity = "warning"

    def gate(self, check: Check, met: str = "RuntimeError") -> Gate:
        raises = Crash(self.exception or met, self.when) if self.effect == "crash" else None
        return Gate(check, self.effect, self.then, raises, self.severity)


STOPS = Reaction("crash")
RESETS = Reaction("damage", "The trainer gives those layers random weights, says so only in its log, and goes on.")
NEW_SPEAKERS = Reaction(
    "advice", "The trainer learns the speakers' table afresh, as is usual in fine-tuning.", severity="note"
)
IGNORES_EXTRA = Reaction("advice", "The trainer leaves out what it has no place for, and loads the rest.")
RELEARNS = Reaction("advice", "The trainer loads it with no warning, and has much to learn again.")
STALE_OPTIMIZER = Reaction(
    "crash", "Loading goes on, but the optimizer keeps the checkpoint's sizes.", "RuntimeError", AT_FIRST_STEP
)
SIZES = (MisfitKind.SIZE, MisfitKind.SYMBOLS, MisfitKind.SPEAKERS)
PARTS = (MisfitKind.ALIEN, MisfitKind.ABSENT, MisfitKind.EXTRA)
# load_state_dict as it comes, with strict=False, and after the caller has taken out what does not fit.
STRICT = dict.fromkeys((*PARTS, *SIZES), STOPS)
NOT_STRICT = {**STRICT, MisfitKind.ALIEN: RESETS, MisfitKind.ABSENT: RESETS, MisfitKind.EXTRA: IGNORES_EXTRA}
TAKES_WHAT_FITS = {**NOT_STRICT, MisfitKind.SIZE: RESETS, MisfitKind.SYMBOLS: RESETS, MisfitKind.SPEAKERS: NEW_SPEAKERS}


class Objects(Enum):
    """What becomes of a checkpoint that holds more than tensors and plain values."""

    LOADED = "weights_only=False"
    LEFT_TO_TORCH = "torch's default, which changed in 2.6"
    REFUSED = "weights_only=True"


@dataclass(frozen=True, kw_only=True)
class CheckpointLoader:
    """One piece of a trainer's code that loads a checkpoint."""

    weights: tuple[str, ...] = ("model",)  # where in the file they lie
    needs: tuple[str, ...] = ()  # further entries that it reads
    needs_filled: tuple[str, ...] = ()  # those that may not be None either
    reactions: Mapping[MisfitKind, Reaction]
    with_optimizer: Mapping[MisfitKind, Reaction] = field(default_factory=dict)  # instead, if the file holds its state
    on_error: Reaction = STOPS
    on_no_file: Reaction | None = None  # if that differs
    objects: Objects = Objects.LEFT_TO_TORCH
    objects_advice: str = "If you trust the file, set the environment variable TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1."

    def start(self, path: Path | None, expects: Iterable["Expectation"] = (), *partners: Path | None) -> "Start | None":
        return Start(path, self, tuple(expects), tuple(filter(None, partners))) if path else None


@dataclass(frozen=True)
class Weights:
    """A checkpoint as an expectation sees it. Names are those of a model without weight norm or DataParallel."""

    path: Path
    file: Checkpoint
    shapes: Mapping[str, Shape]

    @property
    def name(self) -> str:
        return self.path.name

    def side(self, tensor: str, axis: int) -> int | None:
        shape = self.shapes.get(tensor, ())
        return shape[axis] if axis < len(shape) else None

    def has(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.shapes)


Expectation = Callable[[Weights], Iterable[Misfit]]
Arguments = ParamSpec("Arguments")


def expectation(
    misfits: Callable[Concatenate[Weights, Arguments], Iterable[Misfit]],
) -> Callable[Arguments, Expectation]:
    """Let a function be given all its arguments now, and the weights once the file is read."""
    return lambda *arguments, **keywords: lambda weights: misfits(weights, *arguments, **keywords)


@dataclass(frozen=True)
class Start:
    """A file that the trainer loads."""

    path: Path
    loader: CheckpointLoader
    expects: tuple[Expectation, ...] = ()
    partners: tuple[Path, ...] = ()  # loaded with it, such as the discriminator's


@dataclass(frozen=True)
class CheckpointPlan:
    """`resumed` wins over `pretrained`, which is the file of --checkpoint if there is one."""

    resumed: Start | None = None
    pretrained: Start | None = None
    keys: tuple[str, ...] = ()  # the settings that name a checkpoint, for --set
