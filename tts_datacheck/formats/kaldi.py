"""Kaldi's data folders. Each line of a list is an id, white space and a value, and the ids join the lists."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tts_datacheck.audio.header import probe_header
from tts_datacheck.core import columns, words
from tts_datacheck.core.decoding import BOM
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import TRAIN, VALIDATION, Check, Gate, worded
from tts_datacheck.formats.base import Context, Loaded
from tts_datacheck.formats.delimited import encoding_doubt
from tts_datacheck.formats.paths import folder_at, home_of
from tts_datacheck.formats.placement import TRAINING_NAME, VALIDATION_NAME
from tts_datacheck.formats.plain import PlainFormat
from tts_datacheck.route.walk import Step, unchecked, warns
from tts_datacheck.rules import lists

CLIPS, TEXTS, SPEAKERS, LANGUAGES, SEGMENTS = "wav.scp", "text", "utt2spk", "utt2lang", "segments"
LISTS = (CLIPS, TEXTS, SPEAKERS, LANGUAGES, SEGMENTS, "spk2utt", "utt2dur", "reco2dur")
_PATHS_TRIED = 50
_UNSET = "None"  # what Lhotse writes for a text or a speaker that it lacks
_FILE = r"""(?P<file>'[^']+'|"[^"$`\\]+"|(?!-)[^\s'"$`\\|&;<>()*?]+)"""
_FLAC_FLAGS = r"(?: -[cds]+| --(?:stdout|decode|silent))*"
_SOX_OUTPUT = r"(?: -t wav| -r (?P<rate>\d+)| -c (?P<mono>1)| -b 16| -e signed(?:-integer)?)+"
_FFMPEG_FLAGS = r"(?: -threads \d+| -nostdin| -hide_banner| -(?:v|loglevel) \w+)*"
_FFMPEG_OUTPUT = r"(?: -ar (?P<rate>\d+)| (?P<mono>-ac 1|-map_channel 0\.0\.0)| -f wav| -threads \d+)+"
_SPHERE_FLAGS = r"(?: -f wav| -p| -c (?P<mono>1))*"
# Commands that only decode one file. A rate or one channel is no effect if the file has that already.
_DECODERS = {
    "flac": rf"{_FLAC_FLAGS} {_FILE}{_FLAC_FLAGS}",
    "sox": rf"(?: -t \w+)? {_FILE}{_SOX_OUTPUT} -",
    "ffmpeg": rf"{_FFMPEG_FLAGS} -i {_FILE}{_FFMPEG_OUTPUT} (?:pipe:1|-)",
    "sph2pipe": rf"{_SPHERE_FLAGS} {_FILE}",
    "cat": rf" {_FILE}",
}


class Entry(NamedTuple):
    line: int
    raw: str
    id: str  # empty on a blank line
    value: str


@dataclass(frozen=True)
class KaldiList:
    """One list, as it was meant. One that is not there has no entries."""

    path: Path
    entries: tuple[Entry, ...] = ()

    @classmethod
    def read(cls, context: Context, path: Path) -> "KaldiList":
        lines = context.lines(path).lines if os.path.isfile(path) else ()
        cut = ((raw, [*raw.replace(BOM, "").strip().split(maxsplit=1), "", ""]) for raw in lines)
        return cls(path, tuple(Entry(line, raw, *parts[:2]) for line, (raw, parts) in enumerate(cut, 1)))

    @cached_property
    def values(self) -> dict[str, str]:
        """Of an id that is repeated, the last."""
        return {entry.id: entry.value for entry in self.entries if entry.id}

    @cached_property
    def disputed(self) -> set[str]:
        """The ids that have several values."""
        counts = Counter(name for name, _ in {(entry.id, entry.value) for entry in self.entries})
        return {name for name, count in counts.items() if count > 1}


