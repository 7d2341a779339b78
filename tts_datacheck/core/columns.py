"""The row frame: one row per line of a list. Each group of columns has one writer.

A row holds what the user meant, and how the trainer's reading differs. A clip has two lengths: `sampler_length` comes
from the file's size, as the samplers take it, and `spec_frames` is what the model sees.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import polars as pl

Schema = Mapping[str, type[pl.DataType] | pl.DataType]

# What a probe did with a row, in the column `<probe>_status`. It is null where the row has no file to measure.
MEASURED_WELL, SKIPPED, FAILED = "measured", "skipped", "failed"
STATUS = pl.Enum([MEASURED_WELL, SKIPPED, FAILED])

# Written by formats/. The fields hold what the user meant; the rest says how the trainer's reading differs.
LISTED: Schema = {
    "line": pl.Int32,
    "raw": pl.String,
    "is_row": pl.Boolean,  # False for blank lines, titles, headers and comments
    "form": pl.String,  # why the line is not in the trainer's form; null if it is
    "unclear": pl.Boolean,  # nothing but the path could be made out
    "field_count": pl.Int32,  # as the trainer splits the line
    "path_intact": pl.Boolean,  # whether the trainer reads the path that the user meant
    "text_as_read": pl.String,  # null where it equals `text`
    "path": pl.String,
    "speaker": pl.String,
    "language": pl.String,
    "text": pl.String,
    "phones": pl.String,
    "tones": pl.String,
    "word2ph": pl.String,
}

# Written by formats/placement.py, for a plain corpus.
IN_CORPUS: Schema = {
    "listed_split": pl.String,  # validation, where the corpus itself marks the row so
    "start": pl.Float64,  # in seconds, if the row stands for a stretch of its file
    "end": pl.Float64,  # null for the file's end
    "review_reason": pl.String,  # why it may not train until someone has reviewed it
}
UNREADABLE_START = -1  # which lies in no recording

# Written by the trainer's module and pipeline.py.
PLACED: Schema = {
    "row": pl.Int32,  # unique across all lists
    "id": pl.Int32,  # the `row` in the scan of the user's own files, which its copies and pieces keep
    "split": pl.String,
    "audio": pl.String,  # the absolute path that the trainer opens
    "original_audio": pl.String,  # the audio that feature files belong to: during a repair, the original of a copy
}

# Written by audio/header.py.
HEADER: Schema = {
    # ok, missing, folder, special or denied; pointer for what Git LFS leaves in a file's place; damaged for a part of
    # a shard; outside for a stretch that its recording does not have
    "state": pl.String,
    "stored_in": pl.String,  # shard or recording, if the clip is no file of its own
    "bytes": pl.Int64,
    "stamp": pl.String,  # a hash, which changes whenever the file does
    "container": pl.String,
    "sample_type": pl.String,
    "rate": pl.Int32,
    "channels": pl.Int32,
    "samples": pl.Int64,  # what libsndfile or scipy returns, if either can open it
    "held_samples": pl.Int64,  # what the file holds, if that is more
    "length_guessed": pl.Boolean,  # the header gives no length, so `samples` is a guess until the file is decoded
    "is_rf64": pl.Boolean,
    "declared_samples": pl.Int64,  # what the header promises, if that is more than is there
    "decodes": pl.Boolean,  # whether libsndfile opens it
    "header_fault": pl.String,
    "wav_error": pl.String,  # what scipy's WAV reader raises
}

# Written by measure/audio/signal.py. Null after --quick.
SIGNAL: Schema = {
    "decoded_samples": pl.Int64,
    "decode_failed": pl.Boolean,
    "non_finite": pl.Int64,
    "peak": pl.Float32,
    "dc": pl.Float32,
    "clipped": pl.Float32,  # share of the samples
    "loudness": pl.Float64,  # LUFS
    "leading_silence": pl.Float32,
    "trailing_silence": pl.Float32,
    "longest_pause": pl.Float32,
    "active_seconds": pl.Float32,
    "snr": pl.Float32,  # dB
    "cutoff": pl.Float32,  # Hz; null if the spectrum has no cliff
    "start_level": pl.Float32,  # dB, against the clip's loud moments
    "end_level": pl.Float32,
    "hum_level": pl.Float32,  # dB, against the clip's mean; null if there is none
    "mains_hertz": pl.Int32,
    "rumble_level": pl.Float32,  # likewise, of what lies under 40 Hz
    "digest": pl.String,
    "envelope": pl.String,  # one hex digit per slice of the clip
}

# Written by measure/runner.py from the two groups above. Null where only the samples could tell, after --quick.
COMPARED: Schema = {
    "integer_scale": pl.Boolean,  # a float file whose samples are on the 16-bit scale
    "decodes_short": pl.Boolean,
    "decodes_long": pl.Boolean,
    "signal_status": STATUS,
}

# Written by measure/audio/pitch.py, in Hz. Null without --pitch.
PITCH: Schema = {"pitch_low": pl.Float32, "pitch_median": pl.Float32, "pitch_high": pl.Float32}

# Written by the trainer's module, from its settings.
DERIVED: Schema = {
    "seconds": pl.Float64,
    "spec_frames": pl.Int64,  # what the model sees
    "sampler_length": pl.Int64,  # what the sampler believes, from the file's size
    "text_length": pl.Int32,
    "tokens": pl.Int32,
    "unknown_symbols": pl.List(pl.String),
    "unknown_sound_marks": pl.List(pl.String),  # these two only where the trainer skips what it lacks
    "unknown_silent_marks": pl.List(pl.String),
    "speaker_id": pl.Int64,
}

# Written by route/.
ROUTED: Schema = {
    "fate": pl.String,  # used, filtered, unbucketed or unused
    "bucket": pl.Int32,
}

# Written by measure/tensors/ for each feature file, after the feature's name: `hubert_shape`. So is `path`.
FILE: Schema = {"state": pl.String, "bytes": pl.Int64, "stamp": pl.String, "modified": pl.Float64}
SHAPE: Schema = {
    "error": pl.String,  # what loading it raises
    "opaque": pl.Boolean,  # datacheck cannot tell what it holds
    "shape": pl.List(pl.Int64),
    "dtype": pl.String,
}
VALUES: Schema = {"non_finite": pl.Boolean, "least": pl.Float64, "most": pl.Float64}
COMPARISON: Schema = {"differs": pl.Boolean}  # a cached spectrogram, from that of its clip

ALL: Schema = {**PLACED, **LISTED, **HEADER, **SIGNAL, **COMPARED, **PITCH, **DERIVED, **ROUTED}

MEASURED = (*HEADER, *SIGNAL, *COMPARED, *PITCH)

USED = pl.col("fate") == "used"
ON_DISK = pl.col("state") == "ok"
IS_EXCERPT = pl.col("start").is_not_null()
IS_AUDIO = pl.col("container").is_not_null()
READS_AS_WAV = ON_DISK & pl.col("header_fault").is_null()
TEXT_AS_READ = pl.coalesce("text_as_read", "text")

_ROWS_WORTH_SPARING = 1000  # in fewer, empty columns take too little memory to be worth the queries


def completed(rows: pl.DataFrame, schema: Schema = ALL) -> pl.DataFrame:
    """Add the columns that are missing, as nulls."""
    present = set(rows.columns)
    if not present:
        return pl.DataFrame(schema=schema)
    return rows.with_columns(nulls({name: kind for name, kind in schema.items() if name not in present}))


def own_sound(rows: pl.DataFrame) -> pl.Expr:
    """The name under which `AudioSource` opens a row's own sound."""
    if "start" not in rows or not rows["start"].count():
        return pl.col("audio")
    stretch = pl.format("{}#t={},{}", "audio", "start", pl.col("end").cast(pl.String).fill_null(""))
    return pl.coalesce(stretch, "audio").alias("audio")


def nulls(schema: Schema) -> list[pl.Expr]:
    return [_null_column(name, kind) for name, kind in schema.items()]


@cache
def _null_column(name: str, kind: type[pl.DataType] | pl.DataType) -> pl.Expr:
    return pl.lit(None, kind).alias(name)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One after the other. A column without any value is added as one null, which takes no memory."""
    if sum(frame.height for frame in frames) < _ROWS_WORTH_SPARING:
        return pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    schema = pl.concat([frame.clear() for frame in frames], how="diagonal_relaxed").schema
    filled = {column.name for frame in frames for column in frame if column.count()} or set(schema)
    parts = [frame.select(name for name in frame.columns if name in filled) for frame in frames]
    if not all(part.width for part in parts):  # it would lose its height
        parts = list(frames)
    return completed(pl.concat(parts, how="diagonal_relaxed", rechunk=True), schema).select(schema.names())
