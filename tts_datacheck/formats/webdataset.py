"""WebDataset's tar shards, in which a .json or a .txt lies beside each clip."""

import json
import posixpath
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from tts_datacheck.audio import shards
from tts_datacheck.audio.header import probe_header
from tts_datacheck.core import limits
from tts_datacheck.core.decoding import Decoded
from tts_datacheck.core.results import VALIDATION
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.delimited import encoding_doubt
from tts_datacheck.formats.folder import TRANSCRIPT_SUFFIXES, decode_transcripts
from tts_datacheck.formats.folder_names import speaker_doubt, speakers_in, split_in_names, splits_of
from tts_datacheck.formats.layout import AUDIO_NAME
from tts_datacheck.formats.manifest import Record, has_field
from tts_datacheck.formats.shards import NUMBERED, Shards, damaged_part
from tts_datacheck.formats.unsupported import refuse_archive
from tts_datacheck.route.walk import warns

_LIST = re.compile(r"(?i)\.(csv|tsv|list|jsonl|scp|txt)$")
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e|copying)[^/]*$")
_MEMBERS_TRIED = 200
_END = bytes(tarfile.BLOCKSIZE)


@dataclass
class _Members:
    clips: list[tuple[str, int]] = field(default_factory=list)  # each with the block at which its content starts
    beside: dict[str, bytes] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)
    is_damaged: bool = False

    def sidecar(self, clip: str, *suffixes: str) -> str | None:
        """WebDataset ends a key at the first dot of the name, and other programs at the last."""
        keys = (posixpath.splitext(clip)[0], clip, *([_key_of(clip)] if self._sharers[_key_of(clip)] == 1 else []))
        return next((key + suffix for key in keys for suffix in suffixes if key + suffix in self.beside), None)

    @cached_property
    def _sharers(self) -> Counter[str]:
        """A second clip of a sample, such as `a.ref.flac`, has other words."""
        return Counter(_key_of(clip) for clip, _ in self.clips)


def _key_of(clip: str) -> str:
    folder, name = posixpath.split(clip)
    return posixpath.join(folder, name.partition(".")[0])


@dataclass(frozen=True, kw_only=True)
class WebDataset(Shards):
    name: str = "WebDataset"
    suffixes: tuple[str, ...] = (".tar", ".tar.gz", ".tgz")
    has_speaker_folders: bool = True

    def has_clips(self, shard: str) -> bool:
        try:
            with _open(shard) as archive:
                return any(re.search(AUDIO_NAME, member.name) for member in islice(archive, _MEMBERS_TRIED))
        except (OSError, *shards.TAR_ERRORS):
            return bool(NUMBERED.search(shard))

    def belongs(self, shard: str) -> bool:
        """Its first members may hide its clips, or be damaged."""
        is_named = NUMBERED.search(shard) or split_in_names([posixpath.basename(shard)])
        return bool(is_named) or probe_header(shard).get("state") == "pointer" or self.has_clips(shard)

    def describe(self, context: Context, path: Path) -> str:
        return "WebDataset's tar shards"

    def read(self, context: Context, path: Path) -> Loaded:
        records, folders, saved = list[Record](), list[tuple[str, ...]](), Decoded("")
        for shard, said in self.find(context, path):
            members = _list_members(shard)
            _refuse_if_no_shard(shard, members)
            own, decoded = _records(shard, members, context.options.encoding)
            saved = decoded if decoded.rivals else saved
            records += (record | said for record in own)
            folders += (tuple(posixpath.dirname(name).split("/")) for name, _ in members.clips)
            if members.is_damaged:
                records.append(damaged_part(shard) | said)
                folders.append(())
        folders = [tuple(name for name in own if name.strip(".")) for own in folders]
        records = [
            record | {"split": VALIDATION} if held else record
            for record, held in zip(records, splits_of(folders), strict=True)
        ]
        if any(has_field(record, "speaker") for record in records):
            return self.from_shards(context, path, records, encoding_doubt(saved))
        speakers = speakers_in(path, folders, context.options.speaker_level)
        named = [record | {"speaker": speaker} for record, speaker in zip(records, speakers, strict=True)]
        doubt = warns(speaker_doubt(path, folders, context.options))
        return self.from_shards(context, path, named, encoding_doubt(saved), doubt)


def _open(shard: str, ignore_zeros: bool = False) -> tarfile.TarFile:
    return tarfile.open(shard, "r:" if shard.lower().endswith(".tar") else "r:gz", ignore_zeros=ignore_zeros)


def _list_members(shard: str) -> _Members:
    """Left to itself, `tarfile` takes a damaged header, or a cut between two members, for the end."""
    members = _Members()
    try:
        with _open(shard, ignore_zeros=True) as archive:
            for member in _whole_members(archive, members):
                _add(members, archive, member)
    except (OSError, *shards.TAR_ERRORS):
        members.is_damaged = True
    return members


def _whole_members(archive: tarfile.TarFile, members: _Members) -> Iterator[tarfile.TarInfo]:
    file, end = archive.fileobj, 0
    assert file
    for member in archive:
        if member.offset != end:  # archives that were joined have their ends between them
            file.seek(end)
            members.is_damaged |= end == 0 or any(file.read(min(member.offset - end, limits.MIB)))
        end = archive.offset
        yield member
    file.seek(end)
    members.is_damaged |= file.read(len(_END)) != _END


def _add(members: _Members, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
    """A link holds no content, and is never followed."""
    name = member.name.encode(errors="replace").decode()
    if not member.isfile() or member.issparse() or posixpath.basename(name).startswith("."):
        return
    if re.search(AUDIO_NAME, name):
        assert archive.fileobj
        archive.fileobj.seek(member.offset_data + member.size - 1)
        if archive.fileobj.read(1):
            members.clips.append((name, member.offset_data // tarfile.BLOCKSIZE))
        return
    if name.endswith((".json", *TRANSCRIPT_SUFFIXES)) and member.size <= limits.CONFIG_BYTES:
        assert archive.fileobj
        archive.fileobj.seek(member.offset_data)
        if len(data := archive.fileobj.read(member.size)) == member.size:
            members.beside[name] = data
    if _LIST.search(name) and not _ABOUT.search(name):
        members.lists.append(name)


def _refuse_if_no_shard(shard: str, members: _Members) -> None:
    """A corpus that was merely packed has its transcripts in a list, and would lose them."""
    has_sidecars = any(members.sidecar(name, ".json", *TRANSCRIPT_SUFFIXES) for name, _ in members.clips)
    if not (has_sidecars or members.is_damaged) and members.lists and members.clips:
        refuse_archive(Path(shard))


def _records(shard: str, members: _Members, encoding: str | None) -> tuple[list[Record], Decoded]:
    """A transcript of its own goes before the one in the .json."""
    transcripts = [members.sidecar(name, *TRANSCRIPT_SUFFIXES) for name, _ in members.clips]
    saved = {name: members.beside[name] for name in transcripts if name}
    texts, decoded = decode_transcripts(saved, Path(shard), encoding)
    records = []
    for (name, block), transcript in zip(members.clips, transcripts, strict=True):
        record = _described(members.beside.get(members.sidecar(name, ".json") or "", b"{}"))
        record |= {"text": texts[transcript]} if transcript else {}
        records.append(record | {"audio_filepath": shards.name_clip(shard, block, name)})
    return records, decoded


def _described(data: bytes) -> Record:
    """Lists and tables, such as alignments, are of no use here."""
    try:
        values = json.loads(data)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        return {"held_back": "Its .json cannot be read"}
    return {key: value for key, value in values.items() if not isinstance(value, list | dict)}
