"""Lhotse's manifests: cuts, or else recordings with their supervisions."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.folder_names import split_in_names
from tts_datacheck.formats.manifest import Record
from tts_datacheck.formats.paths import home_of
from tts_datacheck.formats.plain import PlainFormat

_NAME = re.compile(r"(?i)(cut|recording|supervision).*\.jsonl(\.gz)?$")
_KINDS = (
    ("cuts", {"id", "type", "supervisions"}),
    ("cuts", {"id", "type", "tracks"}),
    ("supervisions", {"id", "recording_id", "start", "channel"}),
    ("recordings", {"id", "sources", "num_samples"}),
)
_FOLDERS_UP = 4
Item = TypeVar("Item")


class _Source(msgspec.Struct):
    type: str
    channels: list[int]
    source: str


class _Recording(msgspec.Struct):
    id: str
    duration: float
    sources: Annotated[list[_Source], msgspec.Meta(min_length=1)]
    transforms: list[dict[str, Any]] | None = None


class _Supervision(msgspec.Struct):
    id: str
    start: float
    duration: float
    channel: int | list[int] | None = None
    recording_id: str = ""
    text: str | None = None
    speaker: str | int | None = None
    language: str | None = None
    custom: dict[str, Any] | None = None


class _Cut(msgspec.Struct):
    """A mixed or a padding cut has no recording."""

    id: str
    start: float = 0
    duration: float = 0
    channel: int | list[int] | None = None
    supervisions: list[_Supervision] = []
    recording: _Recording | None = None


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
            own, said = list(_records(context, manifest, kind)), {"split": split_in_names([manifest.name])}
            homes = (context.root, *manifest.parents[:_FOLDERS_UP])
            home = home_of([record["audio_filepath"] for record in own], homes) or context.root
            records += (item | said | {"audio_filepath": (home / item["audio_filepath"]).as_posix()} for item in own)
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
        keys = set(next(_objects(path, dict[str, Any]), ()))
    except DatacheckError:
        return None
    return next((kind for kind, marks in _KINDS if marks <= keys), None)


def _objects(path: Path, kind: type[Item]) -> Iterator[Item]:
    try:
        with storage.open_regular(path) as stored:
            file = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
            while line := file.readline(limits.STORED_BYTES):
                if line.strip():
                    yield msgspec.convert(json.loads(line), kind)  # Lhotse may write NaN, which only `json` takes
    except (OSError, EOFError, zlib.error, ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = words.shortened(storage.reason(error))
        raise DatacheckError(
            "Lhotse's manifest {path} cannot be read ({cause}).", path=words.shown(path), cause=cause
        ) from error


def _records(context: Context, manifest: Path, kind: str) -> Iterator[Record]:
    context.files.watch(manifest)
    if kind == "recordings":
        yield from (_record(_Supervision(own.id, 0, own.duration), own) for own in _objects(manifest, _Recording))
    elif kind == "supervisions":
        context.files.watch(listed := _partner(manifest, "supervision", "recording"))
        if listed == manifest or not listed.exists():
            raise DatacheckError("The recordings of {path} are not beside it.", path=words.shown(manifest))
        recordings = {recording.id: recording for recording in _objects(listed, _Recording)}
        yield from (_record(item, recordings.get(item.recording_id)) for item in _objects(manifest, _Supervision))
    else:
        for cut in _objects(manifest, _Cut):
            for item in cut.supervisions or [_Supervision(cut.id, 0, cut.duration, cut.channel)]:
                yield _record(msgspec.structs.replace(item, start=cut.start + item.start), cut.recording)


def _record(item: _Supervision, recording: _Recording | None) -> Record:
    text = (item.custom or {}).get("normalized_text") or item.text
    record: Record = {"text": text, "speaker": item.speaker, "language": item.language, "duration": item.duration}
    record = {key: value for key, value in record.items() if value is not None}
    if recording is None:
        return record | {"audio_filepath": item.id, "held_back": "It has no recording of its own"}
    channels = [item.channel] if isinstance(item.channel, int) else item.channel or recording.sources[0].channels
    source = next((own for own in recording.sources if set(own.channels) & set(channels)), recording.sources[0])
    record["audio_filepath"] = source.source if source.type == "file" else item.id
    if item.start or abs(item.duration - recording.duration) > 0.001:
        record["offset"] = item.start
    return record | {"held_back": _why_not_usable(recording, source, channels)}


def _why_not_usable(recording: _Recording, source: _Source, channels: list[int]) -> str | None:
    if source.type != "file":
        return "Its sound is no file, but comes from a command, an address or the manifest itself"
    if any(transform.get("name") != "Resample" for transform in recording.transforms or ()):
        return "Lhotse changes its sound as it loads it"
    return None if set(source.channels) <= set(channels) else "It is only one of its file's channels"
