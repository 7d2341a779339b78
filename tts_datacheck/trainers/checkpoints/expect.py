"""What a checkpoint must be like. A setting that is not known, or a tensor that is not there, decides nothing."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from tts_datacheck.config.read import read_config
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.checkpoints.base import Expectation, Misfit, MisfitKind, Weights, expectation

Kernels = tuple[int, ...]


def number(context: Context, key: str, default: int | None = None) -> int | None:
    value = context.given(key, default)
    return value if type(value) is int else None


@expectation
def side(
    weights: Weights,
    tensor: str,
    axis: int,
    wanted: int | None,
    noun: str,
    setting: str,
    kind: MisfitKind = MisfitKind.SIZE,
    spare: int = 0,
) -> Iterator[Misfit]:
    """`noun` has {} for the number. `spare` rows are the model's own, and no user counts them."""
    found = weights.side(tensor, axis)
    if found is not None and wanted is not None and found - spare != wanted:
        yield Misfit(kind, f"has {noun.format(found - spare)}, but {setting} {wanted}")


def width(context: Context, tensor: str, axis: int, key: str, noun: str = "") -> Expectation:
    return side(tensor, axis, number(context, key), noun or f"{key.rpartition('.')[2]} {{}}", f"{key} is")


def symbols(tensor: str, wanted: int | None, setting: str, spare: int = 0) -> Expectation:
    return side(tensor, 0, wanted, "{} symbols", setting, MisfitKind.SYMBOLS, spare)


@expectation
def speakers(weights: Weights, tensor: str, wanted: int | None, key: str, fewest: int = 1) -> Iterator[Misfit]:
    """A model for under `fewest` speakers has no table."""
    found = weights.side(tensor, 0)
    if wanted is None or (found or 0) == (wanted if wanted >= fewest else 0):
        return
    if found is None and (fewest == 1 or weights.has("dec.cond.")):
        return  # a model for several speakers, published without its table
    if found is None:
        yield Misfit(MisfitKind.ABSENT, f"is for 1 speaker and has no table of speakers, but {key} is {wanted}")
    else:
        kind = MisfitKind.SPEAKERS if wanted >= fewest else MisfitKind.EXTRA
        yield Misfit(kind, f"has {words.count(found, 'speaker')}, but {key} is {wanted}")


@expectation
def part(weights: Weights, prefix: str, wanted: bool | None, what: str, setting: str) -> Iterator[Misfit]:
    """`setting` says what the trainer is set to, and follows "but"."""
    if wanted is not None and weights.has(prefix) != wanted:
        found = f"has no {what}" if wanted else f"has a {what}"
        yield Misfit(MisfitKind.ABSENT if wanted else MisfitKind.EXTRA, f"{found}, but {setting}")


@expectation
def model(weights: Weights, *prefixes: str, what: str = "this trainer's model") -> Iterator[Misfit]:
    if weights.has("discriminators.") and not any(map(weights.has, prefixes)):
        yield Misfit(MisfitKind.ALIEN, "is a discriminator (D), but the generator (G) belongs here", "Swap the two.")
    elif not any(map(weights.has, prefixes)):
        yield Misfit(MisfitKind.ALIEN, f"has none of the weights of {what}", "Use one that was made by this trainer.")


@expectation
def spectrum(weights: Weights, tensor: str, fft: int | None, key: str, mels: int | None = None) -> Iterator[Misfit]:
    """The posterior encoder reads the bins of a spectrogram or, with `mels`, its mel bands."""

    def described(inputs: int) -> str:
        return f"an FFT of {2 * (inputs - 1)} ({inputs} bins)" if inputs % 2 else f"{inputs} mel bands"

    found, wanted = weights.side(tensor, 1), mels or (fft and fft // 2 + 1)
    if found and wanted and found != wanted:
        yield Misfit(MisfitKind.SIZE, f"was made for {described(found)}, but {key} gives {described(wanted)}")


def kernels_of(weights: Weights, layers: str, tensor: str = "weight") -> Kernels:
    return tuple(filter(None, takewhile(bool, (weights.side(f"{layers}.{index}.{tensor}", 2) for index in count()))))


@expectation
def upsampling(
    weights: Weights, layers: str, wanted: object, key: str, purpose: str, usual: Mapping[Kernels, str]
) -> Iterator[Misfit]:
    """A checkpoint does not hold its hop. It holds the decoder's kernels, which `usual` turns into words."""
    found = kernels_of(weights, layers)
    if found and isinstance(wanted, list | tuple) and found != tuple(wanted):
        made_for = f", as is usual for {usual[found]}" if found in usual else ""
        asked = f"{words.shortened(str(list(wanted)))}{f', for {purpose}' if purpose else ''}"
        yield Misfit(MisfitKind.SIZE, f"upsamples with kernels {list(found)}{made_for}, but {key} is {asked}")


@expectation
def recorded(weights: Weights, place: tuple[str, ...], wanted: int | None, noun: str, key: str) -> Iterator[Misfit]:
    """A setting that the trainer saved beside the weights."""
    yield from other_setting(weights.file.get(*place), wanted, noun, key)


@expectation
def noted_beside(weights: Weights, context: Context, key: str, noun: str) -> Iterator[Misfit]:
    """A setting in the config.json that a run leaves with its checkpoints, and that is published with them."""
    found = config_value(weights.path.with_name("config.json"), key)
    yield from other_setting(found, number(context, key), f"{noun}, says the config.json beside it", key)


def config_value(path: Path, key: str) -> Any:
    try:
        return read_config(path).get(key)
    except DatacheckError:
        return None


def other_setting(found: object, wanted: int | None, noun: str, key: str) -> Iterator[Misfit]:
    if type(found) is int and 0 <= found < 2**31 and wanted is not None and found != wanted:
        yield Misfit(MisfitKind.SETTING, f"was made for {noun.format(found)}, but {key} is {wanted}")
