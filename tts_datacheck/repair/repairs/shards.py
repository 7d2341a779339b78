"""Puts the clips into Parquet shards, for a set that is written as those. Their bytes stay as they are."""

import json
import secrets
from collections.abc import Iterator
from pathlib import Path, PurePath

import polars as pl

from tts_datacheck.audio import shards
from tts_datacheck.core import limits
from tts_datacheck.core.columns import IS_AUDIO, ON_DISK
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.workspace import Progress
from tts_datacheck.formats.parquet import Parquet, name_in_row
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.output import StagedClip
from tts_datacheck.repair.registry import repair
from tts_datacheck.rules import audio

_SHARD_BYTES, _GROUP_BYTES = 500 * limits.MIB, 16 * limits.MIB  # a reader holds one row group at a time
_LABELS = ("text", "speaker", "language")
_FEATURES = {"audio": {"_type": "Audio"}} | {name: {"dtype": "string", "_type": "Value"} for name in _LABELS}


@repair()
def write_shards(draft: Draft) -> None:
    """The last of all, as the rows then name their places in the shards."""
    form = draft.setup.training.format
    if not isinstance(form, Parquet):
        return
    if draft.options.pack:
        raise DatacheckError("Parquet holds its clips, and can be copied as it is. Leave out --pack.")
    if draft.refused:
        raise DatacheckError(draft.todo[0])
    draft.set_aside(~(ON_DISK & IS_AUDIO).fill_null(False), audio.unreadable_audio.name, "It has no clip to pack")
    draft.watch(draft.rows["audio"])
    packed = []
    for name, rows in _shards_of(draft.rows):
        place = (draft.output.folder / str(form.folder) / "data" / name).as_posix()
        staged = (draft.staging or Path()) / f"{secrets.token_hex(8)}.parquet"
        if draft.staging:
            _write(draft, rows, staged)
        draft.clips[place] = StagedClip(staged, int(rows["bytes"].sum()))
        clips = [shards.name_clip(place, at, name_in_row(PurePath(clip).name)) for at, clip in enumerate(rows["audio"])]
        packed.append(rows.with_columns(audio=pl.Series(clips), stamp=pl.lit(None, pl.String)))
    draft.rows = pl.concat([draft.rows.clear(), *packed])


def _parts(rows: pl.DataFrame, most_bytes: int) -> list[pl.DataFrame]:
    part = (pl.col("bytes").cum_sum() - pl.col("bytes")) // most_bytes
    return rows.with_columns(part=part).partition_by("part", include_key=False)


def _shards_of(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """`datasets` takes the split from such a name."""
    for (split,), own in rows.partition_by("split", as_dict=True).items():
        parts = _parts(own, _SHARD_BYTES)
        yield from ((f"{split}-{at:05}-of-{len(parts):05}.parquet", part) for at, part in enumerate(parts))


def _write(draft: Draft, rows: pl.DataFrame, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    clip = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    about = {"huggingface": json.dumps({"info": {"features": _FEATURES}})}
    schema, done = pa.schema([("audio", clip), *((name, pa.string()) for name in _LABELS)], about), 0
    with pyarrow.parquet.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for group in _parts(rows, _GROUP_BYTES):
            cells = [{"bytes": _read(draft, clip), "path": PurePath(clip).name} for clip in group["audio"]]
            writer.write_table(pa.table({"audio": cells, **group.select(_LABELS).to_dict(as_series=False)}, schema))
            done += group.height
            draft.prober.workspace.on_progress(Progress(label="Writing Parquet", done=done, total=rows.height))
            draft.prober.workspace.stop_if_cancelled()


def _read(draft: Draft, clip: str) -> bytes:
    with shards.open_clip(str(draft.clips[clip].staged) if clip in draft.clips else clip) as file:
        return file.read()
