"""Parquet files with the audio inside, as Hugging Face's `datasets` writes them."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tts_datacheck.audio import shards
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.manifest import Record
from tts_datacheck.formats.shards import Shards, damaged_part

_PLAIN_TYPE = re.compile(r"(dictionary<values=)?((large_)?string|u?int|float|double|bool)")


@dataclass(frozen=True, kw_only=True)
class Parquet(Shards):
    name: str = "Parquet"
    suffixes: tuple[str, ...] = (".parquet",)

    def has_clips(self, shard: str) -> bool:
        try:
            return shards.Cells(shard).column is not None
        except shards.DamagedShardError:
            return True

    def describe(self, context: Context, path: Path) -> str:
        return "Parquet with the audio inside"

    def read(self, context: Context, path: Path) -> Loaded:
        found = self.find(context, path)
        return self.from_shards(context, path, [row | said for shard, said in found for row in _records(shard)])


def _records(shard: str) -> Iterator[Record]:
    """Each row group is read by itself, so a damaged one costs only its own rows."""
    import pyarrow

    try:
        cells = shards.Cells(shard)
    except shards.DamagedShardError:
        yield damaged_part(shard)
        return
    number, is_damaged = 0, False
    for group in range(cells.file.num_row_groups):
        try:
            yield from _records_in(cells, shard, group, number)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
            is_damaged = True
        number += cells.file.metadata.row_group(group).num_rows
    if is_damaged:
        yield damaged_part(shard)


def _records_in(cells: shards.Cells, shard: str, group: int, first: int) -> Iterator[Record]:
    schema, labels = cells.file.schema_arrow, _labels(cells.file.schema_arrow)
    plain = [column.name for column in schema if _PLAIN_TYPE.match(str(column.type))]
    table = cells.file.read_row_group(group, [*plain, f"{cells.column}.path"], use_threads=False)
    outside = _rows_without_bytes(cells, group, first)
    stored: list[Record] = table.to_pylist() or [{}] * table.num_rows
    for number, values in enumerate(stored, first):
        row: Record = {
            key: labels[key].get(value) if key in labels else value
            for key, value in values.items()
            if not _is_nan(value)
        }
        name = (row.pop(cells.column or "", None) or {}).get("path") or ""
        if name and number in outside:
            yield row | {"audio_filepath": os.path.join(os.path.dirname(shard), name)}
        else:
            yield row | {"audio_filepath": shards.name_clip(shard, number, name_in_row(name))}


def name_in_row(stored: str) -> str:
    return stored if re.search(AUDIO_NAME, stored) else f"{stored or 'clip'}.wav"


def _is_nan(value: object) -> bool:
    """pandas writes that for a value which is missing."""
    return isinstance(value, float) and math.isnan(value)


def _rows_without_bytes(cells: shards.Cells, group: int, first: int) -> set[int]:
    """`datasets` can save only the paths of files that stay on the disk. The footer says whether any row is so."""
    about = cells.file.metadata.row_group(group)
    chunks = (about.column(at) for at in range(about.num_columns))
    counts = (chunk.statistics for chunk in chunks if chunk.path_in_schema == f"{cells.column}.bytes")
    numbers, lacking = range(first, first + about.num_rows), sum(count.null_count or 0 for count in counts if count)
    if lacking in (0, about.num_rows):
        return set(numbers[:lacking])
    found = set()
    with contextlib.suppress(shards.DamagedShardError):  # measuring names the rows that are left
        for number in numbers:
            if not cells.read(number):
                found.add(number)
    return found


class _Feature(msgspec.Struct):
    names: list[str] = []


class _Info(msgspec.Struct):
    features: dict[str, _Feature | list[Any]]


class _About(msgspec.Struct):
    info: _Info


def _labels(schema: Any) -> dict[str, dict[int, str]]:
    """A column of classes, such as speakers or languages, holds numbers. Their names are in the schema."""
    with contextlib.suppress(msgspec.DecodeError):  # another program wrote it
        features = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b""), type=_About).info.features
        return {
            key: dict(enumerate(own.names)) for key, own in features.items() if isinstance(own, _Feature) and own.names
        }
    return {}
