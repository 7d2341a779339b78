"""The user's own list, before preprocessing: which rows will come out of it, and what training makes of them."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from tts_datacheck.core.results import TRAIN
from tts_datacheck.formats.base import Naming
from tts_datacheck.formats.context import Context
from tts_datacheck.formats.delimited import FileList
from tts_datacheck.formats.layout import Layout
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.walk import Step, damages, drops, notes, only, unchecked
from tts_datacheck.rules import audio, text
from tts_datacheck.rules import lists as list_rules
from tts_datacheck.trainers.base import (
    RAW_STAGE,
    Launch,
    Needs,
    ResolvedSettings,
    Setup,
    Stage,
)
from tts_datacheck.trainers.gpt_sovits import s2
from tts_datacheck.trainers.settings.acoustics import resampled
from tts_datacheck.trainers.settings.reader import SettingsReader
from tts_datacheck.trainers.steps import lists
from tts_datacheck.trainers.steps.raw import plain_derive

_LAYOUT = Layout(("path", "speaker", "language", "text"), trims=False)
_LANGUAGES = ("ZH", "JA", "EN", "KO", "YUE", "zh", "ja", "jp", "JP", "en", "En", "ko", "Ko", "yue", "Yue")
_LOUDEST = 2.2
_LOST = "Preprocessing prints a message, leaves them out and goes on."
_NEXT = (
    "Give this list to the web UI under a new experiment name, with the audio folder left blank, and run steps 1A"
    " to 1C."
)


def setup(context: Context) -> Setup:
    # The UI fills in the keys that a template lacks, so a config gives values here and no faults.
    reader = SettingsReader(context)
    settings = s2.read_settings(reader, None)
    size = 44 + 2 * resampled(settings.acoustics.rate)

    def derive(rows: pl.DataFrame, prober: Prober) -> pl.DataFrame:
        lengths = settings.acoustics.lengths(resamples=True) | {"sampler_length": size // (2 * settings.acoustics.hop)}
        return plain_derive(rows.with_columns(**lengths), prober)

    form = FileList(layout=_LAYOUT, naming=Naming.FILE_NAME, either_slash=True, lone_speaker="speaker")
    return Setup(
        splits=(lists.list_split(context, form, TRAIN, context.target, "", _route(settings, size), "train.list"),),
        derive=derive,
        needs=Needs(resamples_to=settings.acoustics.rate, languages=_LANGUAGES),
        launch=Launch(reminders=(_NEXT,)),
        stage=Stage.RAW,
        resolved=ResolvedSettings((RAW_STAGE, *reader.settings)),
        sampler=settings.sampler,
    )


def _route(settings: s2.SovitsSettings, size: pl.Expr) -> Iterator[Step]:
    yield from lists.column_steps(_LAYOUT, lambda check: replace(lists.skips(check), then=_LOST))
    yield drops(list_rules.byte_order_mark(), _LOST)
    yield notes(list_rules.stray_characters(), "Preprocessing removes most of them.")
    yield lists.NO_JUNK
    yield drops(text.unknown_language(_LANGUAGES), _LOST)
    padded_language = pl.col("raw").str.split("|").list.get(2, null_on_oob=True) != pl.col("language")
    yield drops(only(padded_language, list_rules.padding()), _LOST)
    yield drops(text.empty_text(), "They get no phonemes, so training leaves them out.")
    for check in (
        audio.missing_audio(),
        audio.unreadable_audio(),
        audio.silent_audio(),
        audio.non_finite_audio(),
        audio.over_full_scale(_LOUDEST),
    ):
        yield drops(check, _LOST)
    yield damages(
        audio.same_base_name(), "Preprocessing keeps the first one's audio, and training uses the last one's text."
    )
    yield damages(audio.truncated_audio(), "The trainer learns the whole transcript from what is left.")
    yield s2.repeat_small_set
    yield from s2.length_steps(settings, size)
    yield unchecked("Phonemes and features, which preprocessing has yet to make. Scan logs/<name> afterwards")
