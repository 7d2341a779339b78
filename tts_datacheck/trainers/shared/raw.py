"""Checks that need no trainer, and the stage at which a trainer's data is not yet preprocessed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import polars as pl

from tts_datacheck.core.results import TRAIN, Check, Gate, Origin, Setting
from tts_datacheck.formats.base import Context, Format
from tts_datacheck.formats.delimited import FileList
from tts_datacheck.formats.layout import Layout
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.walk import Step, damages, only, unchecked, warns
from tts_datacheck.rules import audio, batches, lists, text
from tts_datacheck.trainers.base import (
    RAW_STAGE,
    Launch,
    Needs,
    ResolvedSettings,
    Setup,
    Split,
    Stage,
)
from tts_datacheck.trainers.checkpoints import runs
from tts_datacheck.trainers.settings import SettingsReader
from tts_datacheck.trainers.shared import list_steps
from tts_datacheck.trainers.shared.texts import length_of

_BATCH_SIZE, _RATE = "train.batch_size", "data.sampling_rate"
HAS_TEXT = pl.col("text").is_not_null()
NOT_PREPROCESSED = unchecked("Training itself, as the data is not yet preprocessed")


def unusable(check: Check) -> Gate:
    return Gate(check, "crash", "No trainer can use them: it stops, or leaves them out.")


EMPTY_SET = unusable(
    batches.nothing_to_train("There are no clips", "Check the path that you gave.", ~pl.col("is_row").any())
)


def clip_steps() -> Iterator[Step]:
    yield list_steps.NO_JUNK
    for check in (audio.missing_audio(), audio.unreadable_audio(), audio.decoding_fails()):
        yield unusable(check)
    yield unusable(
        batches.under_seconds(pl.col("seconds"), 0.05, "Clips are under {seconds:.3g} s, too little to hold a sound")
    )
    yield warns(audio.broken_header(), "Many trainers cannot load them.")
    yield damages(audio.non_finite_audio(), "They turn a model's weights into NaN.")
    yield damages(text.empty_text(), "A model would learn them as speech without words.")
    yield damages(only(HAS_TEXT, audio.silent_audio()), "A model would learn to say their text as silence.")
    yield damages(
        only(HAS_TEXT, audio.truncated_audio()), "A model would learn the whole transcript from what is left."
    )
    yield warns(only(~HAS_TEXT, audio.silent_audio()))
    yield warns(only(~HAS_TEXT, audio.truncated_audio()))


def plain_derive(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
    return rows.with_columns(text_length=length_of(pl.col("text").str.strip_chars()))


def raw_setup(
    context: Context,
    split: Split,
    needs: Needs,
    *reminders: str,
    derive: Callable[[pl.DataFrame, Prober], pl.DataFrame] = plain_derive,
) -> Setup:
    """For the input of a trainer's preprocessing. The route of `split` has only what is that trainer's own."""
    route = [*split.route, *clip_steps(), NOT_PREPROCESSED]
    if context.options.val not in (None, context.target):
        route.append(unchecked("The list given with --val, as preprocessing does not read one"))
    if needs.languages:
        route.append(unusable(text.unknown_language(needs.languages)))
    return Setup(
        splits=(replace(split, route=tuple(route)),),
        derive=derive,
        needs=replace(needs, converts_all=True),
        launch=Launch(reminders=reminders),
        stage=Stage.RAW,
        resolved=ResolvedSettings(
            (RAW_STAGE, Setting("sample rate", needs.audio.rate, _rate_origin(context))),
            option_of_key={_RATE: "sample_rate"},
        ),
    )


def with_made_config(setup: Setup, context: Context, launch: Launch, batch_size: int) -> Setup:
    """For a preprocessing that makes the config which the command takes with -c, with this batch size.

    A last step sets that and the rate, even to the usual values: the config may be the user's, or an earlier run's.
    """
    reader, config = SettingsReader(context, missing=None), launch.command[launch.command.index("-c") + 1]
    values = {_BATCH_SIZE: reader.batch_size(_BATCH_SIZE, batch_size), _RATE: setup.needs.audio.rate}
    launch = replace(launch, steps=(*launch.steps, runs.editing(config, values)), step_settings=(_BATCH_SIZE,))
    option_of_key = {**reader.option_of_key, **setup.resolved.option_of_key}
    resolved = ResolvedSettings(
        (*setup.resolved.settings, *reader.settings), keys=frozenset(values), option_of_key=option_of_key
    )
    return replace(setup, launch=launch, resolved=resolved)


def raw_list(context: Context, layout: Layout, output: str, filters: Iterable[Step] = ()) -> Split:
    route = (*list_steps.column_steps(layout, unusable), *list_steps.path_steps(layout, unusable), EMPTY_SET, *filters)
    list_format = FileList(layout=layout, lone_speaker="speaker")
    return list_steps.list_split(context, list_format, TRAIN, context.target, "", route, output)


def raw_folder(context: Context, clips: Format) -> Split:
    route = (unusable(lists.wrong_columns("id|text")), EMPTY_SET)
    return Split(name=TRAIN, format=clips, path=context.target, route=route, source_format=context.source_format)


def _rate_origin(context: Context) -> str:
    if context.options.sample_rate:
        return Origin.SAMPLE_RATE_FLAG
    return Origin.CONFIG if context.given(_RATE) else "assumed; --sample-rate names another"


def configured_rate(context: Context, usual: int) -> int:
    if context.options.sample_rate:
        return context.options.sample_rate
    rate = context.given(_RATE)
    return rate if type(rate) is int and 4000 <= rate <= 192_000 else usual
