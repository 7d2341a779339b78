"""Audio files that a trainer cannot load, or loads as something else."""

from collections.abc import Mapping

import polars as pl

from tts_datacheck.core.columns import IS_AUDIO, ON_DISK, READS_AS_WAV
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import commonest, with_details

_CONVERTS = "`datacheck fix` converts them into copies."
_TYPE = pl.col("sample_type")
_TYPE_NAMES = {
    "PCM_U8": "8-bit",
    "PCM_16": "16-bit",
    "PCM_24": "24-bit",
    "PCM_32": "32-bit",
    "PCM_64": "64-bit",
    "FLOAT": "float",
    "DOUBLE": "float",
}
# The largest value that scipy's reader returns for each sample type. It widens 24 bits to 32.
_FULL_SCALES = {"PCM_U8": 128.0, "PCM_16": 2.0**15, "PCM_24": 2.0**31, "PCM_32": 2.0**31, "FLOAT": 1.0, "DOUBLE": 1.0}
_FULL_SCALES["PCM_64"] = 2.0**63
FULL_SCALE = _TYPE.replace_strict(_FULL_SCALES, default=None, return_dtype=pl.Float64)
# Two steps of 16-bit audio: what dither leaves of silence.
SILENT = (pl.col("peak") <= 2 / 32768) & (pl.col("decoded_samples") > 0)
_COMPRESSED = (pl.col("container") != "WAV") | ~_TYPE.is_in(list(_FULL_SCALES))


@rule()
def missing_audio() -> Check:
    """No file has this path. It counts from the folder in which the trainer starts, not from the list's folder."""
    advice = (
        "`datacheck fix` looks for files that have moved. If the trainer starts in another folder, name it with --root."
    )
    return Check("Audio files are missing", advice, pl.col("state") == "missing")


@rule()
def unreadable_audio() -> Check:
    """The path leads to a folder or a pipe, to a file that may not be read, or to one that holds no audio."""
    states = {"folder": "a folder", "special": "not an ordinary file", "denied": "permission denied"}
    content = pl.when(pl.col("bytes") == 0).then(pl.lit("an empty file")).otherwise(pl.lit("not audio, or damaged"))
    detail = pl.col("state").replace_strict(states, default=content)
    where = pl.col("state").is_in(list(states)) | (ON_DISK & ~IS_AUDIO)
    advice = "Restore the files or their permissions, or take the rows out."
    return Check("Files cannot be read as audio", advice, where, detail=detail, particulars=commonest)


@rule(title="audio that Git LFS did not fetch")
def lfs_pointer(where: pl.Expr) -> Check:
    """The file is the few lines of text that Git leaves in the place of a large file until Git LFS fetches it."""
    advice = "Install Git LFS, then run `git lfs pull` in the repository that you cloned them from."
    return Check("Files are Git LFS pointers, and their content was never downloaded", advice, where)


@rule(name="unreadable-audio")
def decoding_fails() -> Check:
    """A compressed file can also have a valid header and fail part of the way through."""
    return Check("Decoding fails part of the way through", "Export the clips again.", pl.col("decode_failed"))


@rule(title="audio that is not WAV")
def not_wav() -> Check:
    """The file is MP3, FLAC or another compressed format, whatever its name says. Renaming does not convert it."""
    detail = pl.when(pl.col("container") == "WAV").then(_TYPE).otherwise("container")
    return Check(with_details("Files are {details}, not plain WAV"), _CONVERTS, IS_AUDIO & _COMPRESSED, detail=detail)


@rule(title="broken WAV headers")
def broken_header() -> Check:
    """The WAV header is wrong, as after a recorder was killed. Players forgive that; the trainer's reader does not."""
    where = pl.col("header_fault").is_not_null() & IS_AUDIO & ~_COMPRESSED
    advice = "`datacheck fix` writes copies with a valid header."
    return Check("WAV headers are broken", advice, where, detail=pl.col("header_fault"), particulars=commonest)


@rule(name="broken-header")
def understated_length(where: pl.Expr) -> Check:
    """Or the file holds more sound than its header says, as do MP3s that were written to a pipe or joined."""
    read, held = ((pl.col(name) / pl.col("rate")).round(2) for name in ("samples", "held_samples"))
    return Check(
        "Files hold more sound than their headers say",
        "`datacheck fix` writes whole copies.",
        where,
        detail=pl.format("{} s by the header, {} s in the file", read, held),
        badness=held - read,
    )


@rule(title="wrong sample rate")
def wrong_rate(want: int) -> Check:
    """The clip's sample rate is not the one that the trainer is set to."""
    summary = with_details("Clips are at {details}, but the trainer expects {rate} Hz", rate=want)
    return Check(summary, _CONVERTS, pl.col("rate") != want, detail=pl.format("{} Hz", "rate"))


@rule(title="mixed sample rates")
def mixed_rates(usual: int) -> Check:
    """The clips of a plain corpus do not all have one sample rate."""
    summary = with_details("Clips are at {details}, and most others at {rate} Hz", rate=usual)
    advice = "`datacheck fix --trainer NAME` converts them all to that trainer's rate."
    return Check(summary, advice, pl.col("rate") != usual, detail=pl.format("{} Hz", "rate"))


@rule(title="stereo audio", symptom=r"\[2, ?\d+, ?\d+\]|\[\d+, 2\]|[Pp]adding|1D|dimensions|^$")
def not_mono(most: int = 1) -> Check:
    """The clip has more channels than the trainer can load."""
    detail = pl.when(pl.col("channels") == 2).then(pl.lit("stereo")).otherwise(pl.format("{}-channel", "channels"))
    return Check(with_details("Clips are {details}, not mono"), _CONVERTS, pl.col("channels") > most, detail=detail)


