"""A manifest: one JSON object for each clip, as JSON Lines or in one array."""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from tts_datacheck.audio import shards
from tts_datacheck.core import columns, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats import placement
from tts_datacheck.formats.corpus import Finder, with_audio, with_empty_transcripts, with_names_to_write
from tts_datacheck.formats.dialect import EDGES, fields_named, is_comment
from tts_datacheck.formats.filelist import Lines

Record = dict[str, Any]
_KEYS = {
    "path": ("audio_filepath", "audio_file", "audio_path", "audio", "wav_path", "wav", "path", "file_name", "file"),
    "text": ("text", "normalized_text", "text_normalized", "spoken_text", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speaker_name", "speaker_id", "spk", "character"),
    "language": ("language", "lang"),
    "review_reason": ("held_back",),
    **placement.NAMES,
}
_STAMP = "shard_stamp"
_NO_FIELDS = ("id", "name", "label")  # too common in JSON to mean a clip or a transcript


def is_manifest(source: Lines) -> bool:
    return source.is_json_array or any(_record(line) is not None for line in source.lines.head(5))


def read_manifest(source: Lines, root: Path) -> pl.DataFrame:
    """The rows of an array are numbered in their order."""
    rows = []
    for number, entry in enumerate(_entries(source), 1):
        record = _record(entry) or {}
        keys = {field: _key(record, field) for field in _KEYS}
        fields = {field: _as_text(_value(record[key])) for field, key in keys.items() if key}
        if _STAMP in record and "path" in fields:
            _require_same_shard(fields["path"], record[_STAMP], source.path)
        if record.get("held_back") is True:
            fields["review_reason"] = "true"
        if _keys(tuple(record))["text"]:
            fields.setdefault("text", "")
        rows.append({"line": number, "raw": entry, **fields, "is_row": _is_row(entry), "unclear": "path" not in fields})
    frame = pl.DataFrame(
        rows, schema={**columns.LISTED, **dict.fromkeys((*placement.NAMES, "review_reason"), pl.String)}
    )
    return placement.with_placement(with_audio(with_empty_transcripts(frame), Finder.near(source.path, root)))


def write_manifest(rows: pl.DataFrame, in_place: bool, source: Lines | None = None) -> str:
    """In the form of `source`, if the rows came from a manifest. Keys that datacheck does not read stay."""
    entries = list(_written_entries(with_names_to_write(rows, in_place)))
    if source is None:
        return "".join(f"{entry}\n" for entry in entries)
    if entries == [entry for entry in _entries(source) if _is_row(entry)]:
        return source.as_saved(source.lines)
    return source.as_saved(
        ["[", *(f"{entry}," for entry in entries[:-1]), *entries[-1:], "]"] if source.is_json_array else entries
    )


def has_field(record: Record, field: str) -> bool:
    return _key(record, field) is not None


def lines_of(rows: pl.DataFrame) -> Iterator[str]:
    """A new manifest of any format's rows. A line that could not be made out stays, to be set aside with its reason."""
    rows = columns.completed(
        rows,
        {**columns.LISTED, **columns.IN_CORPUS, "seconds": pl.Float64, "reference": pl.String, "stored_in": pl.String},
    )
    start = pl.col("start").replace(columns.UNREADABLE_START, None)
    digits = 6 if rows["start"].count() else 3  # among stretches a length ends the clip, so it is exact to the sample
    fields = {
        "audio_filepath": pl.col("audio"),
        "offset": pl.col("start"),
        "duration": pl.when(columns.IS_EXCERPT)
        .then((pl.col("end") - start).round(6))
        .otherwise(pl.col("seconds").round(digits)),
        "text": pl.col("text").str.strip_chars(),
        "held_back": pl.col("review_reason"),
        **{name: pl.col(name) for name in ("speaker", "language")},
        "split": pl.col("listed_split"),
        "ref_audio": pl.col("reference"),
    }
    for row in rows.select("unclear", "raw", "stored_in", **fields).iter_rows(named=True):
        if re.fullmatch("0|[1-9][0-9]{0,8}", row["speaker"] or ""):
            row["speaker"] = int(row["speaker"])  # as NeMo wants it
        record = {key: row[key] for key in fields if row[key] is not None}
        if row["stored_in"] == "shard":
            record[_STAMP] = _stamp_of_shard(row["audio_filepath"])
        yield row["raw"] if row["unclear"] or not row["audio_filepath"] else json.dumps(record, ensure_ascii=False)


def _stamp_of_shard(clip: str) -> str:
    return str(storage.stamp(shards.file_of(clip)))


def _require_same_shard(clip: str, stamp: object, listing: Path) -> None:
    """A clip is found by its place in the shard, where another may lie now."""
    if stamp != _stamp_of_shard(clip):
        raise DatacheckError(
            "{shard} has changed since {path} was made of it. Start again from the shards.",
            shard=words.shown(posixpath.dirname(clip)),
            path=words.shown(listing),
        )


def _entries(source: Lines) -> list[str]:
    if not source.is_json_array:
        return source.lines.to_list()
    try:
        items = json.loads("\n".join(line.lstrip(EDGES) if _is_row(line) else "" for line in source.lines))
    except (ValueError, RecursionError) as error:
        raise DatacheckError(
            "{path} starts as a JSON array, but is not one: {error}.", path=words.shown(source.path), error=error
        ) from None
    return [_encodable(json.dumps(item, ensure_ascii=False)) for item in items]


def _written_entries(rows: pl.DataFrame) -> Iterator[str]:
    names = ("raw", "path", "text", "speaker", "seconds", "audio", "listed_audio", "listed_split", "start")
    for row in rows.select(names).iter_rows(named=True):
        record, changes = _record(row["raw"]) or {}, Record()
        for field in ("path", "text", "speaker"):
            key = _key(record, field)
            if row[field] is not None and (_as_text(_value(record[key])) if key else "") != row[field]:
                old = record[key] if key else None
                changes[key or _KEYS[field][0]] = old | {"path": row[field]} if isinstance(old, dict) else row[field]
        if row["audio"] != row["listed_audio"]:
            record.pop(_STAMP, None)
        if row["listed_split"] and not record:  # a folder told it
            changes["split"] = row["listed_split"]
        if "duration" in record and row["start"] is None and row["audio"] != row["listed_audio"]:
            changes["duration"] = row["seconds"]
        yield _encodable(json.dumps(record | changes, ensure_ascii=False)) if changes and row["path"] else row["raw"]


def _is_row(line: str) -> bool:
    return bool(text := line.strip(EDGES)) and not is_comment(text)


def _as_text(value: object) -> str:
    """pandas writes a column of whole numbers as 1.0 when one of them is missing."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else _encodable(str(value))


def _record(line: str) -> Record | None:
    try:
        record = json.loads(line.strip(EDGES).removesuffix(","))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _key(record: Record, field: str) -> str | None:
    return next((key for key in _keys(tuple(record))[field] if type(_value(record[key])) in (str, int, float)), None)


@lru_cache(maxsize=64)
def _keys(present: tuple[str, ...]) -> dict[str, list[str]]:
    """Those of each field, best first: the usual keys, and then any name that a table's header could have."""
    named = dict(zip(present, fields_named([re.sub("[ -]", "_", key.lower()) for key in present]), strict=True))
    spelt = {key.lower(): key for key in reversed(present)} | {key: key for key in present}
    others = {key: field for key, field in named.items() if key.lower() not in _NO_FIELDS}
    return {
        field: [*(spelt[key] for key in usual if key in spelt), *(key for key in others if others[key] == field)]
        for field, usual in _KEYS.items()
    }


def _value(entry: object) -> object:
    """Hugging Face's datasets export a clip as {"bytes": ..., "path": ...}."""
    return entry.get("path") if isinstance(entry, dict) else entry


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no UTF-8 text can hold."""
    return text.encode("utf-8", "replace").decode()
