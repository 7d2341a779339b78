"""Data that has no trainer yet."""

from dataclasses import replace
from pathlib import Path

from tts_datacheck.core.messages import Message, Omission
from tts_datacheck.core.results import Setting
from tts_datacheck.formats.plain import Manifest, PlainFormat, recognise
from tts_datacheck.rules import audio, splits
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Step, notes, only, warns
from tts_datacheck.trainers.shared.raw import EMPTY_SET, clip_steps, unusable

_NO_TRAINER = (
    "No trainer was named, so only what all of them need was checked: that the clips can be read, how they sound, and"
    " that no transcript is empty. The clips' lengths and the amount of speech were not judged. --trainer names one."
)


def setup(context: kit.Context) -> kit.Setup:
    target, validation, rate = context.target, context.options.val, context.options.sample_rate
    if target is None:
        raise kit.DatacheckError(
            "Name the corpus to check: a metadata.csv, a JSON Lines manifest or a folder of audio."
        )
    found = [_split(context, kit.TRAIN, target, EMPTY_SET)]
    if validation:
        empty = only(
            validation != target, splits.empty_validation(advice="Move a few rows into it, or leave out --val.")
        )
        split = _split(
            context, kit.VALIDATION, validation, replace(unusable(empty), then="Most trainers stop on that.")
        )
        found.append(replace(split, output=f"validation{''.join(Path(split.output).suffixes)}"))
    return kit.Setup(
        splits=tuple(found),
        derive=kit.plain_derive,
        needs=kit.Needs(audio=kit.AudioFormat(rate), converts_all=rate is not None),
        stage=kit.Stage.PLAIN,
        resolved=kit.ResolvedSettings(
            (Setting("form", _form_of(context, target).describe(context, target), "the data"),)
        ),
        remarks=(Omission.of(_NO_TRAINER, "what a trainer needs (--trainer)"),),
    )


def _form_of(context: kit.Context, path: Path) -> PlainFormat:
    known = context.source_format if path == context.target else None
    return known if isinstance(known, PlainFormat) else recognise(context, path)


def _split(context: kit.Context, name: str, path: Path, if_empty: Step) -> kit.Split:
    plain = _form_of(context, path)
    route = (unusable(plain.check_lines(context, path)), if_empty, *clip_steps(), _mixed_formats)
    if not plain.output:
        return kit.Split(
            name=name, format=Manifest(), path=path, route=route, output=Manifest.output, source_format=plain
        )
    split = kit.Split(name=name, format=plain, path=path, route=route, output=plain.name_output(context, path))
    return replace(split, file_gates=lambda: plain.saving_gates(context, path))


def _mixed_formats(state: kit.Walk) -> None:
    rates = state.rows.filter(kit.USED).group_by("rate").len().drop_nulls().sort("len", "rate")["rate"]
    if len(rates) > 1:
        state.meet(warns(audio.mixed_rates(rates[-1]), "Most trainers need one rate."))
    state.meet(notes(only(kit.USED, audio.not_mono()), "Most trainers need mono."))


GENERIC = kit.Trainer(
    name="generic",
    title=Message("a plain corpus"),
    upstream="",
    commit="",
    setup=setup,
    amount=kit.Amount("Name a trainer with --trainer to see how much it asks for"),
    detect=kit.Detect(),
)
