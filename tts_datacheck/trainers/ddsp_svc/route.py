"""What preprocess.py and the three training scripts do with the clips. They convert any audio themselves."""

import math
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from tts_datacheck.core.messages import Message
from tts_datacheck.rules import audio, batches, config, features, speakers, splits
from tts_datacheck.rules.wording import advise_rerun
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.ddsp_svc import folders, shifts
from tts_datacheck.trainers.ddsp_svc import settings as keys
from tts_datacheck.trainers.ddsp_svc.folders import STEP, ClipFolder
from tts_datacheck.trainers.ddsp_svc.settings import DdspSettings
from tts_datacheck.trainers.kit import AT_START, AT_THE_ROW, Crash, Step, crashes, damages, drops, notes, only, warns
from tts_datacheck.trainers.shared import audio_steps
from tts_datacheck.trainers.shared.list_steps import NO_SAMPLES

_MARGIN = 0.1  # seconds that a clip needs beyond one crop
_SHORTEST_CROP = 1.0  # that a repair would choose
_LONGEST_RUN = 990  # of short clips, each of which takes a level of Python's 1,000
_SLACK_FRAMES = 2
_VALIDATING = "The trainer stops with {exception} at the first validation, which train.interval_val sets."
_BAD_SPEAKER = Crash("ValueError", AT_START, says="spk_id must be a positive integer from 1 to n_spk")
_ENDLESS = Crash(
    "RecursionError",
    "The trainer stops with {exception} at the first batch.",
    "maximum recursion depth",
    "data_loaders.py:__getitem__",
)
_NO_SCORES = Crash("ZeroDivisionError", _VALIDATING, says="division by zero", inside="solver.py:test")
NO_FEATURE = Crash("FileNotFoundError", AT_START, r"[/\\](f0|volume|aug_vol|mel|aug_mel|units)[/\\].*\.npy'")
_SHORT_CROP = Crash(
    "RuntimeError",
    "The trainer stops with {exception} sooner or later, as it crops at random.",
    "stack expects each tensor to be equal size",
)
_UNEVEN = Crash("RuntimeError", _VALIDATING, says="size of tensor a .* must match", inside="solver.py:test")
OTHER_WIDTH = Crash("RuntimeError", kit.AT_FIRST_STEP, says=r"expected input\[.*\] to have \d+ channels")
_NAN = Crash("ValueError", "The trainer stops with {exception} when a crop holds one.", says=r"\[x\] nan \w*loss")
_UNDECODABLE = Crash("NoBackendError", "The trainer stops with {exception} when it opens such a file.", says="^$")
_NOT_FINITE = Crash(
    "ParameterError", "The trainer stops with {exception} in preprocessing.", says="Audio buffer is not finite"
)
_REMAKE = advise_rerun(STEP)


def derive(rows: pl.DataFrame, prober: kit.Prober, clips: ClipFolder) -> pl.DataFrame:
    settings = clips.settings
    number = pl.when("rewritten").then(pl.col("speaker").cast(pl.Int64, strict=False))
    rows = rows.with_columns(
        spec_frames=kit.resampled(settings.rate) // settings.block,
        speaker_id=number.otherwise(folders.number_as_read(pl.col("clip"))) if settings.speakers > 1 else "speaker_id",
    )
    stays_behind = pl.col("leaves_features") if "leaves_features" in rows else pl.lit(False)
    for kind in settings.features if clips.has_features else ():
        beside_copy = pl.format("{}.{}.npy", "audio", pl.lit(kind))  # where there is none
        rows = prober.feature(rows, kind, pl.when(stays_behind).then(beside_copy).otherwise(folders.feature_path(kind)))
    return rows


def _feature(kind: str) -> kit.Feature:
    return kit.Feature(kind, Message("file in {folder}", folder=kind), STEP)


def _shortest_feature(settings: DdspSettings) -> pl.Expr:
    return pl.min_horizontal(kit.dimension(kind, 0) for kind in settings.features)


def _is_short(clips: ClipFolder) -> pl.Expr:
    settings = clips.settings
    if not settings.counts_frames:
        return pl.col("seconds") < settings.duration + _MARGIN
    return (_shortest_feature(settings) if clips.has_features else pl.col("spec_frames")) < settings.crop


def _too_short(clips: ClipFolder) -> kit.Check:
    settings = clips.settings
    key, seconds = keys.DURATION, settings.duration + (0 if settings.counts_frames else _MARGIN)
    summary = Message("Clips are under {seconds:.3g} s, which is {key} and 0.1 s more", seconds=seconds, key=key)
    if settings.counts_frames:
        summary = Message("Clips are under {seconds:.3g} s, which is {key}", seconds=seconds, key=key)
    return replace(
        batches.under_seconds(pl.col("seconds"), seconds),
        summary=summary,
        where=_is_short(clips),
        advice=Message("Cut longer clips, or lower {key}.", key=key),
        general=Message(
            "All training or all validation clips are under {key} + 0.1 s, which is 2.1 s as shipped", key=key
        ),
    )