def clip_of(value: str, base: Path) -> str | None:
    """The file that a line of wav.scp stands for. None if only running a command would give its sound."""
    if not value.endswith("|"):
        return None if re.search(r"\.ark:\d+$", value) else value.strip("\"'")
    spaced = re.sub(r"""('[^']*'|"[^"]*")|\s+""", lambda match: match[1] or " ", value[:-1].strip())
    command = re.sub(r"^[\w./-]*/", "", spaced)  # the program's own folder
    found = next(filter(None, (re.fullmatch(name + rest, command) for name, rest in _DECODERS.items())), None)
    if found is None:
        return None
    file, rate, mono = shlex.split(found["file"])[0], *map(found.groupdict().get, ("rate", "mono"))
    header = probe_header((base / file).as_posix()) if rate or mono else {}
    is_resampled = rate and header.get("rate") not in (None, int(rate))
    return None if is_resampled or (mono and (header.get("channels") or 1) > 1) else file


def first_clips(clips: KaldiList) -> list[str]:
    """As they are listed."""
    found = (clip_of(value, Path(os.devnull)) for value in islice(clips.values.values(), _PATHS_TRIED))
    return list(filter(None, found))


def data_folders(parent: Path) -> dict[Path, str | None]:
    """Those right inside, each with the split that its name gives."""
    names = {TRAIN: re.compile(rf"{TRAINING_NAME.pattern}|tr_no_dev"), VALIDATION: VALIDATION_NAME}
    folders = sorted(path.parent for path in parent.glob(f"*/{CLIPS}"))
    return {one: next((split for split in names if names[split].fullmatch(one.name)), None) for one in folders}


@dataclass(frozen=True, kw_only=True)
class KaldiFolder(PlainFormat):
    """It is only read: a repair lists its rows in a manifest."""

    name: str = "Kaldi data folder"

    def recognise(self, context: Context, path: Path) -> bool:
        return (path.is_dir() or path.name in LISTS) and bool(_parts(path))

    def describe(self, context: Context, path: Path) -> str:
        return "a Kaldi data folder"

    def check_lines(self, context: Context, path: Path) -> Check:
        advice = "Give each id in wav.scp its path, and each line of segments one of those ids, a start and an end."
        return replace(lists.wrong_columns("id path"), summary="Rows name no recording", advice=advice)

    def read(self, context: Context, path: Path) -> Loaded:
        parts = _parts(path)
        has_times = any(os.path.isfile(folder / SEGMENTS) for folder in parts)
        records: list[dict[str, object]] = []
        lines: list[int] = []
        gates = list[Step]()
        for folder, split in parts.items():
            own = {name: KaldiList.read(context, folder / name) for name in LISTS[:5]}
            earlier = lines[-1] if lines else 0
            for line, record in _records(context, own, has_times):
                lines.append(earlier + line)
                records.append(record | ({"split": split} if split else {}))
            gates += _doubts(context, own)
        kept = _without_copies(records)
        loaded = self.from_records(context, path, (records[index] for index in kept))
        is_command = pl.Series(["command" in records[index] for index in kept], dtype=pl.Boolean)
        rows = loaded.rows.with_columns(
            line=pl.Series([lines[index] for index in kept], dtype=pl.Int32),
            form=pl.when(is_command).then(pl.lit("command")).otherwise("form"),
        )
        commands = Gate(lists.command_for_clip(pl.col("raw").str.json_path_match("$.command")), "crash")
        return Loaded(rows, (commands, *gates, *_left_out(parts, path)))


def _parts(path: Path) -> dict[Path, str | None]:
    """The folders to read. A recipe keeps subsets and copies beside train and dev, and those are left out."""
    if os.path.isfile(folder_at(path) / CLIPS):
        return {folder_at(path): None}
    found = data_folders(path) or data_folders(path / "data")
    in_order = sorted(found.items(), key=lambda item: item[1] != TRAIN)
    return {folder: split for folder, split in in_order if split or len(found) == 1}


