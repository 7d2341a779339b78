"""The row frame: one row per line of a list. Each group of columns has one writer."""

from collections.abc import Mapping

import polars as pl

Schema = Mapping[str, type[pl.DataType] | pl.DataType]

# Written by read/. The fields hold what the user meant; the rest says how the trainer's reading differs.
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

# Written by the trainer's module and pipeline.py.
PLACED: Schema = {
    "row": pl.Int32,  # unique across all lists
    "split": pl.String,
    "audio": pl.String,  # the absolute path that the trainer opens
    "anchor": pl.String,  # the audio that feature files belong to: during a repair, the original of a copy
}

# Written by measure/header.py.
HEADER: Schema = {
    "state": pl.String,  # ok, missing, folder, special or denied
    "bytes": pl.Int64,
    "stamp": pl.String,  # changes whenever the file does
    "container": pl.String,
    "sample_type": pl.String,
    "rate": pl.Int32,
    "channels": pl.Int32,
    "samples": pl.Int64,
    "declared_samples": pl.Int64,  # what the header promises, if that is more than is there
    "decodes": pl.Boolean,  # whether libsndfile opens it
    "header_fault": pl.String,
    "wav_error": pl.String,  # what scipy's WAV reader raises
}

# Written by measure/signal.py. Null after --quick.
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
    "digest": pl.String,
    "envelope": pl.String,  # one hex digit per slice of the clip
}

# Written by measure/run.py from the two groups above. False after --quick.
COMPARED: Schema = {
    "integer_scale": pl.Boolean,  # a float file whose samples are on the 16-bit scale
    "decodes_short": pl.Boolean,
}

# Written by measure/pitch.py, in Hz. Null without --pitch.
PITCH: Schema = {"pitch_low": pl.Float32, "pitch_median": pl.Float32, "pitch_high": pl.Float32}

# Written by the trainer's module, from its settings.
DERIVED: Schema = {
    "seconds": pl.Float64,
    "spec_frames": pl.Int64,  # what the model sees
    "sampler_length": pl.Int64,  # what the sampler believes, from the file's size
    "text_length": pl.Int32,
    "tokens": pl.Int32,
    "unknown_symbols": pl.List(pl.String),
    "speaker_id": pl.Int64,
}

# Written by simulate/.
ROUTED: Schema = {
    "fate": pl.String,  # used, filtered, unbucketed or unused
    "bucket": pl.Int32,
}

# A trainer's feature files add further columns, named in measure/features.py.
ALL: Schema = {**PLACED, **LISTED, **HEADER, **SIGNAL, **COMPARED, **PITCH, **DERIVED, **ROUTED}

MEASURED = (*HEADER, *SIGNAL, *COMPARED, *PITCH)

USED = pl.col("fate") == "used"
ON_DISK = pl.col("state") == "ok"
READS_AS_WAV = ON_DISK & pl.col("header_fault").is_null()
TEXT_AS_READ = pl.coalesce("text_as_read", "text")


def completed(rows: pl.DataFrame, schema: Schema = ALL) -> pl.DataFrame:
    """Add the columns that are missing, as nulls."""
    missing = [pl.lit(None, kind).alias(name) for name, kind in schema.items() if name not in rows.columns]
    return rows.with_columns(missing) if rows.width else pl.DataFrame(schema=schema)
