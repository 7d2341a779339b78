"""Checks that need no trainer, and the stage at which a trainer's data is not yet preprocessed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from tts_datacheck.core.results import TRAIN, Check, Gate, Setting
from tts_datacheck.formats.layout import Layout
from tts_datacheck.measure.runner import Prober
from tts_datacheck.rules import audio, batches, text
from tts_datacheck.rules import lists as list_rules
from tts_datacheck.simulate.route import Step, damages, drops, only, unchecked, warns
from tts_datacheck.trainers.base import AudioFormat, Loaded, Part, Setup, Ties
from tts_datacheck.trainers.context import Context
from tts_datacheck.trainers.shared import lists
from tts_datacheck.trainers.shared.corpus import load_corpus_as

HAS_TEXT = pl.col("text").is_not_null()


def unusable(check: Check) -> Gate:
    return Gate(check, "crash", "No trainer can use them: it stops, or leaves them out.")


NO_CLIPS = unusable(
    batches.nothing_to_train("There are no clips", "Check the path that you gave.", ~pl.col("is_row").any())
)


def clip_steps() -> Iterator[Step]:
    yield lists.NO_JUNK
    for check in (audio.missing_audio(), audio.unreadable_audio(), audio.decoding_fails()):
        yield unusable(check)
    yield unusable(batches.under_seconds(pl.col("seconds"), 0.05, "too little to hold a sound"))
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
    return rows.with_columns(text_length=pl.col("text").str.strip_chars().str.len_chars().cast(pl.Int32))


@dataclass(frozen=True)
class Intake:
    """What a trainer's preprocessing takes: a list in `layout`, or else a folder."""

    audio: AudioFormat
    next_step: str
    layout: Layout | None = None
    output: str = ""
    languages: tuple[str, ...] = ()
    folder: str | None = None
    by_speaker: bool = False  # else the trainer lists only the top of its folder
    steps: tuple[Step, ...] = ()  # what preprocessing itself leaves out
    derive: Callable[[pl.DataFrame, Prober], pl.DataFrame] = plain_derive


def intake_setup(context: Context, intake: Intake) -> Setup:
    steps = [NO_CLIPS, *intake.steps, *clip_steps(), unchecked("Training itself, as the data is not yet preprocessed")]
    if context.options.val:
        steps.append(unchecked("The list given with --val, as preprocessing does not read one"))
    if intake.languages:
        steps.append(unusable(text.unknown_language(intake.languages)))
    ties = Ties(
        intake.audio, languages=intake.languages, converts_all=True, uses_config=False, reminders=(intake.next_step,)
    )
    if intake.layout:
        part = _raw_list(context, intake, intake.layout, steps)
    else:
        part = _raw_folder(context, intake, steps)
        speaker = pl.col("speaker").str.replace_all(r"[^\w -]", "_") + "/" if intake.by_speaker else pl.lit("")
        ties = replace(ties, folder=intake.folder, place=pl.lit(f"{intake.folder}/") + speaker)
    settings = (
        Setting("stage", "before preprocessing", "the form of the data"),
        Setting("sample rate", intake.audio.rate, _rate_origin(context)),
    )
    return Setup((part,), intake.derive, settings, ties=ties)


def _raw_list(context: Context, intake: Intake, layout: Layout, steps: list[Step]) -> Part:
    form = [*lists.column_steps(layout, unusable), *lists.path_steps(layout, unusable)]
    return lists.ListReader(context, layout, lone_speaker="speaker").part(
        TRAIN, context.target, "", iter([*form, *steps]), intake.output
    )


def _raw_folder(context: Context, intake: Intake, steps: list[Step]) -> Part:
    def load() -> Loaded:
        loaded = load_corpus_as(context, Layout(("path", "speaker")), speaker="speaker")
        gates = (*_folder_gates(context, intake, loaded.rows), *loaded.gates)
        return replace(loaded, rows=loaded.rows.with_columns(text=pl.lit(None, pl.String)), gates=gates)

    return Part(TRAIN, context.target, load, (unusable(list_rules.wrong_columns("id|text")), *steps), replaceable=False)


def _folder_gates(context: Context, intake: Intake, rows: pl.DataFrame) -> Iterator[Gate]:
    if context.target is None or not context.target.is_dir():
        yield warns(list_rules.plain_corpus("a folder of clips", True))
    elif not intake.by_speaker:
        nested = list_rules.clips_in_subfolders(context.target)
        yield warns(
            list_rules.plain_corpus("one folder without subfolders", rows.select(nested.where).to_series().any())
        )
        yield drops(nested, "Preprocessing lists only the top of the folder, and leaves them out.")


def _rate_origin(context: Context) -> str:
    if context.options.sample_rate:
        return "--sample-rate"
    return (
        "config"
        if context.config and context.config.has("data.sampling_rate")
        else "assumed; --sample-rate names another"
    )


def configured_rate(context: Context, usual: int) -> int:
    if context.options.sample_rate:
        return context.options.sample_rate
    rate = context.config.get("data.sampling_rate") if context.config else None
    return rate if type(rate) is int and 4000 <= rate <= 192_000 else usual