def _left_out(parts: dict[Path, str | None], path: Path) -> Iterator[Step]:
    home = next(iter(parts)).parent
    others = [folder.name for folder in data_folders(home) if folder not in parts]
    if others and folder_at(path) not in parts:
        yield unchecked(Message("The folders {names}, whose names give no split", names=words.some(others)))


def _records(context: Context, own: dict[str, KaldiList], has_times: bool) -> Iterator[tuple[int, dict[str, object]]]:
    clips, segments, base = own[CLIPS], own[SEGMENTS], _recipe_folder(context, own[CLIPS])
    fields = {"text": own[TEXTS].values, "speaker": own[SPEAKERS].values, "language": own[LANGUAGES].values}
    if all(name == speaker for name, speaker in fields["speaker"].items()):  # Kaldi's way to name no speakers
        del fields["speaker"]
    disputed = set[str]().union(*(listed.disputed for listed in own.values()))
    sounds = {value: _sound(value, base) for value in {entry.value for entry in clips.entries} if value}
    for entry in (entry for entry in segments.entries or clips.entries if entry.id):
        recording, *times = (entry.value.split() or [""]) if segments.entries else (entry.id, "0", "-1")
        value = clips.values.get(recording, "") if segments.entries else entry.value
        record: dict[str, object] = {"id": entry.id, **sounds.get(value, {})}
        record |= {
            field: values[entry.id] for field, values in fields.items() if values.get(entry.id, _UNSET) != _UNSET
        }
        if has_times and "audio_filepath" in record:
            record |= _stretch(str(record["audio_filepath"]), times)
        if not disputed.isdisjoint((entry.id, recording)):
            record["held_back"] = "Its id is listed twice, with different values"
        yield entry.line, record


def _sound(value: str, base: Path) -> dict[str, object]:
    if (clip := clip_of(value, base)) is None:
        return {"command": value, "held_back": worded(lists.command_for_clip(pl.col("raw")).summary)}
    return {"audio_filepath": os.path.normpath(base / os.path.expanduser(clip)).replace(os.sep, "/")}


def _stretch(audio: str, times: list[str]) -> dict[str, object]:
    """An end of -1 is the recording's. A channel may follow it."""
    if len(times) < 2 or not all(re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", time) for time in times[:2]):
        return {"offset": columns.UNREADABLE_START, "duration": 0}
    start, end = map(float, times[:2])
    if end == -1:
        header = probe_header(audio)
        end = (header.get("samples") or 0) / (header.get("rate") or 1)
    return {"offset": start, "duration": round(end - start, 6)}


def _recipe_folder(context: Context, clips: KaldiList) -> Path:
    """What the paths count from: where most of the first ones open, and of several such folders the nearest."""
    tried, near = first_clips(clips), clips.path.parents
    folders = (context.root, *near) if context.options.root else (*near, context.root)
    return home_of(tried, folders) or context.root


def _without_copies(records: list[dict[str, object]]) -> list[int]:
    """A recipe's train may still hold what was copied into dev. Such a row counts once, for validation."""
    keys = [(record["id"], record.get("audio_filepath"), record.get("offset")) for record in records]
    last = {key: index for index, key in enumerate(keys)}
    last |= {key: index for index, key in enumerate(keys) if records[index].get("split") == VALIDATION}
    return [index for index, key in enumerate(keys) if last[key] == index or "held_back" in records[index]]


def _doubts(context: Context, own: dict[str, KaldiList]) -> Iterator[Gate]:
    for listed in (listed for listed in own.values() if listed.entries):
        doubt = encoding_doubt(context.lines(listed.path).decoded)
        yield replace(doubt, check=replace(doubt.check, file=listed.path))
        yield warns(lists.repeated_ids(listed.path, sorted(listed.disputed)))
    rows = own[SEGMENTS].values or own[CLIPS].values
    yield warns(lists.unmatched_ids(own[TEXTS].path, [name for name in own[TEXTS].values if name not in rows]))
