"""What each row of a set is known by, as a table."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import xxhash

from tts_datacheck.project.decisions import RowKey

KEY_COLUMNS = ("path", "text", "split", "occurrence", "sound", "seconds", "offset", "recording", "is_scripted", "twins")
NO_KEYS = pl.DataFrame(schema=dict.fromkeys(("path", "audio", "sound", "recording"), pl.String))


def keys_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's `id`, `audio` and key. A sound that several files have tells none of them."""
    has_repeats = rows["path"].hash().n_unique() < rows.height  # grouping a million texts takes 350 MB
    alike, none = ("path", "text", "split"), pl.lit(0, pl.Int32)
    is_own_sound = pl.col("audio").n_unique().over("digest") == 1 if rows["digest"].count() else False
    return rows.select(
        "id",
        "audio",
        "path",
        "text",
        "split",
        occurrence=pl.int_range(pl.len(), dtype=pl.Int32).over(alike) if has_repeats else none,
        sound=pl.when(is_own_sound).then("digest"),
        seconds=pl.col("seconds").round(3),
        offset=pl.lit(None, pl.Float64),
        recording=pl.lit(None, pl.String),
        is_scripted=False,
        twins=(pl.len().over(alike) - 1).cast(pl.Int32) if has_repeats else none,
    )


def digest_of_sounds(rows: pl.DataFrame) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(rows["digest"].sort().to_list()).encode())


def frame_of(keys: Sequence[RowKey]) -> pl.DataFrame:
    """As `keys_of`, for clips that are in no list yet."""
    columns = {name: [getattr(key, name) for key in keys] for name in KEY_COLUMNS}
    rows = pl.DataFrame(columns, schema_overrides={"text": pl.String})
    return rows.with_columns(id=pl.int_range(pl.len(), dtype=pl.Int32), audio="path")


def key_of(row: dict[str, Any]) -> RowKey:
    return RowKey(row["path"] or "", piece=row.get("piece"), **{name: row[name] for name in KEY_COLUMNS[1:]})
