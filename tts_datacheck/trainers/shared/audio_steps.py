"""What happens to a clip once it is drawn: loading, the segment cut, and non-finite numbers."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from tts_datacheck.core.columns import IS_AUDIO, READS_AS_WAV
from tts_datacheck.core.results import Check, Crash, Gate
from tts_datacheck.route.samplers import Buckets, fills_batch
from tts_datacheck.route.walk import (
    AT_THE_BATCH,
    AT_THE_ROW,
    Step,
    Walk,
    crashes,
    damages,
    only,
    passes_on,
    unchecked,
    warns,
)
from tts_datacheck.rules import audio, batches
from tts_datacheck.trainers.base import AudioFormat
from tts_datacheck.trainers.shared.acoustics import Acoustics

STEREO_PADDING = Crash(
    "NotImplementedError",
    AT_THE_ROW,
    says="padding with non-constant padding|Padding size .* is not supported",
    inside=r"\w*spectrogram_torch",
)
COLLATE = Crash(
    "RuntimeError",
    AT_THE_BATCH,
    says=r"expand\(|expanded size of the tensor",
    inside="data_utils.py:__call__",
)
SLICING = Crash(
    "RuntimeError",
    "The trainer stops with {exception} sooner or later, as it cuts segments at random.",
    says="expanded size of the tensor",
    inside="slice_(pitch_)?segments",
)
UNOPENED = Crash("LibsndfileError", AT_THE_ROW, says="Error opening|^$|<exception str")
OTHER_RATE = Crash("ValueError", AT_THE_ROW, says="SR doesn't match target")
NO_BACKEND = Crash("NoBackendError", AT_THE_ROW, says="^$")
NOT_FINITE = Crash("ParameterError", AT_THE_ROW, says="not finite everywhere")  # from librosa
CLIP_NOT_FOUND = Crash("FileNotFoundError", AT_THE_ROW, says="No such file")
_SPLINE = Crash(
    "RuntimeError",
    "The trainer stops with {exception} within the first epoch.",
    says=r"numel\(\) == 0",
    inside="rational_quadratic_spline",
)
_SPLINE_IN_VALIDATION = Crash(
    "AssertionError",
    "The trainer stops with {exception} at the first validation.",
    says="^$",
    inside="rational_quadratic_spline",
)
_LOOKS_EMPTY = pl.col("samples").is_null() & (pl.col("container") == "WAV")
SAMPLES = pl.coalesce("samples", pl.when(_LOOKS_EMPTY).then(0))  # as a library counts them
_BEYOND_LIBSNDFILE = IS_AUDIO & ~pl.col("decodes") & ~_LOOKS_EMPTY
_NO_SAMPLES = Crash(
    "RuntimeError", AT_THE_ROW, says=r"numel\(\) == 0|tensor of 0 elements", inside=r"\w*spectrogram\w*"
)
_STOPS_EARLY = "The trainer reads only as far as the header says, with no error."
_UNOPENABLE = {
    "folder": Crash("IsADirectoryError", AT_THE_ROW, says="Is a directory", inside="load_wav_to_torch"),
    "denied": Crash("PermissionError", AT_THE_ROW, says="Permission denied", inside="load_wav_to_torch"),
    "special": Crash("OSError", AT_THE_ROW, says="No such device|Illegal seek", inside="load_wav_to_torch"),
}
_WAV_ERRORS = {
    "ValueError": "File format .* not understood|Unknown wave file format|WAV header is invalid|cannot reshape array",
    "UnboundLocalError": "local variable '(fs|data)'",
    "error": "unpack requires a buffer",
    "ZeroDivisionError": "by zero",
    "TypeError": "data type .* not understood",
}


def no_samples() -> Check:
    check = batches.under_seconds(pl.col("seconds"), 0)
    return replace(check, summary="Clips hold no samples", advice="Export them again.", where=SAMPLES == 0)


def unopenable_steps() -> Iterator[Step]:
    for state, raises in _UNOPENABLE.items():
        yield crashes(only(pl.col("state") == state, audio.unreadable_audio()), raises)


def wav_reader_steps() -> Iterator[Step]:
    """For trainers that read audio with scipy, which takes plain WAV and nothing else."""
    yield from unopenable_steps()
    usual = (
        crashes(
            audio.not_wav() if exception == "ValueError" else audio.broken_header(),
            Crash(exception, AT_THE_ROW, says, inside="load_wav_to_torch"),
        )
        for exception, says in _WAV_ERRORS.items()
    )
    checks = (audio.unreadable_audio(), audio.not_wav(), audio.broken_header())
    yield passes_on(pl.col("wav_error"), AT_THE_ROW, *checks, usual=usual)
    garbled = only(pl.col("wav_error").is_null(), audio.broken_header())
    yield damages(only(pl.col("samples") > 0, garbled), "The trainer reads noise from them, with no error.")
    yield crashes(only(_LOOKS_EMPTY, garbled), _NO_SAMPLES)
    yield unchecked(
        "Whether 24-bit and RF64 WAV files load, as that depends on the trainer's scipy version: the newest read them,"
        " and 1.5.2, which VITS pins, raises ValueError",
        READS_AS_WAV & ((pl.col("sample_type") == "PCM_24") | pl.col("is_rf64")),
    )


def soundfile_steps(undecodable: Crash) -> Iterator[Step]:
    """For trainers that read audio with libsndfile alone."""
    yield from _libsndfile_steps(undecodable)
    yield crashes(_beyond_libsndfile(), undecodable)


def decoder_steps(undecodable: Crash) -> Iterator[Step]:
    """For trainers whose library tries libsndfile, and may have ffmpeg to fall back on."""
    yield from _libsndfile_steps(undecodable)
    yield warns(_beyond_libsndfile(), "The trainer stops at them, unless its audio library finds ffmpeg.")
    yield unchecked("Whether the trainer can open clips in a format that only ffmpeg reads", _BEYOND_LIBSNDFILE)


def _libsndfile_steps(undecodable: Crash) -> Iterator[Step]:
    yield crashes(audio.unreadable_audio(), undecodable)
    yield crashes(audio.decoding_fails(), undecodable)
    yield crashes(only(_LOOKS_EMPTY, audio.broken_header()), _NO_SAMPLES)
    yield damages(audio.understated_length(pl.col("decodes_long")), _STOPS_EARLY)


def _beyond_libsndfile() -> Check:
    return replace(audio.not_wav(), where=_BEYOND_LIBSNDFILE)


def file_steps() -> Iterator[Step]:
    """What holds of a file whichever trainer reads it. Every route starts with these."""
    yield _unknowable
    in_wav = pl.col("held_samples").is_not_null() & (pl.col("container") == "WAV") & (pl.col("samples") > 0)
    yield damages(audio.understated_length(in_wav), _STOPS_EARLY)


def _unknowable(state: Walk) -> None:
    """Such a row has the size and content of no real clip, so all else that could be said of it would mislead."""
    is_pointer = pl.any_horizontal(pl.col("^(.*_)?state$") == "pointer").fill_null(False)
    picked = state.rows.select(is_pointer | pl.col("state").is_in(["damaged", "outside"]).fill_null(False)).to_series()
    if picked.any():
        checks = (audio.lfs_pointer(is_pointer), audio.damaged_shard(), audio.bad_stretch())
        state.meet(*(Gate(check, "crash", "The trainer stops at them, or leaves them out.") for check in checks))
        state.excuse(picked)


def level_gate(divisor: float, where: pl.Expr | bool = True) -> Step:
    return damages(
        only(where, audio.wrong_sample_type(divisor)), "The trainer raises no error, and learns them at that level."
    )


def format_for(acoustics: Acoustics) -> AudioFormat:
    """The sample type that the config's `max_wav_value` suits."""
    integer = "PCM_16" if acoustics.divisor < 2**23 else "PCM_32"
    return AudioFormat(acoustics.rate, "FLOAT" if acoustics.divisor < 256 else integer)