def _start_up(clips: ClipFolder) -> Iterator[Step]:
    settings = clips.settings
    summary = Message(
        "Files have an ending that is not among {key} ({endings}), in that case",
        key=keys.ENDINGS,
        endings=", ".join(settings.endings),
    )
    advice = Message("Add their ending there, and run {step}.", step=STEP)
    ignored = replace(audio.not_wav(), summary=summary, where=~clips.is_taken(pl.col("audio")), detail=None)
    if clips.has_features:  # a copy would have no features
        ignored = replace(ignored, advice=advice, rule=features.missing_row.name)
    yield drops(ignored)
    yield crashes(audio.missing_audio(), kit.NO_FILE)
    if not (settings.counts_frames and clips.has_features):
        yield from audio_steps.decoder_steps(_UNDECODABLE)
    outside = ~pl.col("speaker_id").is_between(1, settings.speakers).fill_null(False)
    check = speakers.speaker_folder(max(settings.speakers, 2), keys.SPEAKERS, outside)
    yield crashes(only(settings.speakers > 1, check), _BAD_SPEAKER)
    if not clips.has_features:
        yield crashes(audio.non_finite_audio(), _NOT_FINITE)
        yield drops(audio.silent_audio(), "Preprocessing finds no pitch in them, and moves them into the folder skip.")
        return
    lacks_all = pl.all_horizontal(pl.col(f"{kind}_state") != "ok" for kind in settings.features)
    yield _new_clips(lacks_all)
    for kind in settings.features:
        is_lazy = kind not in ("f0", "volume", "aug_vol") and not (settings.caches_all or settings.counts_frames)
        is_opened = ~lacks_all & ~_is_short(clips) if is_lazy else ~lacks_all
        yield crashes(
            only(is_opened, _feature(kind).missing()), replace(NO_FEATURE, when=AT_THE_ROW if is_lazy else AT_START)
        )
        yield from _feature(kind).reading_steps()


def _new_clips(lacks_all: pl.Expr) -> kit.Gate:
    check = replace(_feature("f0").missing(), summary="Clips have no features", detail=None)
    return crashes(only(lacks_all, check), NO_FEATURE, "They were probably added after preprocessing.")


def training(context: kit.Context, clips: ClipFolder) -> Iterator[Step]:
    settings, short = clips.settings, _is_short(clips)
    yield from _start_up(clips)
    advice = Message(
        "Put them under the folder audio of {path_key}, with an ending that {endings_key} has.",
        path_key=keys.TRAIN_PATH,
        endings_key=keys.ENDINGS,
    )
    yield crashes(batches.no_row_left("There are no training clips", advice), NO_SAMPLES)
    yield kit.plain_batches(settings.batch_size)
    yield lambda state: _voices(state, settings, is_meant=bool(context.source_format))
    yield lambda state: _fit_the_config(state, context, clips)
    run = short.filter(kit.USED).rle().struct
    endless = short.filter(kit.USED).all() | (run.field("len").filter(run.field("value")).max() >= _LONGEST_RUN)
    yield crashes(only(endless.fill_null(False), _too_short(clips)), _ENDLESS, "It looks for a longer clip for ever.")
    yield kit.stops(endless.fill_null(False) & short, "filtered")
    yield drops(_too_short(clips), "The trainer takes the next longer clip in their place, with no warning.")
    if clips.has_features:
        yield from _shift_steps(settings)
        yield from _crop_steps(settings)
        yield _width_gate(settings)
        yield from (crashes(replace(_feature(kind).non_finite(), advice=_REMAKE), _NAN) for kind in settings.features)
    else:
        yield kit.NOT_PREPROCESSED
    yield warns(audio.truncated_audio())


def _voices(state: kit.Walk, settings: DdspSettings, is_meant: bool) -> None:
    """A corpus names its speakers. Subfolders of the user's own may be no more than their order."""
    names = state.rows["speaker"].drop_nulls().unique(maintain_order=True).to_list()
    if (count := len(names)) > max(settings.speakers, 1) and settings.speakers <= 1:
        check, then = speakers.speaker_count(names, keys.SPEAKERS, settings.speakers), "They are learnt as one voice."
        advice = Message(
            "If they are different voices, name the folders 1, 2 and so on, and set {key} to {count}.",
            key=keys.SPEAKERS,
            count=count,
        )
        key, value = keys.SPEAKERS, settings.speakers
        summary = Message("The clips lie in {count} folders, but {key} is {value}", count=count, key=key, value=value)
        state.meet(
            warns(check, then) if is_meant else notes(replace(check, summary=summary, advice=advice, edits=()), then)
        )


