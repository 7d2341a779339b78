"""What a checkpoint must be like. A setting that is not known, or a tensor that is not there, decides nothing."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from tts_datacheck.config.read import read_if_valid
from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_message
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
    """`noun` is a template of `found`, and `setting` a clause. `spare` rows are the model's own, and not counted."""
    found = weights.side(tensor, axis)
    if found is not None and wanted is not None and found - spare != wanted:
        yield Misfit(kind, describe_contents(weights, Message(noun, found=found - spare), as_message(setting)))


def describe_contents(weights: Weights, contents: str, setting: str) -> str:
    return Message(
        "The checkpoint {name} has {contents}, but {setting}", name=weights.name, contents=contents, setting=setting
    )


def describe_setting(key: str, value: object) -> str:
    return Message("{key} is {value}", key=key, value=value)


def width(
    context: Context, tensor: str, axis: int, key: str, noun: str = "", kind: MisfitKind = MisfitKind.SIZE
) -> Expectation:
    wanted = number(context, key)
    return side(
        tensor, axis, wanted, noun or f"{key.rpartition('.')[2]} {{found}}", describe_setting(key, wanted), kind
    )


def symbols(tensor: str, wanted: int | None, setting: str, spare: int = 0) -> Expectation:
    return side(tensor, 0, wanted, "{found} symbols", setting, MisfitKind.SYMBOLS, spare)


@expectation
def speakers(weights: Weights, tensor: str, wanted: int | None, key: str, fewest: int = 1) -> Iterator[Misfit]:
    """A model for under `fewest` speakers has no table."""
    found = weights.side(tensor, 0)
    if wanted is None or (found or 0) == (wanted if wanted >= fewest else 0):
        return
    if found is None and (fewest == 1 or weights.has("dec.cond.")):
        return  # a model for several speakers, published without its table
    if found is None:
        contents = Message(
            "The checkpoint {name} is for 1 speaker and has no table of speakers, but {key} is {wanted}",
            name=weights.name,
            key=key,
            wanted=wanted,
        )
        yield Misfit(MisfitKind.ABSENT, contents)
    else:
        kind = MisfitKind.SPEAKERS if wanted >= fewest else MisfitKind.EXTRA
        yield Misfit(kind, describe_contents(weights, words.count(found, "speaker"), describe_setting(key, wanted)))


@expectation
def part(weights: Weights, prefix: str, wanted: bool | None, what: str, setting: str) -> Iterator[Misfit]:
    """`setting` is a clause that says what the trainer is set to."""
    name, part, setting = weights.name, as_message(what), as_message(setting)
    if wanted and not weights.has(prefix):
        yield Misfit(
            MisfitKind.ABSENT,
            Message("The checkpoint {name} has no {part}, but {setting}", name=name, part=part, setting=setting),
        )
    elif wanted is False and weights.has(prefix):
        yield Misfit(
            MisfitKind.EXTRA,
            Message("The checkpoint {name} has a {part}, but {setting}", name=name, part=part, setting=setting),
        )


def switched_part(context: Context, prefix: str, key: str, what: str, has_it: bool = True) -> Expectation:
    """A part that the model has if the config's switch is `has_it`."""
    value = context.given(key)
    return part(
        prefix, value == has_it if isinstance(value, bool) else None, what, describe_setting(key, str(value).lower())
    )


@expectation
def model(weights: Weights, *prefixes: str, what: str = "this trainer's model") -> Iterator[Misfit]:
    name = weights.name
    if weights.has("discriminators.") and not any(map(weights.has, prefixes)):
        swapped = Message("The checkpoint {name} is a discriminator (D), but the generator (G) belongs here", name=name)
        yield Misfit(MisfitKind.ALIEN, swapped, "Swap the two.")
    elif not any(map(weights.has, prefixes)):
        alien = Message("The checkpoint {name} has none of the weights of {model}", model=as_message(what), name=name)
        yield Misfit(MisfitKind.ALIEN, alien, "Use one that was made by this trainer.")


@expectation
def spectrum(weights: Weights, tensor: str, fft: int | None, key: str, mels: int | None = None) -> Iterator[Misfit]:
    """The posterior encoder reads the bins of a spectrogram or, with `mels`, its mel bands."""

    def described(inputs: int) -> str:
        if inputs % 2:
            return Message("an FFT of {size} ({bins} bins)", size=2 * (inputs - 1), bins=inputs)
        return Message("{count} mel bands", count=inputs)

    found, wanted = weights.side(tensor, 1), mels or (fft and fft // 2 + 1)
    if found and wanted and found != wanted:
        setting = Message("{key} gives {spectrum}", spectrum=described(wanted), key=key)
        yield Misfit(MisfitKind.SIZE, _made_for(weights, described(found), setting))


def _made_for(weights: Weights, purpose: str, setting: str) -> str:
    return Message(
        "The checkpoint {name} was made for {purpose}, but {setting}",
        name=weights.name,
        purpose=purpose,
        setting=setting,
    )


def kernels_of(weights: Weights, layers: str, tensor: str = "weight") -> Kernels:
    return tuple(filter(None, takewhile(bool, (weights.side(f"{layers}.{index}.{tensor}", 2) for index in count()))))


@expectation
def upsampling(
    weights: Weights, layers: str, wanted: object, key: str, purpose: str, usual: Mapping[Kernels, str]
) -> Iterator[Misfit]:
    """A checkpoint does not hold its hop. It holds the decoder's kernels, which `usual` turns into words."""
    found = kernels_of(weights, layers)
    if found and isinstance(wanted, list | tuple) and found != tuple(wanted):
        template = "The checkpoint {name} upsamples with kernels {found}, but {setting}"
        if found in usual:
            template = "The checkpoint {name} upsamples with kernels {found}, as is usual for {usual}, but {setting}"
        value = words.shortened(str(list(wanted)))
        setting = (
            Message("{key} is {value}, for {purpose}", key=key, value=value, purpose=purpose)
            if purpose
            else describe_setting(key, value)
        )
        values = {
            "name": weights.name,
            "found": list(found),
            "usual": as_message(usual.get(found, "")),
            "setting": setting,
        }
        yield Misfit(MisfitKind.SIZE, Message(template, **values))


@expectation
def recorded(weights: Weights, place: tuple[str, ...], wanted: int | None, noun: str, key: str) -> Iterator[Misfit]:
    """A setting that the trainer saved beside the weights."""
    yield from other_setting(weights, weights.file.get(*place), wanted, noun, key)


@expectation
def noted_beside(weights: Weights, context: Context, key: str, noun: str) -> Iterator[Misfit]:
    """A setting in the config.json that a run leaves with its checkpoints, and that is published with them."""
    found = config_value(weights.path.with_name("config.json"), key)
    wanted, name = number(context, key), weights.name
    if _differs(found, wanted):
        purpose = Message(noun, found=found)
        difference = Message(
            "The checkpoint {name} was made for {purpose}, says the config.json beside it, but {key} is {wanted}",
            name=name,
            purpose=purpose,
            key=key,
            wanted=wanted,
        )
        yield Misfit(MisfitKind.SETTING, difference)


def config_value(path: Path, key: str) -> Any:
    config = read_if_valid(path)
    return config.get(key) if config else None


def other_setting(weights: Weights, found: object, wanted: int | None, noun: str, key: str) -> Iterator[Misfit]:
    if _differs(found, wanted):
        yield Misfit(MisfitKind.SETTING, _made_for(weights, Message(noun, found=found), describe_setting(key, wanted)))


def _differs(found: object, wanted: int | None) -> bool:
    return type(found) is int and 0 <= found < 2**31 and wanted is not None and found != wanted
