"""The list reader of the older rhasspy/piper (73c04d8), whose `piper_train.preprocess` runs before training."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import audio, batches, config, speakers
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.piper import metadata, voices
from tts_datacheck.trainers.shared import audio_steps
from tts_datacheck.trainers.shared.caches import next_folder
from tts_datacheck.trainers.shared.list_steps import delimited_split, line_checks
from tts_datacheck.trainers.shared.tables import quote_steps

SCRIPT, PROGRAM = "piper_train", "src/python/piper_train/preprocess.py"
_SINGLE, _WORKERS, _VOICE = "single-speaker", "max-workers", "language"
_FEW_COLUMNS = Crash("AssertionError", AT_START, says="Not enough columns")
_NO_ROWS = Crash("AssertionError", AT_START, says="No utterances found")
_FEW_ROWS = Crash("ValueError", AT_START, says="n must be at least one")
_OUTPUT = "output-dir"


def is_meant(context: kit.Context) -> bool:
    if context.options.script:
        return context.options.script == SCRIPT
    has_its_keys = any(context.given(key) is not None for key in (_SINGLE, _WORKERS, "dataset-format", "input-dir"))
    return has_its_keys or any(os.path.exists(context.root / name) for name in (PROGRAM, SCRIPT))


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context)
    reader.script(SCRIPT, kit.Origin.KEYS_UNLESS_NAMED)
    path = context.target or (context.resolve(reader.text("input-dir")) or context.root) / metadata.FILE
    is_single = reader.boolean(_SINGLE, False)
    workers = reader.integer(_WORKERS, os.cpu_count() or 1, required=False)
    rate = reader.sample_rate("sample-rate", 22050)
    table = metadata.Metadata(base=path.parent, subfolder="wav" if os.path.isdir(path.parent / "wav") else "wavs")
    is_named = path.name == metadata.FILE or bool(context.source_format)
    check = config.inconsistent_keys(
        Message("The list is named {name}", name=path.name), "Name it metadata.csv.", not is_named
    )
    split = delimited_split(context, table, kit.TRAIN, path, "", _route(is_single, workers), metadata.FILE)
    voice = reader.text(_VOICE) or voices.of_set(context, split)
    return kit.Setup(
        splits=(replace(split, route=(*voices.misreading_steps(voice, can_change=False), *split.route)),),
        derive=kit.plain_derive,
        needs=kit.Needs(
            resamples_to=rate,
            one_language=voices.setting(_VOICE, reader.text(_VOICE)),
            cache_folder=_describe_cache(reader),
        ),
        launch=_launch(
            reader,
            context.once_written(path, metadata.FILE),
            voice,
            is_single,
            workers,
            rate,
        ),
        stage=kit.Stage.RAW,
        resolved=reader.finish(crashes(check, Crash("AssertionError", AT_START, says=r"Missing .*metadata\.csv"))),
        script=SCRIPT,
    )


def _describe_cache(reader: kit.SettingsReader) -> kit.CacheFolder:
    """Preprocessing keeps each clip's audio in its output, by the clip's path."""
    context, name = reader.context, reader.text(_OUTPUT, "training")
    exists = os.path.isdir((context.resolve(name) or context.root) / "cache")
    return kit.CacheFolder(
        key=_OUTPUT, name=name, exists=exists, renewal=(kit.Edit.of(_OUTPUT, next_folder(context, name)),)
    )


def _route(is_single: bool, workers: int) -> Iterator[Step]:
    yield from quote_steps()
    for check in line_checks("name|text"):
        yield crashes(only(metadata.CELL_COUNT < 2, check), _FEW_COLUMNS)
    yield kit.stops(metadata.CELL_COUNT < 2)
    yield from metadata.lookup_steps("")
    yield drops(
        only(pl.col("bytes") == 0, audio.unreadable_audio()), "Preprocessing skips them, with a line in its log."
    )
    yield crashes(batches.no_row_left("No row finds its audio", "Put the clips into wav/."), _NO_ROWS)
    few = "There are fewer rows than twice the number of workers"
    declared = kit.may_crash(batches.fewer_rows_than_workers, _FEW_ROWS, few, "Lower --max-workers, or add clips.")
    yield kit.Computed(lambda state: _share_among(state, workers), [declared])
    for check in (
        only(pl.col("bytes") > 0, audio.unreadable_audio()),
        audio.decoding_fails(),
        audio.non_finite_audio(),
    ):
        yield drops(check, "Preprocessing logs an error, and skips them.")
    yield from metadata.text_steps()
    is_sentence = pl.col("speaker").is_null() & (pl.col("cells").list.len() > 2) & kit.USED
    check = speakers.text_taken_for_speaker(is_sentence.sum() > 1, kit.Edit.of(_SINGLE, True))
    yield damages(only(not is_single, check), "The model gets one speaker for each sentence.")
    yield from audio_steps.spoken_text_steps()
    yield kit.NOT_PREPROCESSED


def _share_among(state: kit.Walk, workers: int) -> None:
    rows = state.rows.select(kit.USED.sum()).item()
    edit = kit.Edit.of(_WORKERS, rows // 2) if rows > 1 else None
    state.meet(crashes(batches.fewer_rows_than_workers(rows, workers, edit), _FEW_ROWS))


def _launch(
    reader: kit.SettingsReader, path: Path, voice: str | None, is_single: bool, workers: int, rate: int
) -> kit.Launch:
    values = {
        _VOICE: voice or "",
        "input-dir": words.relative(path.parent, reader.context.root),
        _OUTPUT: reader.text(_OUTPUT, "training"),
        "dataset-format": reader.text("dataset-format", "ljspeech"),
        "sample-rate": str(rate),
        _WORKERS: str(workers),
    }
    if voice is None:
        return voices.without_command(_VOICE)
    flags = [part for key, value in values.items() for part in (f"--{key}", value)]
    flags += [f"--{_SINGLE}"] if is_single else []
    reminder = "Preprocessing caches audio by its path. If a clip has changed, delete cache/ in --output-dir first."
    return kit.Launch(("python", "-m", f"{SCRIPT}.preprocess", *flags), (reminder,))