def voice_steps(where: pl.Expr | bool = True) -> Iterator[Step]:
    """For trainers that learn no transcript."""
    yield warns(only(where, audio.silent_audio()), "They teach the model nothing.")
    yield warns(audio.truncated_audio())


def spoken_text_steps() -> Iterator[Step]:
    """For trainers that learn a transcript from each clip."""
    yield damages(audio.silent_audio(), "The trainer learns to say their text as silence.")
    yield damages(audio.truncated_audio(), "The trainer learns the whole transcript from what is left.")


def segment_steps(frames: pl.Expr, acoustics: Acoustics, batch_size: int) -> Iterator[Step]:
    """A start of -1 is rounded to 0, so a clip that is one or two frames short gets by on a longer one's padding."""
    short = batches.under_segment(frames, acoustics.segment_frames, acoustics.frame_seconds)
    fatal = (frames <= acoustics.segment_frames - 3) | fills_batch(frames < acoustics.segment_frames, batch_size)
    yield crashes(only(fatal, short), SLICING)
    yield damages(only(~fatal, short), "The trainer learns the padding as part of them.")


def too_short_to_pad(acoustics: Acoustics, seconds: pl.Expr | None = None) -> Step:
    least = (acoustics.spectrogram().padding + 0.5) / acoustics.rate
    check = batches.under_seconds(
        pl.col("samples") / acoustics.rate if seconds is None else seconds, least, batches.NO_SPECTROGRAM
    )
    return crashes(
        check,
        Crash(
            "RuntimeError",
            AT_THE_ROW,
            says="Padding size should be less|numel\\(\\) == 0",
            inside=r"\w*spectrogram_torch",
        ),
    )


def non_finite_steps(
    check: Check, buckets: Buckets, scaled: bool, stochastic: bool, first_epoch: int = 1
) -> Iterator[Step]:
    """`scaled` is loss scaling, as with fp16. `stochastic` is the duration predictor that has the spline."""
    quiet = scaled or not stochastic
    yield damages(
        only(quiet, check),
        "Every step that holds one is skipped." if scaled else "The model's weights turn into NaN, with no error.",
    )
    check = only(not quiet, check)
    yield _marks_first_step(check, buckets, first_epoch)
    then = "Its message names a spline and no file."
    yield crashes(only(pl.col("in_first_step"), check), _SPLINE_IN_VALIDATION, then)
    yield crashes(only(~pl.col("in_first_step"), check), _SPLINE, then)


def _marks_first_step(check: Check, buckets: Buckets, epoch: int) -> Callable[[Walk], None]:
    def step(state: Walk) -> None:
        matters = isinstance(check.where, pl.Expr) and state.rows.select(check.where.any()).item()
        first = buckets.first_step(state.rows, epoch) if matters else []
        state.rows = state.rows.with_columns(in_first_step=pl.col("row").is_in(first))

    return step
