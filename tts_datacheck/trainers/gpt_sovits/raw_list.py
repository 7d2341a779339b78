"""The user's own list, before preprocessing: which rows will come out of it, and what training makes of them."""

import os
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.rules import audio, lists, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.base import RAW_STAGE
from tts_datacheck.trainers.checkpoints import find
from tts_datacheck.trainers.gpt_sovits import s2
from tts_datacheck.trainers.kit import Step, damages, drops, notes, only
from tts_datacheck.trainers.shared import list_steps

_LAYOUT = kit.Layout(("path", "speaker", "language", "text"), trims=False)
_LANGUAGES = ("ZH", "JA", "EN", "KO", "YUE", "zh", "ja", "jp", "JP", "en", "En", "ko", "Ko", "yue", "Yue")
_LOUDEST = 2.2
_LOST = "Preprocessing prints a message, leaves them out and goes on."
_NEXT = (
    "Give this list to the web UI under a new experiment name, with the audio folder left blank, and run steps 1A"
    " to 1C."
)
_UNUSABLE_AUDIO = (audio.missing_audio, audio.unreadable_audio, audio.silent_audio, audio.non_finite_audio)
GATES = (
    *kit.may_drop(lists.wrong_separator, lists.padding, text.unknown_language, text.empty_text),
    *kit.may_drop(*_UNUSABLE_AUDIO, audio.over_full_scale),
)


def setup(context: kit.Context) -> kit.Setup:
    # The UI fills in the keys that a template lacks, so a config gives values here and no faults.
    reader = kit.SettingsReader(context)
    settings = s2.read_settings(reader, None)
    size = 44 + 2 * kit.resampled(settings.acoustics.rate)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        lengths = settings.acoustics.lengths(resamples=True) | {"sampler_length": size // (2 * settings.acoustics.hop)}
        return kit.plain_derive(rows.with_columns(**lengths), prober)

    list_format = kit.FileList(
        layout=_LAYOUT,
        naming=kit.Naming.FILE_NAME,
        either_slash=True,
        lone_speaker="speaker",
        needs_whole_paths=not os.path.isdir(context.root / "GPT_SoVITS"),
    )
    return kit.Setup(
        splits=(
            list_steps.list_split(
                context, list_format, kit.TRAIN, context.target, "", _route(settings, size), "train.list"
            ),
        ),
        derive=derive,
        needs=kit.Needs(resamples_to=settings.acoustics.rate, languages=_LANGUAGES),
        launch=kit.Launch(reminders=(_NEXT, *_starting(context))),
        stage=kit.Stage.RAW,
        resolved=kit.ResolvedSettings((RAW_STAGE, *reader.settings)),
        sampler=settings.sampler,
    )


def _starting(context: kit.Context) -> Iterator[str]:
    """The web UI has a field for each pretrained model."""
    for part, path in find.with_partners(find.named(context)).items():
        model = "GPT" if path.suffix == ".ckpt" else f"SoVITS-{part}"
        yield Message("Before those steps, give {path} as its pretrained {model} model.", path=str(path), model=model)


def _route(settings: s2.SovitsSettings, size: pl.Expr) -> Iterator[Step]:
    yield from list_steps.column_steps(_LAYOUT, lambda check: replace(list_steps.skips(check), then=_LOST))
    yield drops(lists.byte_order_mark(), _LOST)
    yield notes(lists.stray_characters(), "Preprocessing removes most of them.")
    yield list_steps.NO_JUNK
    yield drops(text.unknown_language(_LANGUAGES), _LOST)
    yield drops(only(list_steps.PADDED_LANGUAGE, lists.padding()), _LOST)
    yield drops(text.empty_text(), "They get no phonemes, so training leaves them out.")
    yield from (drops(rule(), _LOST) for rule in _UNUSABLE_AUDIO)
    yield drops(audio.over_full_scale(_LOUDEST), _LOST)
    yield damages(
        audio.same_base_name(), "Preprocessing keeps the first one's audio, and training uses the last one's text."
    )
    yield damages(audio.truncated_audio(), "The trainer learns the whole transcript from what is left.")
    yield s2.repeat_small_set
    yield from s2.length_steps(settings, size)
    yield kit.unchecked("Phonemes and features (scan logs/<name> after preprocessing)")