@rule()
def wrong_sample_type(divisor: float) -> Check:
    """The trainer divides every sample by one fixed number, which suits only one sample type. Others come out
    thousands of times too loud or too quiet, with no error."""
    # Some programs write float files on the 16-bit scale.
    unmeasured = pl.col("integer_scale").is_null() & pl.col("non_finite").is_null()
    scale = pl.when(pl.col("integer_scale")).then(2.0**15).when(~unmeasured).then(FULL_SCALE)
    level = scale / divisor
    times = pl.max_horizontal(level, 1 / level).round().cast(pl.Int64, strict=False)
    values = _TYPE.replace(_TYPE_NAMES), times
    loud, quiet = pl.format("{} ({}x too loud)", *values), pl.format("{} ({}x too quiet)", *values)
    detail = pl.when(level > 1).then(loud).otherwise(quiet)
    where = READS_AS_WAV & (~level.is_between(0.25, 4) | (_TYPE == "PCM_U8"))
    return Check(with_details("Samples are {details}"), _CONVERTS, where, detail=detail)


@rule(title="NaN in the audio")
def non_finite_audio() -> Check:
    """A float file holds NaN or infinite samples. One is enough to turn a model's weights into NaN."""
    advice = "Export the clips again. `datacheck fix` bridges gaps of up to 5 ms, and sets other clips aside."
    count = pl.col("non_finite")
    return Check(
        "Clips hold NaN or infinite samples", advice, count > 0, detail=pl.format("{} samples", count), badness=count
    )


@rule()
def silent_audio() -> Check:
    """The clip is silent from start to end."""
    return Check("Clips are silent", "Export them again, or take the rows out.", SILENT)


@rule(title="audio over full scale")
def over_full_scale(most: float) -> Check:
    """A float file goes far over full scale."""
    summary, detail = (
        Message("Clips peak over {most} times full scale", most=most),
        pl.format("peak {}", pl.col("peak").round(1)),
    )
    return Check(summary, _CONVERTS, pl.col("peak") > most, detail=detail)


@rule()
def truncated_audio() -> Check:
    """The file ends before its header says that it should, as after an interrupted copy. The header of a file that was
    written to a pipe gives no size, and is not counted."""
    promised = pl.coalesce("declared_samples", "samples")
    present = pl.coalesce("decoded_samples", "samples")
    where = pl.col("declared_samples").is_not_null() | pl.col("decodes_short")
    detail = pl.format("{} of {} s", (present / pl.col("rate")).round(2), (promised / pl.col("rate")).round(2))
    return Check(
        "Files are cut off", "Copy or export them again.", where, detail=detail, badness=1 - present / promised
    )


@rule(title="unusable file names")
def unusable_name() -> Check:
    """The trainer names a clip's other files by replacing every lower-case `.wav` in its path. That goes wrong for
    `.WAV`, for other extensions, and inside a folder whose name holds `.wav`."""
    detail = pl.when(WAV_IN_FOLDER).then(pl.lit(".wav in a folder's name")).otherwise(pl.lit("no lower-case .wav"))
    advice = "Rename them, or let `datacheck fix` use copies with plain names."
    summary = with_details("Paths have {details}, which the trainer needs to name a clip's other files")
    return Check(summary, advice, ON_DISK & (WAV_IN_FOLDER | NO_WAV_IN_PATH), detail=detail)


@rule(title="names that would overwrite audio", symptom=r"b'\\x80")
def overwrites_audio() -> Check:
    """The path has no lower-case `.wav`, so the trainer's cache gets the recording's own name and replaces it."""
    advice = "Do not start training. Rename the files to end in .wav, or let `datacheck fix` use copies."
    return Check(
        "RECORDINGS WILL BE OVERWRITTEN, as their paths have no lower-case .wav", advice, READS_AS_WAV & NO_WAV_IN_PATH
    )


@rule(title="clips with the same name")
def same_base_name() -> Check:
    """Two clips in different folders have one file name, and the trainer tells clips apart by that name alone."""
    name = pl.col("path").str.extract(r"([^/\\]*)$")
    where = ON_DISK & (pl.col("audio").filter(ON_DISK).n_unique().over(name) > 1)
    return Check("Different clips share a file name", "Rename them, or let `datacheck fix` use copies.", where)


NO_WAV_IN_PATH = ~pl.col("path").str.contains(".wav", literal=True)
WAV_IN_FOLDER = pl.col("path").str.contains(r"\.wav.*[/\\]")


@rule(title="wrong start or end times")
def bad_stretch() -> Check:
    """A row of a corpus stands for a stretch of a recording, and its start or end does not lie in that."""
    return Check(
        "The row's stretch does not lie in its recording",
        "Check the times, which count in seconds.",
        pl.col("state") == "outside",
    )


@rule()
def damaged_shard() -> Check:
    """A tar or Parquet file is cut off or damaged. One row stands for each shard whose clips cannot even be listed."""
    shard = pl.col("audio").str.extract(r"([^/]*)/[^/]*$")
    advice = "Download or copy these shards again. All that can be read of them was checked."
    where = pl.col("state") == "damaged"
    return Check("Shards are damaged", advice, where, excerpt=shard, particulars=commonest)


@rule()
def stale_copy(originals: Mapping[str, str]) -> Check:
    """The row names a copy that `fix --apply` converted, and its original has been replaced or edited since."""
    original = pl.col("audio").replace_strict(originals, default=None, return_dtype=pl.String)
    advice = "`datacheck fix` goes back to the originals, and converts them again if they need it."
    return Check("Clips have changed since they were converted", advice, original.is_not_null(), excerpt=original)
