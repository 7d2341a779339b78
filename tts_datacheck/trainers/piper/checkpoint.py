"""Piper. Lightning resumes from --ckpt_path; the two kinds of warm start copy what fits."""

from collections.abc import Iterator
from dataclasses import replace

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, sentences
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find, generators
from tts_datacheck.trainers.checkpoints.expect import number
from tts_datacheck.trainers.piper import current, older
from tts_datacheck.trainers.piper.launch import RESUME, WARM_START, WARM_VOCODER

_OLDER_RESUME = "resume_from_checkpoint"
_SAVED, _SPEAKERS = "hyper_parameters", "model.num_speakers"
_WARM_ADVICE = Message(
    "Give it as --{flag} instead, which copies the weights that fit and keeps your settings.", flag=WARM_START
)
_OVERRIDES = kit.Reaction("damage", "Piper silently trains with the checkpoint's settings in place of yours.")
_DECIDES = kit.Reaction("advice", "Piper trains with the checkpoint's settings.", severity="note")
_NO_STEPS = kit.Reaction("damage", "Piper ends without a single step.")
_SKIPS = kit.Reaction("advice", "Piper copies the weights that fit, and silently starts the others from nothing.")
_RESUMED = kit.CheckpointLoader(
    weights=("state_dict",),
    needs=("optimizer_states", "lr_schedulers"),
    reactions={**kit.STRICT, kit.MisfitKind.SETTING: _OVERRIDES, kit.MisfitKind.FINISHED: _NO_STEPS},
    objects=kit.Objects.REFUSED,
    objects_advice=_WARM_ADVICE,
)
_WARMED = kit.CheckpointLoader(
    weights=("state_dict",),
    reactions={
        **dict.fromkeys(kit.STRICT, _SKIPS),
        kit.MisfitKind.ALIEN: replace(_SKIPS, effect="damage"),
        kit.MisfitKind.SPEAKERS: kit.NEW_SPEAKERS,
    },
    objects=kit.Objects.LOADED,
)
_OLDER = kit.CheckpointLoader(weights=("state_dict",), reactions=kit.STRICT)
_MODEL = expect.model("model_g.")
_DEFAULTS = {"sample_rate": 22050, "hop_length": 256, "filter_length": 1024, "num_speakers": 1}
_NOUNS = {"sample_rate": "{found} Hz", "hop_length": "a hop of {found}", "filter_length": "an FFT of {found}"}


def plan(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    keys = (RESUME, WARM_START, WARM_VOCODER, _OLDER_RESUME, "trainer.max_epochs")
    way = next((key for key in keys[:-1] if context.given(key)), RESUME)
    path = find.named(context) or context.resolve(context.given(way))
    if path is None:
        return kit.CheckpointPlan()
    if setup.script == older.SCRIPT:
        return kit.CheckpointPlan(pretrained=_OLDER.start(path, [_MODEL]), keys=keys)
    key, count = "data.num_symbols", number(context, "data.num_symbols", 256)
    symbols = expect.symbols(f"model_g.{generators.SYMBOLS}", count, expect.describe_setting(key, count))
    if way in (RESUME, _OLDER_RESUME):
        expects: tuple[kit.Expectation, ...] = (
            _MODEL,
            _generation,
            symbols,
            _saved_settings(context, context.sample(setup.training.path)),
            _epochs(context),
        )
        return kit.CheckpointPlan(pretrained=_RESUMED.start(path, expects), keys=keys)
    voices = expect.speakers(f"model_g.{generators.SPEAKERS}", number(context, _SPEAKERS, 1), _SPEAKERS, fewest=2)
    expects = (_MODEL, *_vocoder(context), *((symbols, voices) if way == WARM_START else ()))
    return kit.CheckpointPlan(pretrained=_WARMED.start(path, expects), keys=keys)


def _setting(context: kit.Context, name: str) -> int | None:
    flag = context.options.sample_rate if name == "sample_rate" else None
    return flag or number(context, f"model.{name}", _DEFAULTS[name])


def _vocoder(context: kit.Context) -> Iterator[kit.Expectation]:
    key = "model.upsample_kernel_sizes"
    qualities = {(16, 16, 8): "low and medium quality", (16, 16, 4, 4): "high quality"}
    yield expect.upsampling(
        "model_g.dec.ups", current.sizes(context.given(key, [16, 16, 8])) or None, key, "", qualities
    )
    for name, noun in _NOUNS.items():
        yield expect.recorded((_SAVED, name), _setting(context, name), noun, f"model.{name}")


def _generation(weights: kit.Weights) -> Iterator[kit.Misfit]:
    if weights.file.get(_SAVED, "sample_bytes") is not None:
        refusal = kit.Reaction("crash", "It does not know the setting model.sample_bytes.", "SystemExit")
        difference = Message(
            "The checkpoint {name} was made by the older rhasspy/piper, but this is piper1", name=weights.name
        )
        yield kit.Misfit(kit.MisfitKind.SETTING, difference, _WARM_ADVICE, refusal)


@kit.expectation
def _saved_settings(weights: kit.Weights, context: kit.Context, sample: list[list[str]]) -> Iterator[kit.Misfit]:
    """They replace those of the command line, which matters where the user chose one."""
    for name, noun in _NOUNS.items():
        chosen = context.given(f"model.{name}") or (name == "sample_rate" and context.options.sample_rate)
        for misfit in expect.recorded((_SAVED, name), _setting(context, name), noun, f"model.{name}")(weights):
            yield replace(misfit, advice=_WARM_ADVICE, reaction=_OVERRIDES if chosen else _DECIDES)
    found, wanted = weights.file.get(_SAVED, "num_speakers"), _setting(context, "num_speakers")
    if type(found) is int and wanted and 0 < found < 2**31 and found != wanted:
        setting = expect.describe_setting(_SPEAKERS, wanted)
        difference = expect.describe_contents(weights, words.count(found, "speaker"), setting)
        yield kit.Misfit(kit.MisfitKind.SETTING, difference, _WARM_ADVICE, _with_speakers(found, wanted, sample))


def _with_speakers(found: int, wanted: int, sample: list[list[str]]) -> kit.Reaction:
    if found == 1:
        return replace(_OVERRIDES, then=sentences(_OVERRIDES.then, "That blends the speakers into one voice."))
    if all(len(row) > 2 for row in sample) and len({row[1] for row in sample}) <= found:
        return _DECIDES if wanted > 1 else _OVERRIDES
    return kit.Reaction("crash", "It takes the checkpoint's number, which the list does not fit.", "AssertionError")


@kit.expectation
def _epochs(weights: kit.Weights, context: kit.Context) -> Iterator[kit.Misfit]:
    last, most = weights.file.get("epoch"), number(context, "trainer.max_epochs")
    if type(last) is int and most is not None and 0 <= most <= last + 1 < 2**31:
        name, epochs = weights.name, words.count(last + 1, "epoch")
        difference = Message(
            "The checkpoint {name} has trained for {epochs}, but trainer.max_epochs is {most}",
            name=name,
            epochs=epochs,
            most=most,
        )
        advice = Message("The count goes on: add your epochs to {count}.", count=last + 1)
        yield kit.Misfit(kit.MisfitKind.FINISHED, difference, advice)