def _fit_the_config(state: kit.Walk, context: kit.Context, clips: ClipFolder) -> None:
    """Where most rows are at fault, it is the config that is. That is a finding about no split."""
    settings, rows, gates = clips.settings, state.rows.filter(kit.USED), []
    short, usual = rows.select(_is_short(clips).mean(), pl.col("seconds").quantile(0.1, "lower").alias("usual")).row(0)
    if short and short > 0.5 and usual:
        fitting = next(
            tenths / 10 for tenths in range(math.floor(usual * 10), -2, -1) if tenths / 10 + _MARGIN <= usual
        )
        key, seconds = keys.DURATION, settings.duration
        summary = Message(
            "{key} is {seconds:g}, which {share:.0%} of the clips are too short for",
            share=short,
            key=key,
            seconds=seconds,
        )
        advice = Message("Cut longer clips, or set it to {seconds:g}, as `datacheck fix` does.", seconds=fitting)
        applies = _SHORTEST_CROP <= fitting < settings.duration
        gates.append(warns(config.inconsistent_keys(summary, advice, applies, kit.Edit.of(keys.DURATION, fitting))))
    if (
        clips.has_features
        and rows.select((kit.dimension("units", 1) == pl.lit(settings.encoder_width)).mean()).item() == 1
    ):
        gates.append(crashes(settings.other_width(), OTHER_WIDTH))
    state.findings += kit.walk(None, context.config.path if context.config else None, rows.clear(), gates).findings


def _shift_steps(settings: DdspSettings) -> Iterator[Step]:
    if not settings.has_mels:
        return
    has_table = pl.col("shift_misnamed").is_not_null() | pl.col("rewritten")
    lacking = has_table & pl.col("shift").is_null() & (pl.col("f0_state") == "ok")
    yield crashes(replace(features.missing_row(shifts.FILE, STEP, lacking), advice=_REMAKE), folders.NO_SHIFT)
    misnamed = pl.col("shift_misnamed") & pl.col("shift").is_not_null() & ~pl.col("rewritten")
    summary = Message("{file} names clips with the slashes of another system", file=shifts.FILE)
    yield crashes(features.bad_table(summary, "`datacheck fix` writes it anew.", misnamed), folders.NO_SHIFT)


def _stale(settings: DdspSettings, where: pl.Expr) -> kit.Check:
    found, frames = _shortest_feature(settings), pl.col("spec_frames")
    check = features.stale_feature("", STEP, found, frames, where & ((found - frames).abs() > _SLACK_FRAMES))
    return replace(check, summary="The features do not fit the clip's length", advice=_REMAKE)


def _crop_steps(settings: DdspSettings) -> Iterator[Step]:
    """The crop's start is drawn from the length of the audio, and may lie beyond the end of the features."""
    last_start = ((pl.col("seconds") - settings.duration - _MARGIN) * settings.rate / settings.block).floor()
    overruns = (last_start + settings.crop > _shortest_feature(settings)) & (not settings.counts_frames)
    yield crashes(_stale(settings, overruns), _SHORT_CROP)
    yield damages(_stale(settings, ~overruns), "The trainer learns from the old features, with no warning.")


def _width_gate(settings: DdspSettings) -> Step:
    wrong = (kit.rank("units") != 2) | (kit.dimension("units", 1) != settings.width)
    shape = Message("[frames, {width}] as {key} says", width=settings.width, key=keys.WIDTH)
    advice = Message("Correct {key}, or run {step} again.", key=keys.WIDTH, step=STEP)
    return crashes(replace(_feature("units").wrong_shape(shape, wrong), advice=advice), OTHER_WIDTH)


def validation(clips: ClipFolder) -> Iterator[Step]:
    settings, short = clips.settings, _is_short(clips)
    yield from _start_up(clips)
    yield crashes(kit.as_whole(~kit.USED.any(), splits.empty_validation()), _NO_SCORES)
    yield crashes(only(short.filter(kit.USED).all(), _too_short(clips)), replace(_ENDLESS, when=_VALIDATING))
    yield kit.stops(short.filter(kit.USED).all() & short, "filtered")
    yield drops(_too_short(clips))
    if clips.has_features:
        is_longer = (_shortest_feature(settings) < pl.col("spec_frames")) & (not settings.counts_frames)
        yield crashes(_stale(settings, is_longer), _UNEVEN)
        yield damages(_stale(settings, ~is_longer), "")
        yield _width_gate(settings)
