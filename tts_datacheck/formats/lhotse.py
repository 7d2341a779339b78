"""Lhotse's manifests: cuts, or else recordings with their supervisions."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder_names import split_in_name
from tts_datacheck.formats.manifest import Record
from tts_datacheck.formats.plain import PlainFormat

_NAME = re.compile(r"(?i)(cut|recording|supervision).*\.jsonl(\.gz)?$")
_KINDS = (
    ("cuts", {"id", "type", "supervisions"}),
    ("cuts", {"id", "type", "tracks"}),
    ("supervisions", {"id", "recording_id", "start", "channel"}),
    ("recordings", {"id", "sources", "num_samples"}),
)
_FOLDERS_UP = 4


@dataclass(frozen=True, kw_only=True)
class Lhotse(PlainFormat):
    """It is only read: a repair lists its rows in a NeMo manifest."""

    name: str = "Lhotse"

    def recognise(self, context: Context, path: Path) -> bool:
        return bool(_manifests(path))

    def describe(self, context: Context, path: Path) -> str:
        return "Lhotse's manifests"

    def read(self, context: Context, path: Path) -> Loaded:
        records = list[Record]()
        for manifest, kind in _manifests(path).items():
            said = {"split": split_in_name(manifest.name)}
            try:
                own = list(_records(context, manifest, kind))
            except (KeyError, IndexError, TypeError, AttributeError) as error:  # valid JSON, in another shape
                raise _damaged(manifest, error) from error
            records += (record | said for record in _located(own, (context.root, *manifest.parents[:_FOLDERS_UP])))
        return self.from_records(context, path, records)


def _manifests(path: Path) -> dict[Path, str]:
    """In a folder, the fullest kind that it has. Recordings that are named stand for their supervisions."""
    if path.is_dir():
        folders = (path, path / "manifests", path / "data/manifests")
        names = (file for folder in folders for file in sorted(folder.glob("*.jsonl*")) if _NAME.search(file.name))
        kinds = {file: _kind(file) for file in names}
        best = next((kind for kind, _ in _KINDS if kind in kinds.values()), None)
        return {file: kind for file, kind in kinds.items() if kind and kind == best}
    kind = _kind(path) if path.name.lower().endswith((".jsonl", ".jsonl.gz")) else None
    if kind == "recordings" and _kind(partner := _partner(path, "recording", "supervision")) == "supervisions":
        return {partner: "supervisions"}
    return {path: kind} if kind else {}


def _partner(path: Path, own: str, other: str) -> Path:
    return path.with_name(other.join(path.name.rsplit(own, 1)))


def _kind(path: Path) -> str | None:
    try:
        first = next(_objects(path), None)
    except DatacheckError:
        return None
    keys = set(first) if isinstance(first, dict) else set()
    return next((kind for kind, marks in _KINDS if marks <= keys), None)


def _objects(path: Path) -> Iterator[Any]:
    try:
        with storage.open_regular(path) as stored:
            file = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
            while line := file.readline(limits.STORED_BYTES):
                if line.strip():
                    yield json.loads(line)
    except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> DatacheckError:
    cause = words.shortened(storage.reason(error))
    return DatacheckError("Lhotse's manifest {path} cannot be read ({cause}).", path=words.shown(path), cause=cause)


def _records(context: Context, manifest: Path, kind: str) -> Iterator[Record]:
    context.files.watch(manifest)
    if kind == "recordings":
        yield from (_record(recording, recording, 0) for recording in _objects(manifest))
    elif kind == "supervisions":
        context.files.watch(listed := _partner(manifest, "supervision", "recording"))
        if listed == manifest or not listed.exists():
            raise DatacheckError("The recordings of {path} are not beside it.", path=words.shown(manifest))
        recordings = {recording["id"]: recording for recording in _objects(listed)}
        yield from (_record(item, recordings.get(item["recording_id"]), item["start"]) for item in _objects(manifest))
    else:
        for cut in _objects(manifest):
            for item in cut.get("supervisions") or [cut | {"start": 0}]:
                yield _record(item, cut.get("recording"), cut.get("start", 0) + item["start"])


def _record(item: Record, recording: Record | None, start: float) -> Record:
    """`item` is a supervision, or a cut or a recording that has none."""
    record: Record = {key: item[key] for key in ("id", "text", "speaker", "language", "duration") if key in item}
    if said := (item.get("custom") or {}).get("normalized_text"):
        record["text"] = said
    if recording is None:
        return record | {"audio_filepath": item["id"], "held_back": "It has no recording of its own"}
    channels = item.get("channel", recording["sources"][0]["channels"])
    channels = channels if isinstance(channels, list) else [channels]
    source = next((own for own in recording["sources"] if channels[0] in own["channels"]), recording["sources"][0])
    record["audio_filepath"] = source["source"] if source["type"] == "file" else item["id"]
    if start or abs(item["duration"] - recording["duration"]) > 0.001:
        record["offset"] = start
    return record | {"held_back": _why_not_usable(recording, source, channels)}


def _why_not_usable(recording: Record, source: Record, channels: list[int]) -> str | None:
    if source["type"] != "file":
        return "Its sound is no file, but comes from a command, an address or the manifest itself"
    if any(transform["name"] != "Resample" for transform in recording.get("transforms") or ()):
        return "Lhotse changes its sound as it loads it"
    return None if set(source["channels"]) <= set(channels) else "It is only one of its file's channels"


def _located(records: list[Record], homes: tuple[Path, ...]) -> Iterator[Record]:
    """Paths count from where the recipe ran, which is the root or a folder above the manifest."""
    tried = [record["audio_filepath"] for record in records[:50]]
    home = max(homes, key=lambda home: sum(os.path.isfile(home / str(name)) for name in tried))
    return (record | {"audio_filepath": (home / str(record["audio_filepath"])).as_posix()} for record in records)
